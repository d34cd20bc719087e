"""The pool of workers, in asyncio.

It keeps the limit and the input order as the JavaScript pool does, but it counts turns in another
way: here, awaiting a coroutine costs no turn of its own.
"""

import asyncio

LIMIT = 2
TICKS = (10, 1, 2, 1)

running = 0
peak = 0
finished: list[str] = []


async def pool(jobs: list[tuple[str, int]], limit: int) -> list[str]:
    results = [""] * len(jobs)
    next_index = 0

    async def worker() -> None:
        nonlocal next_index
        while next_index < len(jobs):
            # No await comes between these two lines, so no other worker can claim the same job.
            index = next_index  # trace: claims job {index}
            next_index += 1
            results[index] = await run(*jobs[index])  # trace: stores the result at index {index}

    await asyncio.gather(*[worker() for _ in range(limit)])
    return results


async def run(name: str, ticks: int) -> str:
    global running, peak
    running += 1
    peak = max(peak, running)
    for _ in range(ticks):
        await asyncio.sleep(0)
    running -= 1
    finished.append(name)
    return name.upper()


def letter(position: int) -> str:
    """a to z, then a1 to z1, and so on."""
    return chr(ord("a") + position % 26) + str(position // 26 or "")


async def main() -> None:
    jobs = [(letter(position), ticks) for position, ticks in enumerate(TICKS)]
    results = await pool(jobs, LIMIT)
    print("results in input order:", ",".join(results))
    print("finished order:", ",".join(finished))
    print("peak concurrency:", peak)


asyncio.run(main())
