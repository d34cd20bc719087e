"""Order-dependent shutdown: an empty queue is taken for finished work."""

import asyncio

FIXED = False


class Store:
    def __init__(self):
        self.is_open, self.rows = True, []

    def write(self, row):
        if not self.is_open:
            raise RuntimeError("the store is closed")
        self.rows.append(row)


async def writer(jobs, store):
    while not jobs.empty():
        row = jobs.get_nowait()
        await asyncio.sleep(0.02)
        store.write(row)
        jobs.task_done()


async def main():
    jobs, store = asyncio.Queue(), Store()
    for row in "abc":
        jobs.put_nowait(row)
    task = asyncio.create_task(writer(jobs, store))
    while not jobs.empty():
        await asyncio.sleep(0.1)
    if FIXED:
        await jobs.join()
    store.is_open = False
    await task


asyncio.run(main())
