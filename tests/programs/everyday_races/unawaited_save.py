"""A background save usually ends before main does, and nothing waits for it."""

import asyncio

FIXED = False
saved = []


async def save(draft):
    await asyncio.sleep(0.05)
    saved.append(draft)


async def main():
    saving = asyncio.create_task(save("draft"))
    await asyncio.sleep(0.2)
    if FIXED:
        await saving


asyncio.run(main())
