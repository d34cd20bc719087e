"""The story folds a long computation and a library's plumbing, and can show both again."""

import pytest

from tracer.table import Table

SUMS = """
    import asyncio
    async def main():
        total = 0
        for n in range({}):
            for m in range(3):
                total += n * m
        await asyncio.sleep(1)
        print(total)
    asyncio.run(main())
"""


def test_a_tick_that_only_computes_is_one_row(record):
    trace = record(SUMS.format(200))
    table = Table(trace, watch=["total", "n"])
    (row,) = [row for row in table if row.tick == 1]
    assert row.folded and table.cells(row)[0].text == trace.output.strip()
    assert row.what.startswith("starts; computes in lines 3-7 (") and row.what.endswith("sleeps 1s")
    table.unfold(row)
    totals = [cell.text for row in table if (cell := table.cells(row)[0]).changed]
    assert totals == [str(value) for _, value in trace.history("total")]


def test_a_short_computation_is_shown_whole(record):
    assert not any(row.folded for row in Table(record(SUMS.format(4)), watch=["total"]))


@pytest.fixture
def echo(record):
    """anyio connects and serves through tasks and cancellations of its own."""
    pytest.importorskip("anyio")
    return record("""
        import asyncio, anyio
        from anyio.abc import SocketAttribute
        async def reply(stream):
            async with stream:
                await stream.send(await stream.receive())
        async def main():
            async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
                port = listener.extra(SocketAttribute.local_port)
                server = asyncio.create_task(listener.serve(reply))
                async with await anyio.connect_tcp("127.0.0.1", port) as client:
                    await client.send(b"hi")
                    print(await client.receive())
                server.cancel()
                await asyncio.wait([server])
        asyncio.run(main())
    """)


def test_a_library_s_tasks_and_cancellations_are_folded_away(echo):
    story, whole = Table(echo), Table(echo, "plumbing")
    assert {row.who for row in story} <= {"script", "main", "serve", "reply"}
    assert any("try_connect" in row.who for row in whole)
    mains = "; ".join(row.what for row in story if row.who == "main")
    assert "waits in client.receive()" in mains and "cancels serve" in mains
    assert "CancelledError" not in mains
    assert "".join(map(story.output, story)) == "".join(map(whole.output, whole)) == "b'hi'\n"


def test_a_second_lock_on_one_line_is_no_plumbing(record):
    trace = record("""
        import asyncio
        first, second = asyncio.Lock(), asyncio.Lock()
        async def hold(lock, seconds):
            async with lock:
                await asyncio.sleep(seconds)
        async def both():
            async with first, second:
                pass
        async def main():
            await asyncio.gather(hold(first, 1), hold(second, 2), both())
        asyncio.run(main())
    """)
    rows = [row.what for row in Table(trace, watch=["seconds"]) if row.who == "both"]
    assert rows[:2] == ["starts; waits for first", "acquires first; waits for second"]
