"""`deadlock` in `tracer.js`: the loop has emptied while the main line of work still waits."""

from textwrap import dedent

import pytest

from tracer.runner.session import Session

PRELUDE = """\
from tracer.js import *
def sleep(ms): return Promise(lambda done: set_timeout(done, ms))
waiting = []
def signal(): return Promise(waiting.append)
"""
LIMITER = """
def limiter(size):
    active, queue = 0, []

    @async_function
    async def limit(job):
        nonlocal active
        if active >= size:
            await Promise(lambda resolve: queue.append(resolve))
        else:
            active += 1
        try:
            return await job()
        finally:
            if queue:
                queue.pop(0)()
            else:
                active -= 1

    return limit

BOOK = {"lasagne": ["ragu", "pasta"], "pie": ["pastry"]}
limit = limiter(SIZE)

def parts(name):
    children = BOOK.get(name, [])
    @async_function
    async def job():
        await sleep(20)
        return await Promise.all(map(parts, children))

    return limit(job)

@async_function
async def main():
    await Promise.all(map(parts, BOOK))

main()
"""


@pytest.fixture
def findings(tmp_path):
    """A program's findings, which must be the same whether or not it is recorded."""

    def run(source):
        (path := tmp_path / "app.py").write_text(PRELUDE + dedent(source))
        recorded, plain = (Session(path, record=record).run().findings for record in (True, False))
        # A recording also names tasks after their variables.
        ends = [[(f.line, f.evidence[-1]) for f in each] for each in (recorded, plain)]
        assert ends[0] == ends[1]
        return plain

    return run


def test_a_limiter_whose_slots_all_wait_for_their_children(findings):
    [finding] = findings(LIMITER.replace("SIZE", "2"))
    assert str(finding).splitlines() == [
        "app.py:13: deadlock: the event loop has nothing left to run, and main still waits",
        "    main waits at app.py:40 for limit#1 and limit#2",
        "    limit#1 and limit#2 wait at app.py:17 for job#1 and job#2",
        "    job#1 and job#2 wait at app.py:34 for limit#3, limit#4 and limit#5",
        "    limit#3, limit#4 and limit#5 wait at app.py:13 for 3 promises made at app.py:13;"
        " the first's resolve function is in queue[0]",
    ]
    assert findings(LIMITER.replace("SIZE", "3")) == []


@pytest.mark.parametrize(
    ("body", "start", "evidence"),
    [
        ("await signal()", "main()", "its resolve function is in waiting[0]"),
        ("await Promise(lambda resolve: None)", "main()", "none of your code can resolve"),
        ("await signal().then(print).catch(print)", "main().catch(print)", "made at app.py:4"),
        ("await sleep(5); return signal()", "main()", "main waits at app.py:8 for a promise"),
        ("for _ in range(3): await signal()", "main()", "waiting[0]"),
        ("while True: await signal()", "main().then(print)", "waiting[0]"),
        ("await Promise.all([sleep(5), signal()])", "main()", "waiting[0]"),
        ("await Gate().opened", "main()", "none of your code"),
        ("gate = Gate(); await gate.opened", "main()", "is in gate.handlers['open']"),
        ("print([line async for line in lines()])", "main()", "lines#2 waits at app.py:16"),
    ],
)
def test_an_event_that_never_comes(findings, body, start, evidence):
    [finding] = findings(f"""
        @async_function
        async def main():
            {body}
        class Gate:
            def __init__(self):
                handlers = self.handlers = {{}}
                self.opened = Promise(lambda resolve: handlers.update(open=resolve))
        @async_function
        async def lines():
            yield "first"
            yield await signal()
        {start}
        """)
    assert finding.kind == "deadlock"
    assert evidence in str(finding)


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("while True: await signal()", "work(); work().catch(print)"),
        ("while not waiting[5:]: await signal()", "work()"),
        ("while (job := await signal()) is not None: job()", "work()"),
        ("async for job in jobs(): job()", "work()"),
        ("await signal(); work()", "work()"),
        ("await signal()", "Promise.race([work(), sleep(5)]).then(print)"),
        ("await signal()", "Promise.race([work().then(print), sleep(5)])"),
        ("await signal()", "set_timeout(work, 5)"),
        ("await signal()", "work(); set_timeout(lambda: waiting.pop()(), 5)"),
        ("return sleep(5)", "work()"),
    ],
)
def test_idle_runners_and_the_losers_of_races_are_no_fault(findings, body, start):
    source = f"""
        @async_function
        async def work():
            {body}
        async def jobs():
            while True:
                yield await signal()
        {start}
        """
    assert findings(source) == []
