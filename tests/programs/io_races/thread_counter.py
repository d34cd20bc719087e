"""A value is read before a thread's job, and written after it."""
import asyncio
import contextlib

LOCKED = False
total = 0


async def add(guard, after):
    global total
    await asyncio.sleep(after)
    async with guard:
        total = await asyncio.to_thread(sum, [total, 1])


async def main():
    guard = asyncio.Lock() if LOCKED else contextlib.nullcontext()
    await asyncio.gather(add(guard, 0), add(guard, 0.1))
    assert total == 2


asyncio.run(main())
