"""A semaphore lets a few tasks in at a time.

All four downloads exist from the start. Each one that leaves hands its place to the next in
line, and `--limit` says how many places there are.
"""

import asyncio

LIMIT = 2

places = asyncio.Semaphore(LIMIT)
running: list[str] = []


async def download(name: str, seconds: int) -> None:
    async with places:
        running.append(name)
        await asyncio.sleep(seconds)
        running.remove(name)
    print(name, "is done")


async def main() -> None:
    async with asyncio.TaskGroup() as group:
        for name, seconds in [("a", 4), ("b", 1), ("c", 2), ("d", 2)]:
            group.create_task(download(name, seconds), name=name)


asyncio.run(main())
