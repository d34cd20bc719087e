"""Runners take queued tasks, or sleep until one comes.

A new task goes straight to a runner if one sleeps in the consumer queue, and into the task queue
if not. Its caller gets a promise of the result. `--fail 3` makes the third task fail.
"""

from collections import deque
from collections.abc import Callable

from tracer.js import Promise, Settle, async_function, set_timeout

CONCURRENCY = 2
TASKS = 10
FAIL = 0

Task = Callable[[], Promise[str]]


class TaskQueue:
    def __init__(self, concurrency: int) -> None:
        if concurrency <= 0:
            raise ValueError("Concurrency must be greater than 0")
        self.task_queue: deque[Task] = deque()  # Tasks that wait for a runner.
        self.consumer_queue: deque[Settle] = deque()  # The `resolve` of each sleeping runner.
        for _ in range(concurrency):
            self.runner()

    @async_function
    async def runner(self) -> None:
        while True:
            job: Task = await Promise(self.take_task)
            try:
                await job()
            except Exception:
                continue  # trace: catches its task's failure

    def take_task(self, resolve: Settle) -> None:
        if self.task_queue:
            resolve(self.task_queue.popleft())  # trace: takes the next queued task
        else:
            self.consumer_queue.append(resolve)  # trace: joins the consumer queue

    def add_task(self, task: Task) -> Promise[str]:
        def submit(resolve: Settle, reject: Settle) -> None:
            def job() -> Promise[str]:
                outcome = task()
                outcome.then(resolve, reject)  # The caller hears of it, whichever way it goes.
                return outcome

            if self.consumer_queue:
                self.consumer_queue.popleft()(job)  # trace: hands a task to a waiting runner
            else:
                self.task_queue.append(job)  # trace: queues a task, as no runner is free

        return Promise(submit)


def create_task(number: int) -> Task:
    def work(resolve: Settle, reject: Settle) -> None:
        if number == FAIL:
            set_timeout(reject, 2000, RuntimeError(f"Task: {number} failed"))
        else:
            set_timeout(resolve, 2000, f"Task: {number} done")

    return lambda: Promise(work)


queue = TaskQueue(CONCURRENCY)
for number in range(1, TASKS + 1):
    queue.add_task(create_task(number)).then(print).catch(print)
