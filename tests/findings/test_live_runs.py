"""What a live run says as it goes on, and what it keeps of a long past."""

import re

import pytest

from tests.findings.samples import run, whole
from tracer.findings import deadlock, lost_exceptions
from tracer.loop.conditions import Conditions
from tracer.loop.scheduler import MILLISECOND
from tracer.recording.asyncio_adapter import objects
from tracer.runner.session import Interrupted, Session
from tracer.trace import events as ev

LIVE = Conditions(clock="real")
TWO_LOCKS = """
    async def take(first, second):
        async with first:
            await sleep(0.01)
            async with second:
                pass
    async def main():
        a, b = Lock(), Lock()
        tasks = [create_task(take(a, b)), create_task(take({}))]
        await sleep(0.4)
        for task in tasks:
            task.cancel()
"""


@pytest.mark.parametrize(("order", "notices"), [("b, a", 1), ("a, b", 0)])
def test_a_cycle_that_may_yet_be_broken_is_named_once(script, monkeypatch, capfd, order, notices):
    monkeypatch.setattr(deadlock, "GRACE_TIME", 50 * MILLISECOND)
    monkeypatch.setattr(deadlock, "IDLE_CHECK_INTERVAL", 20 * MILLISECOND)
    trace = Session(script(whole(TWO_LOCKS.format(order))), conditions=LIVE).run()
    told = capfd.readouterr().err
    assert not trace.findings
    assert told.count("may be a deadlock") == told.count("lock that take#2 took") == notices


def test_real_time_is_told_to_the_millisecond(script):
    source = "async def fail(): 1 / 0\nasync def main(): create_task(fail()); await sleep(0.01)"
    [finding] = Session(script(whole(source)), conditions=LIVE).run().findings
    assert re.search(r"failed at \d+(\.\d{1,3})?s$", finding.evidence[-1])


def test_a_callback_keeps_the_time_for_which_it_blocks(script):
    source = """
        import select
        def poll():
            select.select([], [], [], 0.06)
        async def main():
            get_running_loop().call_soon(poll)
            await sleep(0)
    """
    events = Session(script(whole(source)), conditions=LIVE).run().events
    job = next(e.job for e in events if type(e) is ev.Enqueue and "poll" in e.label)
    later = events[events.index(ev.Tick(job)) + 1 :]
    after = next(e for e in later if type(e) in (ev.Clock, ev.Tick))
    assert type(after) is ev.Clock
    assert after.now >= 60 * MILLISECOND


@pytest.mark.parametrize(("loop", "kinds"), [("while True", []), ("for _ in 'ab'", ["limit"])])
def test_ctrl_c_ends_a_poller_that_has_no_event_loop(script, loop, kinds):
    source = f"import signal\n{loop}:\n    signal.default_int_handler(2, None)"
    with pytest.raises(Interrupted) as stop:
        Session(script(source), conditions=LIVE).run()
    assert [finding.kind for finding in stop.value.trace.findings] == kinds


def test_failures_are_counted_and_not_all_kept(script, monkeypatch):
    monkeypatch.setattr(lost_exceptions, "_KEPT", 5)
    source = """
        async def fail():
            raise ValueError
        async def main():
            for _ in range(1500):
                create_task(fail())
                with contextlib.suppress(ValueError):
                    await create_task(fail())
    """
    session = Session(script(whole(source)), record=False)
    [finding] = session.run().findings
    assert "this happened 1,500 times; the first is shown" in finding.evidence
    assert finding.message.startswith("fail#1 raised")
    assert len(session.view.tasks.failed) < 500


def test_a_queue_forgets_its_oldest_takers_but_not_their_items(script, monkeypatch):
    monkeypatch.setattr(objects, "_MOST_DEBTORS", 2)
    source = """
        async def take(queue):
            await queue.get()
        async def main():
            queue = Queue()
            for item in range(6):
                queue.put_nowait(item)
            await gather(*(take(queue) for _ in range(5)))
            await queue.join()
    """
    [finding] = run(script, source).findings
    assert str(finding).count("with no task_done()") == 2
    assert "1 item never left the queue" in finding.evidence


def test_handlers_that_hold_the_pool_they_wait_for_are_named(
    script, monkeypatch, capfd, redis_port
):
    monkeypatch.setattr(deadlock, "GRACE_TIME", 100 * MILLISECOND)
    monkeypatch.setattr(deadlock, "IDLE_CHECK_INTERVAL", 20 * MILLISECOND)
    source = f"""
        from aiohttp import test_utils, web
        from redis.asyncio import BlockingConnectionPool, Redis
        pool = BlockingConnectionPool(1, 1, host="127.0.0.1", port={redis_port})
        async def handle(request):
            async with Redis(connection_pool=pool).client():
                with contextlib.suppress(Exception):
                    await Redis(connection_pool=pool).ping()
            return web.Response()
        async def main():
            (app := web.Application()).router.add_get("/", handle)
            async with test_utils.TestClient(test_utils.TestServer(app)) as client:
                await client.get("/")
            await pool.disconnect()
    """
    assert not Session(script(whole(source)), conditions=LIVE).run().findings
    assert "BlockingConnectionPool, held by GET / #1 since script.py:6" in capfd.readouterr().err
