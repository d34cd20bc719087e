"""A run that repeats but for its tallies meets the limit early. One that would end is let be."""

import pytest

from tests.findings.samples import BOTH_WAYS, run, samples, whole
from tracer import explore, record
from tracer.findings.spins import watcher
from tracer.recording.limits import Limits

STEPS = 100_000

ENDLESS = samples("""
# a poll with a tally
async def main(done=False):
    polls = 0
    while not done:
        polls += 1
        await sleep(1)

# a spin with a tally beside the flag that it reads
async def main():
    state = {"done": False, "spins": 0}
    while not state["done"]:
        state["spins"] += 1

# a heartbeat that logs, stamps and prints
async def beat(log):
    for n in itertools.count():
        await sleep(1)
        log.append(time.monotonic())
        if n % 3 == 0:
            print(f"beat {n}")
async def main():
    task = create_task(beat([]))
    await Event().wait()

# a heartbeat that prints the time and a share
async def beat(stats):
    for n in itertools.count():
        await sleep(1)
        print(time.strftime("%X"), n / stats["total"], sum(stats.values()), len(all_tasks()))
async def main():
    task = create_task(beat({"total": 4}))
    await Event().wait()

# retries with a capped back-off
async def main():
    attempt = 0
    while True:
        attempt += 1
        await sleep(min(attempt, 30))
""")

FINITE = samples("""
# a counter that is tested
async def main():
    n = 0
    while n < 4000:
        n += 1
        await sleep(1)

# a counter that is tested at one remove
async def main():
    n, done = 0, False
    while not done:
        n += 1
        twice = n * 2
        done = twice > 6000
        await sleep(1)

# a counter that sets a flag
async def main():
    n, done = 0, False
    while not done:
        n += 1
        if n > 3000:
            done = True
        await sleep(1)

# a log that is read under another name
async def fill(log):
    while True:
        log.append(0)
        await sleep(1)
async def main():
    task = create_task(fill(seen := []))
    while len(seen) < 2000:
        await sleep(1)
    task.cancel()

# a tally that is summed
async def main():
    stats = {"beats": 0}
    while sum(stats.values()) < 4000:
        stats["beats"] += 1
        await sleep(1)

# an add of the program's own
class Meter:
    total = 0
    def add(self, amount):
        self.total += amount
        assert self.total < 3000
async def main():
    meter = Meter()
    with contextlib.suppress(AssertionError):
        while True:
            meter.add(1)
            await sleep(1)

# a print that drains a list
async def main():
    left = [0] * 4000
    with contextlib.suppress(IndexError):
        while True:
            print(left.pop())
            await sleep(1)

# an index that runs off the end
async def main():
    n, items = 0, [0] * 4000
    with contextlib.suppress(IndexError):
        while True:
            n += 1
            item = items[n]
            await sleep(1)

# a divisor that comes to nought
async def main():
    left = 4000
    with contextlib.suppress(ZeroDivisionError):
        while True:
            left -= 1
            print(1 / left)
            await sleep(1)

# a deadline
async def main():
    end = time.monotonic() + 4000
    while True:
        now = time.monotonic()
        if now > end:
            break
        await sleep(1)

# a distant timer
async def main():
    task, polls = create_task(sleep(4000)), 0
    while not task.done():
        polls += 1
        await sleep(1)

# a count with an end
async def main():
    for n in itertools.count():
        if n > 4000:
            break
        await sleep(1)

# a count that a function reads, which is also called once
beats = 0
def is_over():
    return beats > 4000
async def main():
    global beats
    is_over()
    while not is_over():
        beats += 1
        await sleep(1)

# a range
async def main():
    for _ in range(4000):
        await sleep(1)
""")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watcher, "_LONG_RUN", 0)


@BOTH_WAYS
@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_run_stops_early(script, name, recorded):
    trace = run(script, ENDLESS[name], recorded, steps=STEPS)
    [finding] = trace.findings
    assert finding.kind == "limit"
    assert "repeat for ever" in finding.message
    assert len(trace) < STEPS // 4


@BOTH_WAYS
@pytest.mark.parametrize("name", FINITE)
def test_a_run_that_ends_is_not_stopped(script, name, recorded):
    trace = run(script, FINITE[name], recorded, steps=STEPS)
    assert trace.findings == []
    assert len(trace) > STEPS // 8


def test_a_search_tells_an_endless_run_early(script):
    failure = explore(script(whole(ENDLESS["a poll with a tally"]))).failure
    assert "repeat for ever" in failure.findings[0].message


def test_a_search_follows_a_long_run_to_its_end(script):
    source = "async def main():\n    for _ in range(20_000): await sleep(0)\n    print('end')"
    assert explore(script(whole(source))).outputs == {"end\n": 1}


def test_tasks_that_multiply_meet_a_limit_of_their_own(script):
    program = script(whole("async def main():\n    await gather(main(), main())"))
    [finding] = record(program, limits=Limits(tasks=500)).findings
    assert finding.message == "stopped with more than 500 unfinished tasks (--max-tasks)"
    assert finding.line == 3
    assert "came from script.py:3; the oldest has been at script.py:3" in finding.evidence[1]


def test_the_limit_names_a_task_that_swallowed_its_cancellation(script):
    source = """
        async def poll():
            for _ in range(10**9):
                with contextlib.suppress(CancelledError):
                    await sleep(2)
        async def main():
            task = create_task(poll())
            await sleep(1)
            task.cancel()
            await task
    """
    [finding] = run(script, source).findings
    assert "poll was cancelled at 1s by main at script.py:9, but did not stop" in finding.evidence
