"""Two requests read a counter in Redis and write it back. The argument is the server's port."""
import asyncio
import contextlib
import sys

import redis.asyncio as redis

LOCKED = False


async def add(client, guard, after):
    await asyncio.sleep(after)
    async with guard:
        n = int(await client.get("counter"))
        await client.set("counter", n + 1)


async def main():
    guard = asyncio.Lock() if LOCKED else contextlib.nullcontext()
    async with redis.Redis(host="127.0.0.1", port=int(sys.argv[1])) as client:
        await client.set("counter", 0)
        await asyncio.gather(add(client, guard, 0), add(client, guard, 0.1))
        assert int(await client.get("counter")) == 2


asyncio.run(main())
