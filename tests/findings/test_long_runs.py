"""A correct run is never stopped for its length, and an endless one is."""

import sys

import pytest

from tracer.findings import endless
from tracer.loop.scheduler import MILLISECOND
from tracer.runner.session import Session

HEARTBEAT = """
    import asyncio, random

    async def heartbeat():
        while True:
            await asyncio.sleep(random.random())
"""
LONG = {
    "a counted loop": """
    async def main():
        beating = asyncio.create_task(heartbeat())
        for n in range(20_000):
            await asyncio.sleep(0.5)
    """,
    "workers with a backlog": """
    async def worker(queue):
        while True:
            await queue.get()
            await asyncio.sleep(1)
            queue.task_done()

    async def main():
        queue = asyncio.Queue()
        for n in range(12_000):
            queue.put_nowait(n)
        workers = [asyncio.create_task(worker(queue)) for _ in range(2)]
        await queue.join()
    """,
    "a long sleep": """
    async def main():
        beating = asyncio.create_task(heartbeat())
        await asyncio.sleep(10_000)
    """,
    "long sleeps in a loop": """
    async def main():
        beating = asyncio.create_task(heartbeat())
        for _ in range(3):
            await asyncio.sleep(4000)
    """,
    "a long timeout": """
    async def main():
        try:
            await asyncio.wait_for(heartbeat(), 10_000)
        except TimeoutError:
            pass
    """,
    "a late callback": """
    async def main():
        beating, stop = asyncio.create_task(heartbeat()), asyncio.Event()
        asyncio.get_running_loop().call_later(10_000, stop.set)
        await stop.wait()
    """,
    "a deadline": """
    async def main():
        loop = asyncio.get_running_loop()
        deadline = loop.time() + 10_000
        while loop.time() < deadline:
            await asyncio.sleep(random.random())
    """,
    "a date": """
    from datetime import datetime, timedelta

    async def main():
        end = datetime.now() + timedelta(hours=3)
        while True:
            await asyncio.sleep(random.random())
            if datetime.now() > end:
                break
    """,
    "a count that another task keeps": """
    async def count(seen):
        while True:
            await asyncio.sleep(random.random())
            seen.append(1)

    async def main():
        seen = []
        counting = asyncio.create_task(count(seen))
        while len(seen) < 15_000:
            await asyncio.sleep(1)
    """,
}
ENDLESS = {
    "an event that never comes": """
    async def main():
        beating = asyncio.create_task(heartbeat())
        await asyncio.Event().wait()
    """,
    "a rare heartbeat beside a quick one": """
    async def main():
        beating = asyncio.create_task(heartbeat())
        while True:
            await asyncio.sleep(100_000)
    """,
    "a task that is parked": """
    async def serve():
        await asyncio.sleep(1e9)

    async def main():
        serving = asyncio.create_task(serve())
        await heartbeat()
    """,
    "a timeout in each pass": """
    async def main():
        while True:
            await asyncio.wait_for(asyncio.sleep(random.random()), 100_000)
    """,
    "short tasks from an endless loop": """
    async def ping():
        for _ in range(3):
            await asyncio.sleep(random.random())

    async def main():
        while True:
            await asyncio.create_task(ping())
    """,
}


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(endless, "PATIENCE", 20_000)
    monkeypatch.setattr(endless, "_RECENT", 2000)
    monkeypatch.setattr(endless.InertRun, "check", lambda _: ())


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("name", [*LONG, *ENDLESS])
def test_only_a_run_that_gets_nowhere_is_stopped(script, name, record):
    source = HEARTBEAT + (LONG | ENDLESS)[name] + "\n    asyncio.run(main())"
    trace = Session(script(source), record=record).run()
    assert len(trace) + trace.header.dropped > 20_000
    assert [finding.kind for finding in trace.findings] == ["limit"] * (name in ENDLESS)


@pytest.mark.parametrize(
    ("loop", "kinds"), [("for _ in range(9000)", []), ("while True", ["limit"])]
)
def test_the_same_for_tracer_js(script, loop, kinds):
    source = f"""
        import random
        from tracer.js import Promise, async_function, set_timeout

        @async_function
        async def main():
            {loop}:
                await Promise(lambda resolve, _: set_timeout(resolve, random.randrange(9)))

        main()
    """
    assert [finding.kind for finding in Session(script(source)).run().findings] == kinds


def test_a_late_timer_ends_a_heartbeat_of_tracer_js(script):
    source = """
        import random
        from tracer.js import clear_timeout, set_timeout

        def beat():
            global timer
            timer = set_timeout(beat, random.randrange(9))

        beat()
        set_timeout(lambda: clear_timeout(timer), 60_000)
    """
    trace = Session(script(source)).run()
    assert (trace.findings, len(trace) > 60_000) == ([], True)


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("numbers", ["itertools.count()", "range(10**30)"])
def test_an_endless_tick_is_named_and_then_stopped(script, monkeypatch, capfd, numbers, record):
    ticking = iter(range(0, 10**15, 500 * MILLISECOND))
    monkeypatch.setattr(endless, "real_ns", ticking.__next__)
    path = script(f"import itertools\nfor n in {numbers}: last = n")
    [finding] = Session(path, record=record).run().findings
    assert (finding.kind, finding.line) == ("limit", 2)
    assert finding.message.startswith("stopped after 60 s in one tick")
    assert capfd.readouterr().err.count(f"has run for 5 s, and is now at {path.name}:2") == 1


@pytest.mark.parametrize("record", [True, False])
def test_slow_turns_that_call_nothing_count_for_all_their_time(script, monkeypatch, record):
    monkeypatch.setattr(sys, "turns", 0, raising=False)
    monkeypatch.setattr(endless, "real_ns", lambda: sys.turns * MILLISECOND // 2)
    path = script("import itertools, sys\nfor sys.turns in itertools.count(): pass")
    [finding] = Session(path, record=record).run().findings
    assert finding.message.startswith("stopped after 60 s in one tick")
    assert 60 <= sys.turns / 2000 < 80
