"""A thread that runs the user's code is a task of its own."""

import sys

from tracer.recording import window
from tracer.recording.limits import Limits
from tracer.trace.behaviour import first_difference
from tracer.trace.events import Output


def who(trace, step):
    return trace.task_names[trace.state_at(step).spot.task]


def test_a_threads_write_is_its_own_at_its_line_and_time(record):
    trace = record("""
        import asyncio, time
        order = {"status": "new"}

        def endpoint(reason):
            time.sleep(0.05)
            order["status"] = reason
            print("done", reason)
            return 7

        async def heartbeat():
            for _ in range(3):
                await asyncio.sleep(0.04)

        async def main():
            await asyncio.gather(asyncio.to_thread(endpoint, "refunded"), heartbeat())

        asyncio.run(main())
    """)
    step, _ = trace.history("order")[-1]
    state = trace.state_at(step)
    assert (who(trace, step), state.spot.line) == ("endpoint", 6)
    assert state.variables["reason"] == "refunded"
    assert state.clock >= 0.04
    prints = [at for at, event in enumerate(trace.events) if isinstance(event, Output)]
    assert {who(trace, at) for at in prints} == {"endpoint"}
    assert trace.state_at(-1).task(state.spot.task).status == "returned"


def test_each_write_of_racing_threads_has_the_right_owner(record):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        trace = record("""
            import threading
            last = None

            def work(name):
                global last
                for n in range(1500):
                    last = (name, n)

            threads = [threading.Thread(target=work, args=(name,)) for name in "abc"]
            for thread in threads:
                thread.start()
            for n in range(1500):
                last = ("script", n)
            for thread in threads:
                thread.join()
        """)
    finally:
        sys.setswitchinterval(interval)
    writes = trace.history("last")[1:]
    assert len(writes) > 5000
    assert all(who(trace, step) == name for step, (name, _) in writes)


def test_a_thread_that_raises_and_a_generator_that_threads_share(record):
    trace = record("""
        from concurrent.futures import ThreadPoolExecutor

        def dependency():
            opened = True
            yield
            closed = True
            raise KeyError("closing")

        source = dependency()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(next, source).result()
            pool.submit(next, source).exception()
    """)
    steps = [trace.history(name)[0][0] for name in ("opened", "closed")]
    assert [who(trace, step) for step in steps] == ["dependency#1", "dependency#2"]
    assert trace.state_at(-1).task(trace.state_at(steps[1]).spot.task).status == "raised"


def test_a_long_thread_is_trimmed_while_the_main_one_waits(record, monkeypatch):
    monkeypatch.setattr(window, "_FEWEST_KEPT", 1000)
    trace = record(
        """
        import threading

        def count():
            total = 0
            for n in range(20_000):
                total += n

        thread = threading.Thread(target=count)
        thread.start()
        thread.join()
        """,
        limits=Limits(last=1000),
    )
    assert len(trace) < 5000
    assert trace.history("total")[-1][1] == sum(range(20_000))


def test_a_snapshot_does_not_depend_on_when_a_thread_gets_its_turn(record):
    source = """
        import asyncio, os, time

        def work(n):
            time.sleep(os.urandom(1)[0] / 10_000)
            return n * {}

        async def main():
            for n in range(5):
                result = await asyncio.to_thread(work, n)

        asyncio.run(main())
    """
    first, second, other = (record(source.format(factor)) for factor in (2, 2, 3))
    assert first_difference(first, second) is None
    assert first_difference(first, other) is not None
