"""A value is read before a child process runs, and written after it."""
import asyncio
import contextlib

LOCKED = False
total = 0


async def add(guard, after):
    global total
    await asyncio.sleep(after)
    async with guard:
        seen = total
        child = await asyncio.create_subprocess_shell("exit 1")
        total = seen + await child.wait()


async def main():
    guard = asyncio.Lock() if LOCKED else contextlib.nullcontext()
    await asyncio.gather(add(guard, 0), add(guard, 0.1))
    assert total == 2


asyncio.run(main())
