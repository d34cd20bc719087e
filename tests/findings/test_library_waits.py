"""A wait inside a library names its object and the holders, and a wait on I/O its socket."""

import asyncio
import sys
import weakref
from textwrap import dedent

import pytest

from tests.findings.samples import (
    BOTH_WAYS,
    assert_marked_finding,
    assert_no_finding,
    run,
    samples,
)
from tracer.recording.asyncio_adapter.endpoints import variables
from tracer.table.wording import wait_words
from tracer.trace.events import Wait

# A library that tracer cannot know by name.
DOCKYARD = """
    import asyncio
    class Berth:
        def __init__(self, harbour):
            self.harbour = harbour
        async def __aenter__(self):
            while not self.harbour.free:
                await self.harbour.queue_up()
            self.harbour.free -= 1
        async def __aexit__(self, *_):
            self.harbour.free += 1
            if self.harbour.line:
                self.harbour.line.pop(0).set_result(None)
    class Harbour:
        def __init__(self, free):
            self.free, self.line = free, []
        def berth(self):
            return Berth(self)
        async def queue_up(self):
            self.line.append(turn := asyncio.get_running_loop().create_future())
            await turn
"""
SERVER = """
async def answer(reader, writer):
    with contextlib.suppress(CancelledError, IncompleteReadError), contextlib.closing(writer):
        while head := await reader.readuntil(b"\\r\\n\\r\\n"):
            length = b"9" if b"/part" in head else b"2"
            if b"/never" not in head:
                writer.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %s\\r\\n\\r\\nhi" % length)
@contextlib.asynccontextmanager
async def serving():
    server = await start_server(answer, "127.0.0.1", 0)
    with contextlib.closing(server):
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
"""

FAULTY = samples("""
# anyio's locks in a cycle, under a heartbeat
import anyio
async def both(a, b):
    async with a:
        await sleep(1)
        async with b:  # deadlock: both#1 waits ... an anyio.Lock, held by both#2 since script.py:4
            pass
async def beat():
    while True:
        await sleep(1)
async def main():
    a, b, task = anyio.Lock(), anyio.Lock(), create_task(beat())
    async with anyio.create_task_group() as group:
        group.start_soon(both, a, b), group.start_soon(both, b, a)

# a lock of anyio's that was never released
import anyio
async def take(lock):
    await lock.acquire()  # deadlock: held by take#1 ... take#1 returned at 0s without releasing
async def main():
    await gather(take(lock := anyio.Lock()), take(lock))

# a semaphore of anyio's, taken twice by each
import anyio
async def twice(slots):
    async with contextlib.nullcontext(), slots:
        await sleep(1)
        async with slots:  # deadlock: Semaphore, held by twice#1 and twice#2 since script.py:4
            pass
async def main():
    await gather(twice(slots := anyio.Semaphore(2)), twice(slots))

# an unknown library's pool, behind the program's own context manager
import dockyard
@contextlib.asynccontextmanager
async def docked(harbour):
    async with harbour.berth():
        yield
async def main():
    async with docked(harbour := dockyard.Harbour(1)):
        async with harbour.berth():  # deadlock: a dockyard.Harbour, held by main since script.py:8
            pass

# SQLAlchemy's pool
import sqlalchemy, tempfile
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
async def use(engine, connects, ready):
    async with AsyncSession(engine) as session:
        if connects:
            await session.execute(sqlalchemy.text("select 1"))
        await ready.wait(), await ready.wait()
async def main():
    url = f"sqlite+aiosqlite:///{tempfile.mkdtemp()}/test.db"
    engine = create_async_engine(url, pool_size=1, max_overflow=0, pool_timeout=1)
    work = gather(use(engine, False, ready := Barrier(3)), use(engine, True, ready))
    try:
        await ready.wait()
        await engine.connect()  # error: QueuePool, held by use#2 since script.py:5
    finally:
        await ready.wait(), await work, await engine.dispose()

# a holder of SQLAlchemy's pool that is in one of its calls
import sqlalchemy, tempfile
from sqlalchemy.ext.asyncio import create_async_engine
async def use(engine, ready):
    async with engine.connect() as link:
        await link.run_sync(lambda _: sqlalchemy.util.await_only(ready.wait()))
        await link.run_sync(lambda _: sqlalchemy.util.await_only(ready.wait()))
async def main():
    url = f"sqlite+aiosqlite:///{tempfile.mkdtemp()}/test.db"
    engine = create_async_engine(url, pool_size=1, max_overflow=0, pool_timeout=1)
    work = create_task(use(engine, ready := Barrier(2)))
    try:
        await ready.wait()
        await engine.connect()  # error: QueuePool, held by use since script.py:5
    finally:
        await ready.wait(), await work, await engine.dispose()
run(main())

# a cancel scope that another task has entered
import anyio
async def connect(stack):
    stack.enter_context(anyio.CancelScope())
async def main():
    with contextlib.ExitStack() as stack:  # error: entered by connect ... created at script.py:7
        await create_task(connect(stack))

# a generator's cancel scope, closed at shutdown
import anyio
async def rows():
    with anyio.CancelScope():  # lost-exception: entered by main ... so aclose cannot leave it
        yield
async def main(kept=[]):
    kept.append(rows())
    await anext(kept[0])

# a context variable that a task which has ended has set
import contextvars
user = contextvars.ContextVar("user")
async def log_in():
    return user.set("ann")
async def main():
    user.reset(await create_task(log_in()))  # error: was set by log_in ... so main cannot reset it

# a context variable that a running task has set
import contextvars
user = contextvars.ContextVar("user")
async def log_out(token):
    user.reset(token)  # lost-exception: was set by main ... so log_out cannot reset it
async def main():
    await sleep(1, create_task(log_out(user.set("ann"))))
""")

OVER_HTTP = samples("""
# httpx
import httpx
async def stream(client, url, ready):
    async with client.stream("GET", url + "/part"):
        await ready.wait(), await Event().wait()
async def finish(client, url, ready):
    response = await client.get(url)
    await ready.wait(), await Event().wait()
async def main():
    limits, ready = httpx.Limits(max_connections=1), Barrier(2)
    async with serving() as url, httpx.AsyncClient(limits=limits, trust_env=False) as client:
        tasks = [(create_task(f(client, url, ready)), await ready.wait()) for f in (finish, stream)]
        await client.get(url, timeout=0.05)  # error: Pool, held by stream since script.py:15

# aiohttp
import aiohttp
async def leak(session, url, ready):
    response = await session.get(url + "/part")
    await ready.wait(), await Event().wait()
async def main():
    connector, ready = aiohttp.TCPConnector(limit=2), Barrier(2)
    async with serving() as url, aiohttp.ClientSession(connector=connector) as session:
        slow = create_task(session.get(url + "/never"))
        leaky = create_task(leak(session, url, ready))
        await ready.wait()
        async with timeout(0.05):  # error: TCPConnector, held by ... by leak since script.py:15
            await session.get(url)

# a response that never comes
import aiohttp
async def main():
    async with serving() as url, aiohttp.ClientSession() as session:
        await wait_for(session.get(url + "/never"), 0.3)  # error: for the socket to 127.0.0.1:
""")

CORRECT = samples("""
# anyio's locks in one order
import anyio
async def both(a, b):
    for _ in range(100):
        async with a, b:
            await sleep(1)
async def main():
    a, b = anyio.Lock(), anyio.Semaphore(1)
    await gather(both(a, b), both(a, b), both(a, b))

# a cycle that anyio's own timeout ends
import anyio
async def both(a, b):
    with anyio.move_on_after(4000):
        async with a:
            await sleep(1)
            async with b:
                pass
async def beat():
    while True:
        await sleep(1)
async def main():
    a, b, task = anyio.Lock(), anyio.Lock(), create_task(beat())
    await gather(both(a, b), both(b, a))

# a pool with a holder that cannot be seen
import dockyard
class Ship:
    async def call(self, harbour):
        self.berth = harbour.berth()
        await self.berth.__aenter__()
        for _ in range(4000):
            await sleep(1)
        await self.berth.__aexit__()
async def main():
    await sleep(0, ship := create_task(Ship().call(harbour := dockyard.Harbour(2))))
    async with harbour.berth():
        async with harbour.berth():
            await ship
""")


@pytest.fixture(autouse=True)
def dockyard(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "dockyard.py").write_text(dedent(DOCKYARD))
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("dockyard", None)


@BOTH_WAYS
@pytest.mark.parametrize("name", FAULTY)
def test_a_finding_names_the_object_and_its_holder(script, name, recorded):
    assert_marked_finding(script, FAULTY[name], recorded)


@pytest.mark.parametrize("name", OVER_HTTP)
def test_a_timeout_says_what_was_waited_for(script, name):
    assert_marked_finding(script, SERVER + OVER_HTTP[name], recorded=False)


@pytest.mark.parametrize("name", CORRECT)
def test_a_look_alike_has_no_finding(script, name):
    assert_no_finding(script, CORRECT[name], recorded=False)


def waits_in(trace):
    steps = enumerate(trace.events)
    return "\n".join(wait_words(trace, e, step) for step, e in steps if type(e) is Wait)


def test_a_row_names_the_holder(script):
    trace = run(script, FAULTY["a semaphore of anyio's, taken twice by each"])
    assert "an anyio.Semaphore, held by twice#1 and twice#2 since script.py:4" in waits_in(trace)


def test_a_row_names_the_socket_the_pipe_or_the_process_but_no_argument(script):
    source = """
        async def main():
            server = await start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
            print(port := server.sockets[0].getsockname()[1])
            serving = create_task(server.serve_forever())
            reader, writer = await open_connection("127.0.0.1", port)
            await reader.read()
            writer.close(), serving.cancel()
            child = await create_subprocess_shell("echo hunter2; exec >&-; sleep 0.1", stdout=-1)
            await child.stdout.read(), await child.wait()
    """
    trace = run(script, source)
    waits, address = waits_in(trace), f"127.0.0.1:{trace.output.strip()}"
    assert f"for a connection on {address}" in waits
    assert f"for the socket to {address}" in waits
    assert "for the stdout pipe of the process echo" in waits
    assert "for the process echo to exit" in waits
    assert "hunter2" not in waits


def test_reading_a_frame_keeps_no_value_alive_and_spares_the_programs_locals():
    async def hold(value, kept):
        kept += [locals()] if kept else []
        await asyncio.sleep(0)
        del value
        await asyncio.sleep(0)

    coroutine = hold(value := {1}, [])
    gone = weakref.ref(value)
    del value
    coroutine.send(None), variables(coroutine.cr_frame), coroutine.send(None)
    assert gone() is None

    coroutine = hold(1, kept := [None])
    coroutine.send(None), variables(coroutine.cr_frame)
    assert kept[1]["value"] == 1
