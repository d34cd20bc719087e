"""N readings through async generators, in batches, to task groups. Usage: pipeline.py [N]"""

import asyncio
import heapq
import sys

N = 10000


async def readings(n):
    for number in range(n):
        await asyncio.sleep(0)
        yield {"sensor": f"s{number % 7}", "value": number * 37 % 101}


async def batches(source, size):
    batch = []
    async for reading in source:
        batch.append(reading)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


async def store(reading, totals, highest):
    await asyncio.sleep(0)
    totals[reading["sensor"]] = totals.get(reading["sensor"], 0) + reading["value"]
    heapq.heappush(highest, reading["value"])
    if len(highest) > 10:
        heapq.heappop(highest)


async def main(n=N):
    totals, highest = {}, []
    async for batch in batches(readings(n), 5):
        async with asyncio.TaskGroup() as group:
            for reading in batch:
                group.create_task(store(reading, totals, highest))
    return sum(totals.values())


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
