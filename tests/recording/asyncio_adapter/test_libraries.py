"""Libraries built on asyncio run untraced, and the user's part reads well in the table."""

import pytest

from tests.findings.samples import stderr_of
from tracer.table import Table


def told(trace):
    assert ([str(finding) for finding in trace.findings], stderr_of(trace)) == ([], "")
    return [f"{row.who}: {row.what}" for row in Table(trace, "story", ())]


def test_tenacity(record):
    pytest.importorskip("tenacity")
    trace = record("""
        import asyncio
        from tenacity import retry, stop_after_attempt, wait_exponential

        attempts = 0

        @retry(stop=stop_after_attempt(4), wait=wait_exponential(multiplier=10))
        async def fetch():
            global attempts
            attempts += 1
            if attempts < 3:
                raise OSError("down")
            return "page"

        async def main():
            print(await fetch())

        asyncio.run(main())
    """)
    assert (trace.output, trace.state_at(-1).clock) == ("page\n", 30)
    assert any(row.startswith("main:") and "sleeps 20s" in row for row in told(trace))


def test_aiolimiter(record):
    pytest.importorskip("aiolimiter")
    trace = record("""
        import asyncio
        from aiolimiter import AsyncLimiter

        async def call(name, limiter, start):
            async with limiter:
                print(name, round(asyncio.get_running_loop().time() - start))

        async def main():
            limiter, start = AsyncLimiter(2, 60), asyncio.get_running_loop().time()
            await asyncio.gather(*(call(name, limiter, start) for name in "abcd"))

        asyncio.run(main())
    """)
    assert trace.output == "a 0\nb 0\nc 30\nd 60\n"
    assert any(row.startswith("d:") and "waits" in row for row in told(trace))


def test_anyio(record):
    pytest.importorskip("anyio")
    trace = record("""
        import anyio

        async def produce(send):
            async with send:
                for item in range(2):
                    await anyio.sleep(10)
                    await send.send(item)

        async def main():
            send, receive = anyio.create_memory_object_stream()
            async with anyio.create_task_group() as group, receive:
                group.start_soon(produce, send)
                async for item in receive:
                    print(item)
            with anyio.move_on_after(5) as scope:
                await anyio.sleep(60)
            print(scope.cancelled_caught)

        anyio.run(main)
    """)
    assert (trace.output, round(trace.state_at(-1).clock)) == ("0\n1\nTrue\n", 25)
    assert {row.partition(":")[0] for row in told(trace)} >= {"main", "produce"}


def test_aiohttp_client_and_server(record):
    pytest.importorskip("aiohttp")
    trace = record("""
        import asyncio
        from aiohttp import ClientSession, web

        served = []

        async def greet(request):
            served.append(request.match_info["name"])
            return web.Response(text=f"hello {served[-1]}")

        async def main():
            app = web.Application()
            app.router.add_get("/{name}", greet)
            runner = web.AppRunner(app)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            host, port = runner.addresses[0]
            async with ClientSession() as client:
                for name in ("ann", "bob"):
                    async with client.get(f"http://{host}:{port}/{name}") as response:
                        print(await response.text())
            await runner.cleanup()

        asyncio.run(main())
    """)
    assert trace.output == "hello ann\nhello bob\n"
    assert trace.header.outside.line == 15
    assert any(row.startswith("GET /") and "served" in row for row in told(trace))
