"""A wait beside endless loops is named at the limit. One that work will end is left alone."""

import pytest

from tests.recording.findings.samples import BOTH_WAYS, samples, whole
from tracer.recording.limits import Limits
from tracer.recording.session import Session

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


def _findings(script, source, recorded):
    limits = Limits(steps=90_000)
    return Session(script(whole(source)), record=recorded, limits=limits).run().findings


@BOTH_WAYS
def test_a_starved_task_stops_the_run(script, recorded):
    [finding] = _findings(script, _STARVED, recorded)
    assert (finding.kind, finding.line) == ("limit", 17)
    assert "(--max-steps); main had been waiting here for" in finding.message


@BOTH_WAYS
@pytest.mark.parametrize("name", PATIENT)
def test_a_wait_for_work_under_way_may_be_long(script, name, recorded):
    assert _findings(script, PATIENT[name], recorded) == []
