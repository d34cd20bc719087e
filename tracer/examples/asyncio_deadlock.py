"""Two transfers take the same two locks in opposite orders, and wait for each other.

With `--ordered true` both take the locks in one agreed order, and no cycle can form.
"""

import asyncio

ORDERED = False

balances = {"ann": 100, "bob": 100}
locks = {owner: asyncio.Lock() for owner in balances}


async def transfer(source: str, target: str, amount: int) -> None:
    first, second = sorted([source, target]) if ORDERED else [source, target]
    async with locks[first]:
        await asyncio.sleep(0.1)  # While this one checks the account, the other one runs.
        async with locks[second]:
            balances[source] -= amount
            balances[target] += amount
    print(f"{source} paid {target} {amount}")


async def main() -> None:
    await asyncio.gather(transfer("ann", "bob", 30), transfer("bob", "ann", 10))
    print("balances:", balances)


asyncio.run(main())
