"""A row is one moment: its words, line, time, tasks and queues agree with the steps."""

import random
import re
from pathlib import Path
from textwrap import indent

import pytest

import tracer
from tests.js.twin_programs import Writer
from tracer.navigation.causes import cause_of
from tracer.navigation.cursor import Cursor
from tracer.runner.program import example_names
from tracer.table import DETAILS, Table
from tracer.table.cells import Cells
from tracer.table.queues import QUEUE_NAMES
from tracer.trace import events as ev
from tracer.trace.settlement import settlement_of
from tracer.trace.values import TaskRef

PROGRAMS = Path(__file__).parents[1] / "programs"
SAMPLES = [
    *example_names(),
    *sorted((PROGRAMS / "rows").glob("*.py")),
    *(PROGRAMS / "ordinary" / f"{name}.py" for name in ("cancel_styles", "group_deploy")),
]
MOST_ROWS = 150
JS_PRELUDE = """\
from tracer.js import *
from tracer.js.callbacks import call as js_call
log = print
def fail():
    raise ValueError("failed")
class Thenable:
    def __init__(self, then):
        self.then = then
"""
ASYNCIO_STATEMENTS = [
    "await asyncio.sleep({n})",
    "count += 1",
    "print({n})",
    "async with lock:\n    await asyncio.sleep({n})",
    "async with permits:\n    await asyncio.sleep({n})",
    "queue.put_nowait({n})",
    "await asyncio.wait_for(queue.get(), {n})",
    "tasks[{n}].cancel()",
    "await asyncio.wait(tasks[{n}:], timeout=2, return_when=asyncio.FIRST_COMPLETED)",
    "await asyncio.gather(asyncio.sleep({n}), asyncio.sleep(1))",
    "asyncio.get_running_loop().call_later({n}, lambda: print('later'))",
    "asyncio.get_running_loop().call_later(9, print).cancel()",
    "try:\n    await asyncio.sleep({n})\nexcept asyncio.CancelledError as stop:\n    count -= 1",
    "for turn in range({n}):\n    await asyncio.sleep(0)",
]


def random_asyncio_program(seed):
    chance = random.Random(seed)
    parts = ["import asyncio\ncount, tasks = 0, []"]
    parts.append("lock, permits, queue = asyncio.Lock(), asyncio.Semaphore(2), asyncio.Queue()")
    for name in "abcd":
        body = [s.format(n=chance.randrange(3)) for s in chance.choices(ASYNCIO_STATEMENTS, k=5)]
        parts.append(f"async def {name}():\n" + indent("\n".join(["global count", *body]), "    "))
    parts.append(
        "async def main():\n    tasks.extend(map(asyncio.create_task, [a(), b(), c(), d()]))"
    )
    parts.append("    await asyncio.gather(*tasks, return_exceptions=True)\nasyncio.run(main())")
    return "\n".join(parts)


def replayed(events):
    """The clock, the queued jobs and the tasks that have not ended, the slow and plain way."""
    now, jobs, live = 0, {}, {}
    for event in events:
        match event:
            case ev.Clock():
                now = event.now
            case ev.Enqueue():
                jobs[event.job] = event
            case ev.Tick() | ev.Drop():
                jobs.pop(event.job, None)
            case ev.Spawn():
                live[event.task] = None
            case ev.End():
                del live[event.task]
    return now, list(jobs.values()), list(live)


def check_against_the_steps(row, trace):
    moment = row.moment
    now, jobs, live = replayed(trace.events[: row.last + 1])
    assert row.nanoseconds == moment.state.nanoseconds == now
    sizes = {queue.name: queue.size for queue in moment.queues() if queue.size}
    assert sizes == {q: n for q in QUEUE_NAMES if (n := sum(job.queue == q for job in jobs))}
    tasks = moment.tasks()
    assert {task.id for task in tasks} <= set(live) and len(live) - len(tasks) <= 1
    woken = {job.task for job in jobs if not job.label}
    for task in tasks:
        if task.status != "running":
            assert (task.status == "ready") == (task.id in woken), task
        wait = moment.state.task(task.id).wait
        if task.status == "waiting" and wait.reason in ("task", "all", "gather", "group"):
            ended = [each.id for each in wait.on if type(each) is TaskRef and each.id not in live]
            # What it waits for may have ended, but then the result is on its way, or adopted.
            returned = (trace.events[trace.index.lives[each].steps[-1]].value for each in ended)
            adopts = any(not isinstance(value, int | str | None) for value in returned)
            assert len(ended) < len(wait.on) or not wait.on or adopts or jobs, task
    running = [task for task in tasks if task.status == "running"]
    assert [task.words == "running" for task in running].count(True) == bool(running)
    assert {frame.task for frame in moment.call_stack} <= {None, *(task.id for task in running)}
    for queue in moment.queues():
        alike = [job for job in queue.jobs if queue.jobs.count(job) > 1]
        assert queue.name != "microtasks" or all(" of " in job for job in alike), queue


def check_the_words(table, row):
    trace, words = table.trace, row.what
    assert not re.search("<lambda>|deletes stop", row.who + words)
    if row.span.fold not in ("", "waits") or table.detail not in ("story", "plumbing"):
        return
    assert row.line or not any(spot.line for spot in trace.index.spots[row.span.start : row.last])
    assert trace.state_at(row.span.start).nanoseconds == row.nanoseconds
    if table.output(row) and "trace:" not in trace.header.sources[0].text and not row.findings:
        code = trace.header.sources[row.moment.spot.file].lines[row.line - 1]
        assert re.search(r"print|log", code), (words, code)
    if row.task in (None, ev.SCRIPT):
        return
    task, last = row.moment.task(row.task), words.rpartition("; ")[2]
    if re.match("ends|returns|raises|is cancelled", last):
        assert task.status in ("returned", "raised", "cancelled")
    elif last.startswith(("sleeps", "waits")) and row.span.times == 1:
        is_general = last in ("waits for it", "waits for them")
        assert task.words in (last, "waits its turn", "ready") or is_general
        assert task.status in ("waiting", "ready")


def check_what_is_reused(table):
    """A cell or a task's view that is kept from an earlier row equals one made afresh."""
    table, kept = table.watching(table.watchable()[:12]), {}
    for row in table[:MOST_ROWS]:
        afresh = [Cells(table._variables, column, 20).after(row) for column in table.columns]
        assert table.cells(row, 20) == afresh
        for view in row.moment.tasks():
            earlier, until = kept.get(view.id, (None, 0))
            if row.last < until:
                assert view == earlier
            else:
                kept[view.id] = view, row.moment.reads_alike_until(view)


def check(trace):
    check_what_is_reused(Table(trace))
    check_what_is_reused(Table(trace, "line"))
    for detail in DETAILS:
        cursor = Cursor(trace, detail)
        table = cursor.table
        assert (table[0].first, table[-1].last) == (0, len(trace) - 1)
        for row in table[:MOST_ROWS]:
            check_the_words(table, row)
            if row.span.fold not in ("spin", "loop"):
                check_against_the_steps(row, trace)
            cursor.go_to_row(row)
            assert cursor.moment.step == row.moment.step
            assert cursor.moment.spot == row.moment.spot or row.findings or not row.line


@pytest.mark.parametrize("program", SAMPLES, ids=lambda program: Path(program).stem)
def test_every_row_of_a_sample_is_one_moment(program):
    check(tracer.record(program))


@pytest.mark.parametrize("seed", range(25))
def test_every_row_of_a_random_javascript_program_is_one_moment(record, seed):
    check(record(JS_PRELUDE + Writer(seed).program()[0]))


@pytest.mark.parametrize("seed", range(25))
def test_every_row_of_a_random_asyncio_program_is_one_moment(record, seed):
    check(record(random_asyncio_program(seed)))


@pytest.fixture(scope="module")
def pool():
    return Table(tracer.record("pool_example"))


def tasks_at(table, who, words):
    row = next(row for row in table if row.who == who and words in row.what)
    return row, {task.name: task.words for task in row.moment.tasks()}


def test_a_task_that_returns_leaves_its_waiter_queued(pool):
    row, tasks = tasks_at(pool, "b", "returns")
    assert tasks["worker#2"] == "ready"
    assert row.moment.queues()[0].jobs == ["tick of a", "worker#2"]


def test_an_async_function_is_never_ready_before_it_starts(pool):
    assert [task.name for task in pool[0].moment.tasks()] == ["script"]


def test_nested_calls_are_one_call_stack(pool):
    row, tasks = tasks_at(pool, "worker#1", "claims")
    assert tasks == {"script": "calls pool", "pool": "calls worker#1", "worker#1": "running"}
    functions = [frame.function.rpartition(".")[2] for frame in row.moment.call_stack]
    assert [name for name in functions if name != "<listcomp>"] == ["<module>", "pool", "worker"]


def test_turns_count_down(pool):
    ticks = pool.with_detail("tick")
    words = [task.words for row in ticks for task in row.moment.tasks() if task.name == "a"]
    expected = [*(f"waits {n} turns" for n in range(10, 1, -1)), "waits 1 turn", "ready"]
    assert list(dict.fromkeys(words)) == expected


def test_a_long_wait_names_only_what_is_left(record):
    table = Table(
        record("""
        import asyncio
        async def job(n):
            await asyncio.sleep(100 - n)
            print(n)
        async def main():
            await asyncio.gather(*map(job, range(60)))
        asyncio.run(main())
    """)
    )
    waits = [row.moment.task(1).words for row in table if table.output(row)]
    assert waits[0] == "waits for job#59, job#58 and 57 more"
    assert waits[-2:] == ["waits for job#1", "waits for the result of job#1, job#2 and 58 more"]


ADOPTING = """
    from tracer.js import *
    @async_function
    async def outer():
        return {}
    @async_function
    async def inner():
        await tick(3)
    @async_function
    async def main():
        await outer()
        print("on")
    main()
"""


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("Promise.resolve(1)", "outer returned a promise"),
        ("inner()", "inner returned"),
        ("Promise(lambda resolve: set_timeout(resolve, 5))", "a timer came due at 0.005s"),
        ("tick(4)", "the turns that outer began at line 4 ran out"),
    ],
)
def test_the_cause_of_a_wake_up_after_an_adoption(record, returned, cause):
    trace = record(ADOPTING.format(returned))
    reason = cause_of(trace, trace.index.outputs[0]).reason
    assert reason == f"main woke because {cause}, and adopting a promise took further turns."


@pytest.mark.parametrize("returned", ["1", "Promise.resolve(1)", "inner()"])
def test_a_call_s_promise_settles_in_the_tick_that_wakes_its_waiter(record, returned):
    trace = record(ADOPTING.format(returned))
    wake_up = next(
        step
        for step, event in enumerate(trace.events)
        if type(event) is ev.Enqueue and event.task == 1
    )
    settled = settlement_of(trace.index, TaskRef(2)).step
    assert settled < wake_up and trace.state_at(settled).tick == trace.state_at(wake_up).tick


def test_a_folded_loop_of_turns_counts_down(record):
    trace = record("""
        import asyncio
        async def idle():
            for _ in range(4):
                await asyncio.sleep(0)
        async def talk():
            for word in "abcd":
                print(word)
                await asyncio.sleep(0)
        async def main():
            await asyncio.gather(idle(), talk())
        asyncio.run(main())
    """)
    rows = [row for row in Table(trace) if "prints" in row.what]
    left = ["waits 4 turns", "waits 3 turns", "waits 2 turns", "waits its turn"]
    assert [row.moment.task(2).words for row in rows] == left
    assert {row.moment.task(3).words for row in rows} == {"waits its turn"}
