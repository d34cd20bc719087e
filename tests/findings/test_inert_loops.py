"""A run that plainly cannot end is stopped early, though it never repeats. One that ends is not."""

from functools import partial

import pytest

from tests.findings import test_circles
from tests.findings.samples import BOTH_WAYS, run, samples
from tracer.findings import endless
from tracer.runner import base_session

HEARTBEAT = """
from random import random
async def beat():
    while True:
        await sleep(random())
"""
ENDLESS = samples("""
# an event that never comes
async def main():
    task = create_task(beat())
    await Event().wait()

# a poll with jitter and a tally
async def main():
    state, polls = {"done": False}, 0
    while not state["done"]:
        polls += 1
        await sleep(random())

# workers that wait for a stop that nobody sets
async def worker(stop):
    while not stop.is_set():
        if random() < 0.001:
            print("slow")
        await sleep(random())
async def main():
    stop = Event()
    await gather(worker(stop), worker(stop))

# a producer and a consumer
async def consume(queue, log):
    while True:
        log.append(await queue.get())
        await sleep(random())
async def main():
    task = create_task(consume(queue := Queue(2), []))
    for n in itertools.count():
        await queue.put(n)

# short tasks from an endless loop
async def ping():
    for _ in range(3):
        await sleep(random())
async def main():
    while True:
        await create_task(ping())
""")
FINITE = test_circles.FINITE | samples("""
# an endless loop that sets an event at last
async def count(done):
    for n in itertools.count():
        await sleep(random())
        if n == 2000:
            done.set()
async def main():
    task = create_task(count(done := Event()))
    await done.wait()

# an endless loop that answers on a queue at last
async def count(answers):
    for n in itertools.count():
        await sleep(random())
        if n == 2000:
            await answers.put(n)
async def main():
    task = create_task(count(answers := Queue()))
    await answers.get()

# a flag that another loop sets
done = False
async def count():
    global done
    for n in itertools.count():
        await sleep(random())
        done = n > 1000
async def main():
    task = create_task(count())
    while not done:
        await sleep(random())

# a list that another loop fills under another name
async def count(out):
    for n in itertools.count():
        await sleep(random())
        if n == 1000:
            out += [n]
async def main():
    task = create_task(count(results := []))
    while not results:
        await sleep(random())

# a flag that was lowered long ago
running = True
async def main():
    global running
    async def work():
        while running:
            for _ in range(2000):
                await sleep(random())
    task = create_task(work())
    await sleep(1)
    running = False
    await task

# a long sleep
async def main():
    task = create_task(beat())
    await sleep(1000)

# a distant callback
async def main():
    task, done = create_task(beat()), Event()
    get_running_loop().call_later(1000, done.set)
    await done.wait()

# a chain of callbacks
async def spin():
    while True:
        await sleep(0)
async def main():
    task, done = create_task(spin()), Event()
    def again(n):
        get_running_loop().call_soon(again, n + 1) if n < 2000 else done.set()
    again(0)
    await done.wait()

# a deadline in the loop's test
async def main():
    end = time.monotonic() + 1000
    while time.monotonic() < end:
        await sleep(random())

# a property that reads the clock
class Clock:
    @property
    def is_early(self):
        return time.monotonic() < self.end
async def main():
    clock = Clock()
    clock.end = time.monotonic() + 1000
    while clock.is_early:
        await sleep(random())

# a function that is handed in
async def every(action):
    for n in itertools.count():
        await sleep(random())
        action(n)
async def main():
    done = Event()
    task = create_task(every(lambda n: n > 2000 and done.set()))
    await done.wait()

# an endless generator that its reader leaves
async def numbers():
    for n in itertools.count():
        await sleep(random())
        yield n
async def main():
    async for n in numbers():
        if n > 2000:
            break
""")


@pytest.fixture(autouse=True)
def only_the_early_rule(monkeypatch):
    monkeypatch.setattr(endless, "PATIENCE", 20_000)
    monkeypatch.setattr(base_session, "EndlessRun", partial(endless.EndlessRun, patience=200_000))


@BOTH_WAYS
@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_run_stops_early(script, name, recorded):
    trace = run(script, HEARTBEAT + ENDLESS[name], recorded, steps=None)
    [finding] = trace.findings
    assert "nothing that runs can end by itself" in finding.message
    assert len(trace) < 10_000


@BOTH_WAYS
@pytest.mark.parametrize("name", FINITE)
def test_a_run_that_ends_is_not_stopped(script, name, recorded):
    trace = run(script, HEARTBEAT + FINITE[name], recorded, steps=None)
    assert trace.findings == []
    assert len(trace) > 8000
