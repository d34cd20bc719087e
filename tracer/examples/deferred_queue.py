"""The listener runs only while there are tasks.

`enqueue` starts it, and a flag keeps a second one from starting, so no turn is wasted. `--fail 2`
shows the weakness: the second task's exception ends the listener with the flag still set, and no
later task ever runs. The cure is to catch the exception around `await task()`.
"""

from collections import deque
from collections.abc import Callable

from tracer.js import Promise, Settle, async_function, set_timeout

FAIL = 0

queue: deque[Callable[[], Promise[None]]] = deque()
is_processing = False


def enqueue(task: Callable[[], Promise[None]]) -> None:
    global is_processing
    queue.append(task)
    if not is_processing:
        is_processing = True  # trace: sets the flag to {is_processing}
        listen()


@async_function
async def listen() -> None:
    global is_processing
    while queue:
        task = queue.popleft()  # trace: takes the next task
        await task()
    is_processing = False  # trace: sets the flag to {is_processing}


def sleep_3_seconds(number: int) -> Callable[[], Promise[None]]:
    def expire(resolve: Settle, reject: Settle) -> None:
        if number == FAIL:
            reject(RuntimeError(f"task {number} failed"))  # trace: rejects the task's promise
        else:
            print("Time expired. Resolving!")
            resolve()

    def task() -> Promise[None]:
        return Promise(lambda resolve, reject: set_timeout(expire, 3000, resolve, reject))

    return task


for number in range(1, 5):
    enqueue(sleep_3_seconds(number))

set_timeout(print, 10_000, "First timeout run")  # trace: sets the 10s timer
set_timeout(print, 15_000, "Second timeout run")  # trace: sets the 15s timer
