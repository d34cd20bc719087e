"""Readings move the clock fast under an exact repeat, and otherwise by their count."""

import pytest

from tests.findings.samples import BOTH_WAYS, run, samples
from tracer.loop.spins import meter, readings
from tracer.recording.limits import Limits

WORK = samples("""
# a stamp on each item
async def job():
    for n in range(10_000):
        stamp = time.time()

# a stamp that a dataclass makes
import dataclasses
@dataclasses.dataclass
class Row:
    made: float = dataclasses.field(default_factory=time.time)
async def job():
    rows = [Row() for _ in range(10_000)]

# a time slice
async def job():
    since = time.perf_counter()
    for n in range(10_000):
        if time.perf_counter() - since > 0.001:
            await sleep(0)
            since = time.perf_counter()

# a backlog with a time to live
def is_fresh(born):
    return time.monotonic() - born < 60
async def job():
    backlog = [time.monotonic()] * 10_000
    while backlog:
        is_fresh(backlog.pop())

# a count
async def job():
    n = 0
    while n < 10_000:
        stamp = time.time()
        n += 1

# a worker that times its items
async def worker(queue):
    while True:
        await queue.get()
        start = time.perf_counter()
        await sleep(0)
        took = time.perf_counter() - start
        queue.task_done()
async def job():
    queue = Queue()
    for n in range(5_000):
        queue.put_nowait(n)
    task = create_task(worker(queue))
    await queue.join()

# a task for each item
async def stamp():
    return time.time(), time.monotonic()
async def job():
    await gather(*(stamp() for _ in range(5_000)))

# batches with a pause between them
async def job():
    batches = []
    while len(batches) < 2:
        batches.append([time.time() for _ in range(10_000)])
        await sleep(0.001)
""")

WAITS = samples("""
# a bare deadline
async def job(end):
    while time.monotonic() < end:
        pass

# a deadline behind a helper, in two tasks
def is_due(end):
    return time.monotonic() >= end
async def wait_until(end):
    while not is_due(end):
        await sleep(0)
async def job(end):
    await gather(wait_until(end), wait_until(end))

# a scan for what is due
async def job(end):
    pending = [end - 1, end]
    while pending:
        for due in pending[:]:
            if due <= time.monotonic():
                pending.pop(0)

# a skip until something is due
async def job(end):
    pending = [end]
    while pending:
        if pending[0] > time.monotonic():
            continue
        pending.pop()

# a callback that queues itself
async def job(end):
    def look():
        for _ in range(1):
            get_running_loop().call_soon(look) if time.monotonic() < end else done.set()
    done = Event()
    look()
    await done.wait()
""")

WAITS_THAT_LOOK_LIKE_WORK = samples("""
# work for a set time
async def job(end):
    queue = Queue()
    while time.monotonic() < end:
        queue.put_nowait(1)
        await queue.get()

# work until a reading that is kept
async def job(end):
    items = []
    while True:
        now = time.monotonic()
        if now >= end:
            break
        items.append(1)
        items.pop()

# a count without end
async def job(end):
    for n in itertools.count():
        if time.monotonic() >= end:
            break

# samples until a timer fires
async def job(end):
    timer, stamps = create_task(sleep(2)), []
    while not timer.done():
        stamps.append(time.time())
        await sleep(0)

# a poll of an empty queue
async def job(end):
    queue = Queue()
    get_running_loop().call_later(2, queue.put_nowait, 1)
    while True:
        left = end - time.monotonic()
        try:
            return queue.get_nowait()
        except QueueEmpty:
            await sleep(0)

# an item that is put back until it is due
async def job(end):
    pending = [end]
    while pending:
        due = pending.pop()
        if due > time.monotonic():
            pending.append(due)
            await sleep(0)

# a search that is broken off
def candidates():
    for n in range(10**9):
        yield n * n
async def job(end):
    for candidate in candidates():
        score = candidate % 1000
        best = max(score, 500)
        if time.monotonic() >= end:
            break
""")
WAIT_FOR_IT = """
async def main():
    start = time.monotonic()
    await job(start + 2)
    print(round(time.monotonic() - start))
"""


@BOTH_WAYS
@pytest.mark.parametrize("name", WORK)
def test_work_that_reads_the_clock_is_not_timed_out(script, name, recorded):
    main = "async def main():\n    await wait_for(job(), 0.02)\n    await sleep(0)\n"
    main += "    print(get_running_loop().scheduler.now <= 15_000_000)"
    trace = run(script, WORK[name] + main, recorded, steps=500_000)
    assert (trace.findings, trace.output) == ([], "True\n")


@BOTH_WAYS
@pytest.mark.parametrize("name", WAITS)
def test_a_wait_for_the_clock_soon_ends(script, name, recorded):
    main = WAIT_FOR_IT + "    print(get_running_loop().scheduler.readings < 50_000)"
    trace = run(script, WAITS[name] + main, recorded, steps=1_000_000)
    assert (trace.findings, trace.output) == ([], "2\nTrue\n")


@pytest.mark.parametrize("name", WAITS_THAT_LOOK_LIKE_WORK)
def test_a_wait_that_looks_like_work_ends_at_the_same_reading_recorded_or_not(
    script, monkeypatch, name
):
    monkeypatch.setattr(readings, "FREE_READINGS", 1_000)
    monkeypatch.setattr(meter, "STEADY", 2_000)
    monkeypatch.setattr(meter, "DOUBLING", 200)
    source = WAITS_THAT_LOOK_LIKE_WORK[name] + WAIT_FOR_IT
    source += "    print(get_running_loop().scheduler.readings)"
    recorded, unrecorded = (run(script, source, each, steps=500_000) for each in (True, False))
    assert recorded.findings == []
    assert recorded.output == unrecorded.output
    assert recorded.output.startswith("2\n")


def test_a_long_wait_that_looks_like_work_ends_within_the_limit_on_steps(script):
    source = WAITS_THAT_LOOK_LIKE_WORK["a count without end"] + WAIT_FOR_IT.replace("2", "60")
    trace = run(script, source, steps=Limits().steps)
    assert (trace.findings, trace.output) == ([], "60\n")


def test_work_is_charged_a_microsecond_for_each_reading_past_the_free_ones(script):
    source = """
async def main():
    for n in range(100_000):
        time.time()
    print(get_running_loop().scheduler.now)
"""
    assert run(script, source, steps=500_000).output == "90000000\n"


def test_nothing_is_charged_or_jumped_while_time_is_real(script):
    source = """
import threading
async def main():
    over, scheduler = threading.Event(), get_running_loop().scheduler
    threading.Thread(target=over.wait).start()
    timer = create_task(sleep(3600))
    for _ in itertools.repeat(None, 60_000):
        await sleep(0, time.monotonic() > 0)
    print(scheduler.charged, timer.cancel())
    over.set()
"""
    assert run(script, source, recorded=False, steps=500_000).output == "0 True\n"
