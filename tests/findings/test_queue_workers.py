"""aiosqlite's idle thread hides no deadlock, and its busy one is not taken for one."""

PROGRAM = """
    import aiosqlite, asyncio, time
    async def main():
        async with aiosqlite.connect(":memory:") as db, aiosqlite.connect(":memory:"):
            await db.create_function("slow", 1, time.sleep)
            {}
    asyncio.run(main())
"""


def test_a_hang_beside_idle_connections_is_a_deadlock(record):
    [finding] = record(PROGRAM.format("await asyncio.Event().wait()")).findings
    assert (finding.kind, finding.line) == ("deadlock", 5)


def test_a_slow_query_is_none(record):
    assert record(PROGRAM.format("await db.execute('select slow(1.3)')")).findings == []
