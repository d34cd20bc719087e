"""Check, then act: two first callers each open the one connection."""

import asyncio

FIXED = False


class Client:
    def __init__(self):
        self.connection, self.opened, self.lock = None, 0, asyncio.Lock()

    async def connect(self):
        if self.connection is None:
            await asyncio.sleep(0.02)
            self.opened += 1
            self.connection = f"socket {self.opened}"

    async def request(self, after):
        await asyncio.sleep(after)
        if FIXED:
            async with self.lock:
                await self.connect()
        else:
            await self.connect()
        await asyncio.sleep(0.01)


async def main():
    client = Client()
    await asyncio.gather(*(client.request(after) for after in (0, 0.1, 0.15)))
    assert client.opened == 1


asyncio.run(main())
