"""A pool's task fails: reject, stop or collect.

With `reject`, Promise.all rejects at once, yet the other workers go on starting tasks. With `stop`
they start no more, and the pool rejects once they are idle. With `collect` every task runs, and
the error takes the place of its result.
"""

from collections.abc import Callable

from tracer.js import Promise, async_function, tick

ON_ERROR = "reject"
LIMIT = 2
FAIL = "b"

finished: list[str] = []


@async_function
async def pool(tasks: list[Callable[[], Promise[str]]], limit: int) -> list[str]:
    results = [""] * len(tasks)
    errors: list[Exception] = []
    next_index = 0

    @async_function
    async def worker() -> None:
        nonlocal next_index
        while next_index < len(tasks) and not errors:
            index = next_index  # trace: claims task {index}
            next_index += 1
            try:
                results[index] = await tasks[index]()  # trace: stores the result at index {index}
            except RuntimeError as error:
                if ON_ERROR == "reject":
                    raise
                if ON_ERROR == "stop":
                    errors.append(error)  # trace: tells the other workers to stop
                else:
                    results[index] = str(error)  # trace: stores the error at index {index}

    await Promise.all([worker() for _ in range(limit)])
    if errors:
        raise errors[0]
    return results


def task(name: str, ticks: int) -> Callable[[], Promise[str]]:
    @async_function
    async def run() -> str:
        await tick(ticks)
        if name == FAIL:
            raise RuntimeError(f"{name} failed")
        finished.append(name)
        print(name, "finished")
        return name.upper()

    return run


if ON_ERROR not in ("reject", "stop", "collect"):
    raise ValueError("--on-error is one of reject, stop and collect")

pool([task("a", 10), task("b", 1), task("c", 2), task("d", 1)], LIMIT).then(
    lambda results: print("results:", ",".join(results)),
    lambda error: print("pool rejected:", error),
)
