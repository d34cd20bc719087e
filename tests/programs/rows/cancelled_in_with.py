import asyncio
class Conn:
    def __init__(self): self.open = False
    async def __aenter__(self):
        await asyncio.sleep(0.1); self.open = True; return self
    async def __aexit__(self, *exc):
        await asyncio.sleep(0.1); self.open = False
async def save():
    await asyncio.sleep(2)
    print("saved")
async def worker():
    async with Conn() as conn:
        await asyncio.shield(save())
async def main():
    task = asyncio.create_task(worker())
    await asyncio.sleep(1)
    task.cancel()
    try:
        await task
    except asyncio.CancelledError:
        print("worker cancelled")
    await asyncio.sleep(2)
asyncio.run(main())
