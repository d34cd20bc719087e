"""The pool on timers instead of ticks.

Each task sleeps for its delay in milliseconds, so the finishing order follows the delays. A real
clock would make close finishes a matter of luck. The virtual one gives the same order every time.
"""

from collections.abc import Callable

from tracer.js import Promise, async_function, set_timeout

LIMIT = 2
DELAYS = (1000, 100, 200, 100)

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
            index = next_index  # trace: claims task {index}
            next_index += 1
            results[index] = await tasks[index]()  # trace: stores the result at index {index}

    await Promise.all([worker() for _ in range(limit)])
    return results


def sleep(ms: int) -> Promise[None]:
    return Promise(lambda resolve: set_timeout(resolve, ms))


def task(name: str, delay: int) -> Callable[[], Promise[str]]:
    @async_function
    async def run() -> str:
        global running, peak
        running += 1
        peak = max(peak, running)
        await sleep(delay)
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


tasks = [task(letter(position), delay) for position, delay in enumerate(DELAYS)]
pool(tasks, LIMIT).then(report)
