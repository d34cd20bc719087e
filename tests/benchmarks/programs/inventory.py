"""A shop reserves stock for N orders, with a lock for each product. Usage: inventory.py [N]"""

import asyncio
import random
import sys
from collections import Counter
from contextlib import AsyncExitStack

N = 2500


class OutOfStock(Exception):
    pass


class Warehouse:
    def __init__(self, products, units):
        self.stock = dict.fromkeys(products, units)
        self.locks = {product: asyncio.Lock() for product in products}
        self.ledger = []

    async def reserve(self, order):
        async with AsyncExitStack() as stack:
            for product in sorted(order["lines"]):
                await stack.enter_async_context(self.locks[product])
            await asyncio.sleep(0)
            short = [p for p, units in order["lines"].items() if self.stock[p] < units]
            if short:
                raise OutOfStock(", ".join(short))
            for product, units in order["lines"].items():
                self.stock[product] -= units
            self.ledger.append((order["id"], sum(order["lines"].values())))


async def till(warehouse, orders, outcomes):
    for order in orders:
        try:
            await warehouse.reserve(order)
        except OutOfStock as error:
            order["refused"] = str(error)
            outcomes["refused"] += 1
        else:
            outcomes["reserved"] += 1


async def main(n=N):
    chance, products = random.Random(1), [f"sku-{number}" for number in range(30)]
    orders = [
        {"id": number, "lines": {p: chance.randint(1, 4) for p in chance.sample(products, 3)}}
        for number in range(n)
    ]
    warehouse, outcomes = Warehouse(products, n // 5), Counter()
    async with asyncio.TaskGroup() as group:
        for first in range(5):
            group.create_task(till(warehouse, orders[first::5], outcomes))
    assert outcomes.total() == n
    return dict(outcomes)


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
