# prints: True
import asyncio
import sys

from redis.asyncio import Redis


async def main():
    async with Redis(host="127.0.0.1", port=int(sys.argv[2])) as server:
        await server.lock(sys.argv[1], timeout=0.5).acquire()  # And never released.
        print(await server.lock(sys.argv[1], timeout=1).acquire(blocking_timeout=20))


asyncio.run(main())
