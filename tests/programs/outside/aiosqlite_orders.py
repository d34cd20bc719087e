# prints: 3 new orders
import asyncio
import random

import aiosqlite

orders = [random.getrandbits(62) for _ in range(3)]


async def main():
    async with aiosqlite.connect("orders.db") as db:
        await db.execute("create table if not exists orders(id primary key)")
        added = await db.executemany("insert into orders values(?)", [(id,) for id in orders])
        await db.commit()
        print(added.rowcount, "new orders")


asyncio.run(main())
