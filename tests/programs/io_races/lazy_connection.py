"""Whoever finds no connection opens one."""
import asyncio
import contextlib

LOCKED = False
opened = []


async def use(port, guard, after):
    await asyncio.sleep(after)
    async with guard:
        if not opened:
            opened.append(await asyncio.open_connection("127.0.0.1", port))


async def main():
    guard = asyncio.Lock() if LOCKED else contextlib.nullcontext()
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        await asyncio.gather(use(port, guard, 0), use(port, guard, 0.1))
        for _, writer in opened:
            writer.close()
    assert len(opened) == 1


asyncio.run(main())
