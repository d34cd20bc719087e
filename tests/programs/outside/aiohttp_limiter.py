# prints: [200, 200, 200]
import asyncio
import sys

import aiohttp


async def fetch(session, turn):
    async with turn, session.get(f"{sys.argv[1]}/limited") as response:
        await asyncio.sleep(0.2)
        return response.status


async def main():
    turn = asyncio.Semaphore(1)
    async with aiohttp.ClientSession() as session:
        print(await asyncio.gather(*(fetch(session, turn) for _ in range(3))))


asyncio.run(main())
