"""Tasks, timers, a socket and a thread that live on a module's loop from test to test."""

import asyncio

import aiosqlite
import pytest
import pytest_asyncio

pytestmark = pytest.mark.asyncio(loop_scope="module")
wide = pytest_asyncio.fixture(scope="module", loop_scope="module")
kept = {}


@wide
async def requests():
    async def serve():
        while True:
            (await queue.get()).set_result("pong")

    async def beat():
        while True:
            await asyncio.sleep(0.03)

    queue = asyncio.Queue()
    tasks = [asyncio.create_task(serve()), asyncio.create_task(beat())]
    yield queue
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


@wide
async def database():
    async with aiosqlite.connect(":memory:") as database:
        yield database


@wide
async def connection():
    async def echo(reader, writer):
        while line := await reader.readline():
            writer.write(line)
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1") as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        yield reader, writer
        writer.close()


async def test_sets_a_timer(requests):
    loop = asyncio.get_running_loop()
    await asyncio.sleep(0.2)
    kept.update(due=loop.time() + 0.2, task=asyncio.create_task(asyncio.sleep(0.2)))
    await asyncio.sleep(0.1)


async def test_the_timer_keeps_its_time(requests):
    requests.put_nowait(reply := asyncio.Future())
    assert await reply == "pong"
    await kept["task"]
    assert asyncio.get_running_loop().time() >= kept["due"] - 0.001


@pytest.mark.parametrize("timeout", [None, 30])
async def test_thread(database, timeout):
    query = "with recursive c(x) as (select 1 union all select x + 1 from c where x < 50000)"
    rows = database.execute_fetchall(f"{query} select count(*) from c")
    assert await asyncio.wait_for(rows, timeout) == [(50000,)]


@pytest.mark.parametrize("timeout", [None, 30])
async def test_socket(connection, timeout):
    reader, writer = connection
    writer.write(b"hello\n")
    assert await asyncio.wait_for(reader.readline(), timeout) == b"hello\n"


async def test_the_task_still_serves(requests):
    requests.put_nowait(reply := asyncio.Future())
    assert await reply == "pong"
