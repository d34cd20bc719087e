"""Worker pool, limit 8, N jobs (each a real asyncio.Task). Usage: pool.py [N]"""

import asyncio
import random
import sys

N = 5000
running = 0
peak = 0
finished = []


async def job(name, ticks):
    global running, peak
    running += 1
    peak = max(peak, running)
    for _tick in range(ticks):
        await asyncio.sleep(0)
    running -= 1
    finished.append(name)
    return ticks * 2


async def pool(specs, limit):
    results = [None] * len(specs)
    next_index = 0

    async def worker():
        nonlocal next_index
        while next_index < len(specs):
            i = next_index
            next_index += 1
            name, ticks = specs[i]
            results[i] = await asyncio.create_task(job(name, ticks))

    await asyncio.gather(*[worker() for _ in range(limit)])
    return results


def make_specs(n):
    return list(
        zip(map("t{}".format, range(n)), random.Random(1).choices(range(1, 11), k=n), strict=True)
    )


async def main(n=N):
    global running, peak, finished
    running = 0
    peak = 0
    finished = []
    results = await pool(make_specs(n), 8)
    assert len(finished) == n and running == 0 and peak <= 8
    return sum(results)


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
