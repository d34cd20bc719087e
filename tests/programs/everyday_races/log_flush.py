"""Lost update: what is logged while a flush is under way is cleared unsent."""

import asyncio

FIXED = False
buffer, sent = [], []


async def flush():
    batch = list(buffer)
    if FIXED:
        buffer.clear()
    await asyncio.sleep(0.02)
    sent.extend(batch)
    if not FIXED:
        buffer.clear()


async def produce():
    for number in range(3):
        buffer.append(number)
        await asyncio.sleep(0.1)


async def flusher():
    for _ in range(2):
        await asyncio.sleep(0.06)
        await flush()
        await asyncio.sleep(0.02)


async def main():
    await asyncio.gather(produce(), flusher())
    await flush()
    assert sent == [0, 1, 2], sent


asyncio.run(main())
