# prints: 200
import asyncio
import sys

import requests


async def main():
    await asyncio.sleep(3)
    async with asyncio.timeout(2.5):  # Shorter than the wait for the skipped time.
        print((await asyncio.to_thread(requests.get, f"{sys.argv[1]}/ping")).status_code)


asyncio.run(main())
