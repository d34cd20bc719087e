"""Cancellation between two steps: a timeout leaves money in neither account."""

import asyncio

FIXED = False
accounts = {"ann": 100, "bob": 0}


async def post(name, amount):
    await asyncio.sleep(0.04)
    accounts[name] += amount


async def transfer(amount):
    await post("ann", -amount)
    await post("bob", amount)


async def main():
    task = asyncio.create_task(transfer(30))
    try:
        await asyncio.wait_for(asyncio.shield(task) if FIXED else task, 0.25)
    except TimeoutError:
        await asyncio.wait([task])
    assert sum(accounts.values()) == 100


asyncio.run(main())
