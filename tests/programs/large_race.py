"""Six shops sell from one stock while an auditor counts it: some fifty timers, and one race.

The auditor reads the shelf and then the ledger. Only the rush order moves stock without the lock,
and it comes long after the audit should be over.
"""

import asyncio


class Store:
    def __init__(self):
        self.shelf, self.ledger, self.lock = 100, 0, asyncio.Lock()
        self.visits = []

    async def sell(self):
        async with self.lock:
            self.shelf -= 1
            await asyncio.sleep(0.002)
            self.ledger += 1

    async def audit(self):
        await asyncio.sleep(0.05)
        async with self.lock:
            shelf = self.shelf
            await asyncio.sleep(0.02)
            assert shelf + self.ledger == 100, f"counted {shelf + self.ledger}"

    async def rush_order(self):
        await asyncio.sleep(0.61)
        self.shelf -= 10
        self.ledger += 10

    async def shop(self, number):
        for visit in range(3):
            await asyncio.sleep(0.031 + 0.007 * number + 0.003 * visit)
            await self.sell()

    async def browse(self, number):
        for _ in range(4):
            await asyncio.sleep(0.043 + 0.01 * number)
            self.visits.append(number)


async def main():
    store = Store()
    shops = [store.shop(number) for number in range(6)]
    visitors = [store.browse(number) for number in range(3)]
    await asyncio.gather(*shops, *visitors, store.audit(), store.rush_order())
    print("ok")


asyncio.run(main())
