"""Stale answer: the reply to an earlier query overwrites a later one's."""

import asyncio

FIXED = False


class Box:
    query = shown = ""

    async def search(self, query):
        self.query = query
        await asyncio.sleep(0.05)
        if not FIXED or self.query == query:
            self.shown = f"results for {query}"


async def main():
    box = Box()
    async with asyncio.TaskGroup() as group:
        for query in ("t", "te", "tea"):
            group.create_task(box.search(query))
            await asyncio.sleep(0.12)
    assert box.shown == "results for tea", box.shown


asyncio.run(main())
