# prints: done
import asyncio
import sys

import httpx


async def main():
    async with httpx.AsyncClient() as client, asyncio.timeout(20):
        while (state := (await client.get(f"{sys.argv[1]}/job")).text) != "done":
            await asyncio.sleep(0.2)
    print(state)


asyncio.run(main())
