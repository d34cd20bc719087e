"""A wait beside endless loops is named at the limit. One that work will end is left alone."""

import pytest

from tests.findings.samples import BOTH_WAYS, samples, whole
from tracer.recording.limits import Limits
from tracer.runner.session import Session

_STARVED = """
async def feed(queue):
    for n in itertools.count():
        queue.put_nowait((0, n, None))
        await sleep(4)
async def work(queue):
    while True:
        *_, done = await queue.get()
        await sleep(5)
        if done:
            done.set()
async def main():
    queue, done = PriorityQueue(), Event()
    crew = create_task(feed(queue)), create_task(work(queue))
    await sleep(12)
    queue.put_nowait((1, 0, done))
    await done.wait()
"""

PATIENT = samples("""
# a queue that is being drained
async def work(queue, done):
    while True:
        if await sleep(1, await queue.get()) == 2999:
            done.set()
async def main():
    queue, done = Queue(), Event()
    for n in range(3000):
        queue.put_nowait(n)
    task = create_task(work(queue, done))
    await done.wait()

# a crawl whose queue grows
async def crawl(queue):
    while True:
        if (page := await queue.get()) < 2000:
            queue.put_nowait(2 * page)
            queue.put_nowait(2 * page + 1)
        await sleep(1)
        queue.task_done()
async def main():
    queue = Queue()
    queue.put_nowait(1)
    task = create_task(crawl(queue))
    await queue.join()

# an endless loop that ends the wait
async def log_for_ever(log, done):
    while True:
        await sleep(1)
        log.append(1)
        if len(log) == 3000:
            done.set()
async def main():
    task = create_task(log_for_ever([], done := Event()))
    await done.wait()

# a long job
async def job(done):
    for _ in range(3000):
        await sleep(1)
    done.set()
async def main():
    task = create_task(job(done := Event()))
    await done.wait()

# a long sleep beside a heartbeat
async def beat():
    while True:
        await sleep(1)
async def job(done):
    await sleep(3000)
    done.set()
async def main():
    crew = create_task(beat()), create_task(job(done := Event()))
    await done.wait()
""")

_READERS = """
class Shelf:
    def __init__(self):
        self.readers, self.is_open = 0, True
        self.changed, self.is_free = Condition(), Event()
    @contextlib.asynccontextmanager
    async def reading(self):
        self.readers += 1
        yield
        self.readers -= 1
        self.is_free.set()
        async with self.changed:
            self.changed.notify_all()
async def reader(shelf, delay):
    await sleep(delay)
    while shelf.is_open:
        async with shelf.reading():
            await sleep(2)
async def writer(shelf):
    await sleep(3)
{wait}
    shelf.is_open = False
async def main():
    shelf = Shelf()
    {start}
"""
WRITERS = {
    "condition": """
    async with shelf.changed:
        await shelf.changed.wait_for(lambda: not shelf.readers)  # here""",
    "event": """
    while shelf.readers:
        shelf.is_free.clear()
        await shelf.is_free.wait()  # here""",
    "poll": """
    while shelf.readers:
        await sleep(0.5)  # here""",
}
STARTS = {
    "together": "await gather(reader(shelf, 0), reader(shelf, 1), writer(shelf))",
    "alone": "crew = [create_task(reader(shelf, n)) for n in (0, 1)]; await gather(writer(shelf))",
}


def _findings(script, source, recorded):
    limits = Limits(steps=90_000)
    return Session(script(whole(source)), record=recorded, limits=limits).run().findings


@BOTH_WAYS
def test_a_starved_task_stops_the_run(script, recorded):
    [finding] = _findings(script, _STARVED, recorded)
    assert (finding.kind, finding.line) == ("limit", 17)
    assert "(--max-steps); main had been waiting here for" in finding.message


@BOTH_WAYS
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("wait", WRITERS)
def test_a_writer_behind_overlapping_readers_is_the_finding(script, wait, start, recorded):
    source = _READERS.format(wait=WRITERS[wait], start=STARTS[start])
    [finding] = _findings(script, source, recorded)
    assert finding.kind == "limit"
    assert "# here" in whole(source).splitlines()[finding.line - 1]
    assert finding.evidence[0].startswith(("writer waits", "writer holds the loop"))


@pytest.mark.parametrize("spin", ["set_interval(print, 1000)", "again()"])
def test_an_async_function_that_is_left_waiting_is_named(script, spin):
    source = f"""
        from tracer.js import *
        @async_function
        async def order():
            await Promise(lambda resolve: None)
        def again():
            set_immediate(again)
        order()
        {spin}
    """
    [finding] = Session(script(source), limits=Limits(steps=20_000)).run().findings
    assert "order is still waiting at script.py:4" in finding.evidence


@BOTH_WAYS
@pytest.mark.parametrize("name", PATIENT)
def test_a_wait_for_work_under_way_may_be_long(script, name, recorded):
    assert _findings(script, PATIENT[name], recorded) == []
