"""The clock jumps under a poll and stands still under work, whether or not the run is recorded."""

from textwrap import dedent, indent

import pytest

from tracer.findings.patience import PATIENCE
from tracer.loop.spins import meter, polls
from tracer.recording.limits import Limits
from tracer.runner.session import Session

FRAME = """
import asyncio, collections, io, itertools, random, time
import tracer

done = False
polls = 0
state = {{"done": False, "polls": 0}}

class Job:
    __slots__ = ("count",)
    def __init__(self):
        self.count = 0
    def step(self):
        self.count += 1
    @property
    def finished(self):
        return self.count == 600

def finish():
    global done
    done = state["done"] = True

async def body():
    global polls
{body}

async def main():
    loop = asyncio.get_running_loop()
    start = loop.time()
    loop.call_later(3600, finish)
    await body()
    print(round(loop.time() - start))

with asyncio.Runner(loop_factory={factory}) as runner:
    runner.run(main())
"""

POLLS = {
    "plain": "while not done: await asyncio.sleep(0)",
    "seven turns a pass": """
        while not done:
            for _ in range(7):
                await asyncio.sleep(0)
    """,
    "a task for each look": """
        async def look():
            return done
        while not await asyncio.create_task(look()):
            pass
    """,
    "several pollers": """
        async def poll():
            while not done:
                await asyncio.sleep(0)
        await asyncio.gather(*(poll() for _ in range(12)))
    """,
    "each look under a timeout": """
        while not done:
            async with asyncio.timeout(500):
                await asyncio.sleep(0)
    """,
    "beside much data": """
        rows = [[n] for n in range(2000)]
        while not done and rows:
            await asyncio.sleep(0)
    """,
}

TALLIES = {
    "local tally": "n = 0\nwhile not done:\n    n += 1\n    await asyncio.sleep(0)\nassert n > 1",
    "global tally": "while not done:\n    polls = polls + 1\n    await asyncio.sleep(0)",
    "item tally": "while not state['done']:\n    state['polls'] += 1\n    await asyncio.sleep(0)",
    "tally in a method": "job = Job()\nwhile not done: await asyncio.sleep(0, job.step())",
    "tally read on the way out": """
        n = 0
        while True:
            if done:
                return n
            n += 1
            await asyncio.sleep(0)
    """,
    "counted attempts": """
        for attempt in itertools.count():
            if done:
                break
            await asyncio.sleep(0)
    """,
    "several pollers": """
        async def poll():
            spins = 0
            while not done:
                spins += 1
                await asyncio.sleep(0)
        await asyncio.gather(*(poll() for _ in range(12)))
    """,
    "callbacks": """
        loop = asyncio.get_running_loop()
        result, n = loop.create_future(), 0
        def poll():
            nonlocal n
            if done:
                result.set_result(n)
            else:
                n += 1
                loop.call_soon(poll)
        poll()
        await result
    """,
}

WORK = {
    "range": "for _ in range(600): await asyncio.sleep(0)",
    "equal items": "for _ in [0] * 600: await asyncio.sleep(0)",
    "repeat": "[await asyncio.sleep(0) for _ in itertools.repeat(None, 600)]",
    "counter": "n = 0\nwhile n < 600:\n    n += 1\n    await asyncio.sleep(0)",
    "counter with a break": """
        while True:
            polls += 1
            if polls == 600:
                break
            await asyncio.sleep(0)
    """,
    "counter behind a property": """
        job = Job()
        while not job.finished:
            job.step()
            await asyncio.sleep(0)
    """,
    "counter of an outer loop": """
        n = 0
        while n < 200:
            n += 1
            for _ in range(3):
                await asyncio.sleep(0)
    """,
    "count()": "ids = itertools.count()\nwhile next(ids) < 600: await asyncio.sleep(0)",
    "draining": """
        left = collections.deque([0] * 600)
        while left:
            left.pop()
            await asyncio.sleep(0)
    """,
    "stream": "data = io.BytesIO(bytes(600))\nwhile data.read(1): await asyncio.sleep(0)",
    "chance": "random.seed(3)\nwhile random.random() > 0.001: await asyncio.sleep(0)",
    "generator": """
        def zeros():
            for _ in range(600):
                yield 0
        for _ in zeros():
            await asyncio.sleep(0)
    """,
    "producer and consumer": """
        queue = asyncio.Queue(1)
        async def produce():
            n = 0
            while True:
                n += 1
                await queue.put(n)
        producer = asyncio.create_task(produce())
        while await queue.get() < 600:
            pass
        producer.cancel()
    """,
    "behind asyncio's own callbacks": """
        ended = asyncio.create_task(asyncio.sleep(0))
        for _ in itertools.repeat(None, 200):
            await asyncio.wait([ended])
            await asyncio.gather(asyncio.sleep(0), asyncio.shield(asyncio.sleep(0)))
    """,
    "a deadline": """
        deadline = time.monotonic() + 0.001
        while time.monotonic() < deadline:
            await asyncio.sleep(0)
    """,
    "behind a crowd of polls": """
        async def work():
            for _ in range(600):
                await asyncio.sleep(0)
        async def poll():
            while not worker.done():
                await asyncio.sleep(0)
        pollers = asyncio.gather(*(poll() for _ in range(12)))
        worker = asyncio.create_task(work())
        await pollers
    """,
}


def program(body, factory=None):
    return FRAME.format(body=indent(dedent(body).strip(), "    "), factory=factory)


def run(script, body, record):
    return Session(script(program(body)), record=record, limits=Limits(steps=300_000)).run()


@pytest.mark.parametrize("body", POLLS.values(), ids=POLLS)
def test_a_poll_lets_its_timer_fire_at_the_same_tick_recorded_or_not(script, body):
    traces = [run(script, body, record) for record in (True, False)]
    assert [(trace.output, trace.findings) for trace in traces] == [("3600\n", [])] * 2
    assert traces[0].state_at(-1).tick == traces[1].state_at(-1).tick < 10_000


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("body", WORK.values(), ids=WORK)
def test_work_takes_no_time(script, body, record):
    trace = run(script, body, record)
    assert (trace.output, trace.findings) == ("0\n", [])
    assert trace.state_at(-1).tick > 3 * polls.FIRST_GAP


@pytest.fixture
def small_counts(monkeypatch):
    monkeypatch.setattr(polls, "FREE_CALLBACKS", 500)
    monkeypatch.setattr(polls, "CALLBACK_COST", 1_000_000)
    monkeypatch.setattr(meter, "DOUBLING", 100)
    for module in (polls, meter):
        monkeypatch.setattr(module, "STEADY", 2_000)


@pytest.mark.usefixtures("small_counts")
@pytest.mark.parametrize("body", TALLIES.values(), ids=TALLIES)
def test_a_poll_that_counts_is_charged_until_its_timer_fires_recorded_or_not(script, body):
    traces = [run(script, body, record) for record in (True, False)]
    assert [(trace.output, trace.findings) for trace in traces] == [("3600\n", [])] * 2
    assert traces[0].state_at(-1).tick == traces[1].state_at(-1).tick > meter.STEADY


def test_a_poll_that_counts_outlasts_many_short_sleeps_within_the_limit_on_steps(script):
    body = """
        async def work():
            for _ in range(3000):
                await asyncio.sleep(0.01)
        worker = asyncio.create_task(work())
        while not worker.done():
            polls += 1
            await asyncio.sleep(0)
        print(polls)
    """
    turns, seconds = Session(script(program(body)), record=False).run().output.split()
    assert seconds == "30"
    assert int(turns) < PATIENCE / 10


def test_the_loop_alone_sees_a_poll(plain_output):
    assert plain_output(program(POLLS["plain"], "tracer.new_event_loop")) == "3600\n"


def test_a_spin_that_looks_like_work_still_lets_a_timer_fire_in_the_end(script):
    body = """
        asyncio.get_running_loop().call_later(0.3, finish)
        seen = []
        while not done:
            seen.append(0)
            await asyncio.sleep(0)
        print(len(seen))
    """
    turns = int(Session(script(program(body)), record=False).run().output.split()[0])
    assert turns - polls.FREE_CALLBACKS == pytest.approx(0.3e9 / polls.CALLBACK_COST, abs=100)


def test_an_immediate_poll_with_a_tally_lets_an_interval_beat(record, small_counts):
    trace = record("""
        from tracer.js import set_immediate, set_interval, clear_interval
        beats, spins = [], 0
        timer = set_interval(beats.append, 1000, "beat")
        def poll():
            global spins
            if len(beats) == 5:
                clear_interval(timer)
                print(spins)
                return
            spins += 1
            set_immediate(poll)
        poll()
    """)
    assert (trace.state_at(-1).clock, trace.findings) == (5, [])
    assert meter.STEADY < int(trace.output) < 2 * meter.STEADY


def test_a_look_runs_none_of_the_programs_code_and_keeps_nothing_alive(script):
    body = """
        class Touchy(list):
            def complain(self, *args):
                print("touched")
            __repr__ = __eq__ = __len__ = __iter__ = __getattr__ = __hash__ = complain
            def __del__(self):
                print("gone")
        touchy = Touchy()
        while not done:
            await asyncio.sleep(0)
        del touchy
        print("after")
    """
    assert run(script, body, record=False).output.split() == ["gone", "after", "3600"]


def test_timeouts_that_come_and_go_are_not_fired_by_a_jump(record):
    trace = record("""
        import asyncio, sqlite3
        async def main():
            rows = sqlite3.connect(":memory:").execute("values " + ",".join(["(0)"] * 400))
            while rows.fetchone():
                async with asyncio.timeout(1):
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
            rows.connection.close()
        asyncio.run(main())
    """)
    assert (trace.state_at(-1).clock, trace.findings) == (0, [])


@pytest.mark.usefixtures("small_counts")
@pytest.mark.parametrize("turns", [1, 500])
def test_long_work_does_not_count_against_the_timeout_of_each_item(script, turns):
    body = f"""
        for _ in range(10_000 // {turns}):
            async with asyncio.timeout(1):
                for _ in range({turns}):
                    await asyncio.sleep(0)
    """
    assert run(script, body, record=False).findings == []
