"""A pool of workers runs tasks with a concurrency limit.

Each worker claims the next unstarted task, awaits it, and stores the result at the task's own
index. So results keep the input order, whatever the order in which the tasks finish.
"""

from collections.abc import Callable

from tracer.js import Promise, async_function, tick

LIMIT = 2
TICKS = (10, 1, 2, 1)

running = 0
peak = 0
finished: list[str] = []


@async_function
async def pool(tasks: list[Callable[[], Promise[str]]], limit: int) -> list[str]:
    results = [""] * len(tasks)
    next_index = 0

    @async_function
    async def worker() -> None:
        nonlocal next_index
        while next_index < len(tasks):
            # No await comes between these two lines, so no other worker can claim the same task.
            index = next_index  # trace: claims task {index}
            next_index += 1
            results[index] = await tasks[index]()  # trace: stores the result at index {index}

    await Promise.all([worker() for _ in range(limit)])
    return results


def task(name: str, ticks: int) -> Callable[[], Promise[str]]:
    @async_function
    async def run() -> str:
        global running, peak
        running += 1
        peak = max(peak, running)
        await tick(ticks)
        running -= 1
        finished.append(name)
        return name.upper()

    return run


def report(results: list[str]) -> None:
    print("results in input order:", ",".join(results))
    print("finished order:", ",".join(finished))
    print("peak concurrency:", peak)


def letter(position: int) -> str:
    """a to z, then a1 to z1, and so on."""
    return chr(ord("a") + position % 26) + str(position // 26 or "")


tasks = [task(letter(position), ticks) for position, ticks in enumerate(TICKS)]
pool(tasks, LIMIT).then(report)
