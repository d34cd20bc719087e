"""A lease runs out under its holder, who then releases the next holder's."""

import asyncio

FIXED = False
leases = {}


def release(owner):
    if not FIXED or leases.get("report") == owner:
        del leases["report"]


async def job(name, after):
    await asyncio.sleep(after)
    if leases.setdefault("report", name) == name:
        expiry = asyncio.get_running_loop().call_later(0.3, release, name)
        await asyncio.sleep(0.05)
        expiry.cancel()
        release(name)


async def main():
    await asyncio.gather(job("first", 0), job("second", 0.35))


asyncio.run(main())
