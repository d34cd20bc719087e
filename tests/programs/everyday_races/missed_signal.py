"""Lost wake-up: the event is set and cleared before its waiter comes."""

import asyncio

FIXED = False


async def loader(ready):
    await asyncio.sleep(0.2)
    ready.set()
    if not FIXED:
        ready.clear()


async def page(ready):
    await asyncio.sleep(0.03)
    await ready.wait()


async def main():
    ready = asyncio.Event()
    await asyncio.gather(loader(ready), page(ready))


asyncio.run(main())
