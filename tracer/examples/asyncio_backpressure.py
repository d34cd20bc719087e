"""A bounded queue slows a fast producer to its consumer's pace.

`put` waits for room. With `--size 0` the queue has no bound, and everything piles up in it.
"""

import asyncio

SIZE = 2
ITEMS = 5

queue: asyncio.Queue[int] = asyncio.Queue(SIZE)


async def produce() -> None:
    for item in range(ITEMS):
        await queue.put(item)
    print("all produced, with", queue.qsize(), "in the queue")


async def consume() -> None:
    for _ in range(ITEMS):
        taken = await queue.get()
        await asyncio.sleep(1)
        print("consumed", taken)


async def main() -> None:
    await asyncio.gather(produce(), consume())


asyncio.run(main())
