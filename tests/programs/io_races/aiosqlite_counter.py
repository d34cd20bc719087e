"""Two requests read a counter and write it back, each on its own connection."""
import asyncio
import contextlib
import os
import tempfile

import aiosqlite

LOCKED = False


async def add(path, guard, after):
    await asyncio.sleep(after)
    async with guard, aiosqlite.connect(path) as db:
        [(n,)] = await db.execute_fetchall("select n from counter")
        await db.execute("update counter set n = ?", (n + 1,))
        await db.commit()


async def main(path):
    guard = asyncio.Lock() if LOCKED else contextlib.nullcontext()
    async with aiosqlite.connect(path) as db:
        await db.executescript("create table counter(n); insert into counter values (0)")
        await asyncio.gather(add(path, guard, 0), add(path, guard, 0.1))
        assert await db.execute_fetchall("select n from counter") == [(2,)]


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(os.path.join(folder, "counter.db")))
