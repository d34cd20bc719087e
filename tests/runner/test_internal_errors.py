"""A failure of tracer's own code is never the program's."""

import pytest

import tracer
from tracer.recording.heap import operations

PLACES = {
    "top level": "change()",
    "caught": "try: change()\nexcept Exception: print('fallback')",
    "suppressed": "with contextlib.suppress(Exception): change()",
    "task": "async def main(): asyncio.create_task(work()); await asyncio.sleep(1)",
    "gathered": "async def main(): await asyncio.gather(work(), return_exceptions=True)",
    "callback": "async def main(): asyncio.get_running_loop().call_soon(change); await work(0)",
    "exit handler": "atexit.register(change)",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_failure_in_the_recorder_ends_the_run_as_tracers(record, monkeypatch, place):
    monkeypatch.setitem(operations._BY_SHAPE["list"], "insert", None.__eq__)
    source = (
        "import asyncio, atexit, contextlib\nitems = []\n"
        "def change(): items.insert(0, 1)\n"
        "async def work(now=1): now and change(); await asyncio.sleep(1)\n"
        "async def main(): pass\n"
        f"{PLACES[place]}\nasyncio.run(main())\n"
    )
    with pytest.raises(tracer.TracerError, match="internal error in .*operations") as raised:
        record(source)
    assert isinstance(raised.value.__cause__, TypeError)


@pytest.mark.parametrize(
    "fault",
    [
        "[].pop()",
        "items = []; items[0] = 1",
        "items = {}; items['a'] += 1",
        "heapq.heappop([])",
        "time.sleep(-1)",
        "threading.Lock().release()",
        "sys.stdout.buffer.write('text')",
        "atexit.register(1)",
        "weakref.finalize(1, print)",
        "os._exit('text')",
        "asyncio.new_event_loop().call_later('soon', print)",
        "q = asyncio.PriorityQueue(); q.put_nowait({}); q.put_nowait({})",
        "f = asyncio.new_event_loop().create_future(); f.set_result(1); f.set_result(2)",
    ],
)
def test_what_a_stand_in_raises_is_still_the_programs(record, fault):
    trace = record(f"import asyncio, atexit, heapq, os, sys, threading, time, weakref\n{fault}")
    assert [(f.kind, f.line) for f in trace.findings] == [("error", 2)]


@pytest.mark.parametrize("kind", ["Queue", "LifoQueue", "PriorityQueue"])
def test_a_queue_that_another_thread_fills_is_recorded(record, kind):
    trace = record(f"""
        import asyncio, threading
        async def main():
            queue = asyncio.{kind}()
            thread = threading.Thread(target=queue.put_nowait, args=["badge"])
            thread.start()
            thread.join()
            print(await queue.get())
        asyncio.run(main())
    """)
    assert (trace.output, trace.findings) == ("badge\n", [])
