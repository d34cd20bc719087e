"""A timeout skips a release, and the next caller waits for ever."""

import asyncio

FIXED = False


async def fetch(slots):
    await slots.acquire()
    try:
        await asyncio.sleep(0.1)
    except asyncio.CancelledError:
        if FIXED:
            slots.release()
        raise
    slots.release()


async def main():
    slots = asyncio.Semaphore(1)
    try:
        async with asyncio.timeout(0.5):
            await fetch(slots)
    except TimeoutError:
        print("trying again")
    await fetch(slots)


asyncio.run(main())
