"""A member leaves while a broadcast is going through the members."""

import asyncio

FIXED = False
members = {"ann": [], "bob": [], "cy": []}


async def broadcast(text):
    for inbox in list(members.values()) if FIXED else members.values():
        await asyncio.sleep(0.01)
        inbox.append(text)


async def leave(name):
    await asyncio.sleep(0.2)
    del members[name]


async def main():
    await asyncio.gather(broadcast("hello"), leave("bob"))


asyncio.run(main())
