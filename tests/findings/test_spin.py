"""`starvation` and `busy-wait` are claimed where the state repeats, and nowhere else."""

from textwrap import dedent, indent

import pytest

from tracer.recording.limits import Limits
from tracer.runner.session import Session

HEAD = """\
import asyncio, collections, contextlib, contextvars, dataclasses, enum, functools, io, itertools
import logging, os, random, signal, sys, threading, time
from tracer.js import *
"""
STEPS = 30_000


def in_asyncio(body):
    return f"async def main():\n{indent(dedent(body).strip(), '    ')}\nasyncio.run(main())"


STARVATION = {
    "top level": "while True:  # here\n    pass",
    "task.done()": in_asyncio("""
        started = time.time()
        task = asyncio.create_task(asyncio.sleep(1))
        while not task.done():  # here
            pass
        print(time.time() - started)
    """),
    "queue.empty()": in_asyncio("""
        queue = asyncio.Queue()
        asyncio.get_running_loop().call_later(1, queue.put_nowait, 1)
        while queue.empty():  # here
            continue
    """),
    "awaits that never suspend": in_asyncio("""
        lock, event = asyncio.Lock(), asyncio.Event()
        async def check():
            async with lock:
                return event.is_set()
        while not await check():  # here
            pass
    """),
    "caught exception": in_asyncio("""
        queue = asyncio.Queue()
        while True:  # here
            try:
                return queue.get_nowait()
            except asyncio.QueueEmpty:
                pass
    """),
    "time.sleep": in_asyncio("""
        task = asyncio.create_task(asyncio.sleep(1))
        while not task.done():  # here
            time.sleep(0.01)
    """),
    "after a thread has finished": in_asyncio("""
        await asyncio.to_thread(int)
        event = asyncio.Event()
        while not event.is_set():  # here
            pass
    """),
    "printing": "while True:  # here\n    print('waiting', file=sys.stdout)",
    "logging": "log = logging.getLogger('spin')\nwhile True:  # here\n    log.debug('waiting')",
    "toggling": "on = False\nwhile True:  # here\n    on = not on",
    "objects": """
        class Phase(enum.Enum):
            NEW, READY = 1, 2
        @dataclasses.dataclass
        class Service:
            phase: Phase = Phase.NEW
            clock: object = time.monotonic
            def is_ready(self):
                return self.phase is Phase.READY
        services = [Service(), Service()]
        for attempt in range(3):
            while not all(service.is_ready() for service in services):  # here
                for service in services:
                    pass
    """,
    "next_tick": "def again():  # here\n    next_tick(again)\nagain()",
    "then": "def again():  # here\n    Promise.resolve().then(again)\nagain()",
    "tick": """
        @async_function
        async def wait():
            while True:  # here
                await tick(3)
        wait()
    """,
}

BUSY_WAIT = {
    "sleep(0)": in_asyncio("""
        done = False
        while not done:  # here
            await asyncio.sleep(0)
    """),
    "after the last timer": in_asyncio("""
        event = asyncio.Event()
        waiter = asyncio.create_task(event.wait())
        asyncio.get_running_loop().call_later(5, print)
        while not waiter.done():  # here
            await asyncio.sleep(0)
    """),
    "on a timer": in_asyncio("""
        flags = {"ready": False}
        async def poll():
            while not flags["ready"]:  # here
                await asyncio.sleep(0.1)
        await asyncio.gather(poll())
    """),
    "set_immediate": "def again():  # here\n    set_immediate(again)\nagain()",
}

ENDS = {
    "range": "for _ in range(10**4): pass",
    "equal items": "for _ in itertools.repeat(None, 10**4): pass",
    "inner loop": "for _ in itertools.repeat(0, 3000):\n    while False: pass",
    "long inner loop": "go = True\nwhile go:\n    for _ in [0] * 10**4: pass\n    go = False",
    "calls from C": "def f(_):\n    while False: pass\nlist(map(f, [0] * 4000))",
    "generator": "def g():\n    while True: yield 0\nlist(itertools.islice(g(), 4000))",
    "counter": "n = 0\nwhile n < 5000: n += 1",
    "iterator": "items = iter([1] * 10**4)\nwhile next(items, 0): pass",
    "iterator in a lambda": "items = iter([1] * 10**4)\nmore = lambda: next(items, 0)\n"
    "while more(): pass",
    "count()": "ids = itertools.count()\nwhile next(ids) < 10**4: pass",
    "draining": "left = collections.deque([1] * 5000)\nwhile left: left.popleft()",
    "chance": "random.seed(5)\nwhile random.random() > 0.0002: pass",
    "file": "data = io.StringIO('x' * 10**4)\nwhile data.read(1): pass",
    "enumerate": "items = enumerate(iter(int, 1))\nwhile next(items)[0] < 5000: pass",
    "context variable": "n = contextvars.ContextVar('n')\n"
    "while n.get(0) < 5000: n.set(n.get(0) + 1)",
    "cache statistics": "f = functools.cache(int)\nwhile f.cache_info().hits < 5000: f()",
    "own output": """
        with contextlib.redirect_stdout(io.StringIO()) as text:
            while text.tell() < 5000: print()
    """,
    "draining a queue": in_asyncio("""
        queue = asyncio.Queue()
        list(map(queue.put_nowait, [0] * 2000))
        while not queue.empty():
            queue.get_nowait()
    """),
    "turns": in_asyncio("[await asyncio.sleep(0) for _ in itertools.repeat(None, 2000)]"),
    "behind asyncio's own callbacks": in_asyncio("""
        ended = asyncio.create_task(asyncio.sleep(0))
        for _ in itertools.repeat(None, 1500):
            await asyncio.wait([ended])
    """),
    "many callbacks": "def f(): pass\nlist(map(queue_microtask, [f] * 3000))",
    "ticks": "tick(5000)",
    "one loop after another": """
        async def nothing(): pass
        for _ in itertools.repeat(None, 200):
            asyncio.run(nothing())
    """,
    "poll with a timeout": in_asyncio("""
        async def poll():
            while True:
                await asyncio.sleep(0.1)
                if False: break
        try:
            await asyncio.wait_for(poll(), 300)
        except TimeoutError:
            pass
    """),
}

UNPROVEN = {
    "tally": "n = 0\nwhile True: n += 1",
    "clock": "end = time.monotonic() + 10**6\nwhile time.monotonic() < end: pass",
    "loop's clock": in_asyncio("loop = asyncio.get_running_loop()\nwhile loop.time() < 1e12: pass"),
    "file system": "while not os.path.exists('no such file'): pass",
    "signal": """
        before = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            while True: pass
        finally:
            signal.signal(signal.SIGTERM, before)
    """,
    "thread": """
        done, over = False, threading.Event()
        threading.Thread(target=over.wait).start()
        try:
            while not done: pass
        finally:
            over.set()
    """,
    "heartbeat": in_asyncio("while True:\n    print('beat')\n    await asyncio.sleep(1)"),
    "interval": "set_interval(lambda: print('beat'), 1000)",
}


def run(script, source, record=True, steps=STEPS):
    path = script(HEAD + dedent(source))
    return Session(path, record=record, limits=Limits(steps=steps)).run()


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        pytest.param(kind, source, id=f"{kind}: {name}")
        for kind, sources in (("starvation", STARVATION), ("busy-wait", BUSY_WAIT))
        for name, source in sources.items()
    ],
)
def test_a_repeat_is_stopped_at_its_loop(script, kind, source):
    trace = run(script, source)
    [finding] = trace.findings
    assert finding.kind == kind
    assert "# here" in trace.header.sources[0].text.splitlines()[finding.line - 1]
    assert finding.step < len(trace) / 2


@pytest.mark.parametrize(
    ("kind", "source"),
    [("starvation", STARVATION["queue.empty()"]), ("busy-wait", BUSY_WAIT["sleep(0)"])],
)
def test_a_repeat_is_found_in_a_run_that_is_not_recorded(script, kind, source):
    assert [finding.kind for finding in run(script, source, record=False).findings] == [kind]


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("source", ENDS.values(), ids=ENDS)
def test_a_program_that_ends_is_left_alone(script, source, record):
    assert run(script, source, record, steps=10**6).findings == []


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("source", UNPROVEN.values(), ids=UNPROVEN)
def test_what_is_not_provably_a_repeat_meets_the_limit(script, source, record):
    assert [finding.kind for finding in run(script, source, record).findings] == ["limit"]


def test_a_spin_after_a_long_computation_is_found_from_where_it_starts(script):
    trace = run(script, "for n in range(20_000): pass\nwhile n: pass", steps=10**6)
    [finding] = trace.findings
    assert 0 < finding.step - trace.history("n")[-1][0] < 10


def test_starvation_names_whom_it_starves(script):
    source = in_asyncio("""
        async def sleeper(): await asyncio.sleep(2)
        async def newcomer(): pass
        first = asyncio.create_task(sleeper())
        await asyncio.sleep(1)
        second = asyncio.create_task(newcomer())
        while True: pass
    """)
    text = str(run(script, source).findings[0])
    assert "from 1s on" in text
    assert "the timer due at 2s can never fire" in text
    assert "newcomer is ready and can never run" in text
    assert "sleeper waits at script.py:5 for a sleep of 2s to end, since 0s" in text
