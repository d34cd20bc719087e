from itertools import pairwise
from pathlib import Path

import pytest

import tracer
from tracer.table import DETAILS, Table
from tracer.table.step_text import step_words
from tracer.table.wording import job_words, wait_words
from tracer.trace.display import seconds
from tracer.trace.errors import TracerError

PROGRAMS = Path(__file__).parents[1] / "programs"
SAMPLES = [
    "pool_example",
    "pool_errors",
    "task_queue",
    "yielding_queue",
    "asyncio_deadlock",
    PROGRAMS / "ordinary" / "queue_thumbnails.py",
    PROGRAMS / "ordinary" / "generator_pages.py",
    PROGRAMS / "ordinary" / "group_deploy.py",
    PROGRAMS / "faults" / "shared_rates.py",
]


def story(table):
    return [f"{row.who}: {row.what}" for row in table]


def names(table):
    return [column.name for column in table.columns]


def changes(table, name):
    cells = (table.cells(row)[names(table).index(name)] for row in table)
    return [cell.text for cell in cells if cell.changed]


def assert_covers_every_step_once(table):
    assert (table[0].first, table[-1].last) == (0, len(table.trace) - 1)
    assert all(a.last + 1 == b.first <= b.step <= b.last for a, b in pairwise(table))


@pytest.mark.parametrize("program", SAMPLES, ids=lambda program: Path(program).stem)
def test_rows_account_for_the_whole_run(program):
    trace = tracer.record(program)
    assert all(step_words(trace, step) for step in range(min(len(trace), 800)))
    for detail in DETAILS:
        table = Table(trace, detail)
        assert_covers_every_step_once(table)
        assert all(row.who and row.what for row in table[:400])
        assert all(table.row_at(row.first).position == row.position for row in table)
        assert all(table.row_at(row.last).position == row.position for row in table)
        assert "".join(map(table.output, table)) == trace.output
        assert sum(len(row.findings) for row in table) == len(trace.findings)
        for position in reversed([row.position for row in table if row.folded]):
            table.unfold(table[position])
            assert_covers_every_step_once(table)


def test_the_pool_tells_its_story():
    table = Table(tracer.record("pool_example"))
    assert len(table) <= 30
    assert names(table)[:4] == ["index", "running", "peak", "finished"]
    assert story(table)[2:10] == [
        "worker#1: starts; claims task 0",
        "a: starts; waits 10 turns",
        "worker#2: starts; claims task 1",
        "b: starts; waits 1 turn",
        "pool: waits for worker#1 and worker#2",
        "b: adds 'b' to finished; returns 'B'",
        "worker#2: stores the result at index 1",
        "worker#2: claims task 2",
    ]


@pytest.mark.parametrize("name", ["index", "running", "peak", "next_index"])
def test_the_story_shows_every_value_that_a_watched_variable_takes(name):
    trace = tracer.record("pool_example", {"limit": 3})
    assert changes(Table(trace), name) == [str(value) for _, value in trace.history(name)]


def test_each_worker_sees_its_own_index():
    table = Table(tracer.record("pool_example"))
    last = {row.who: table.cells(row)[0].text for row in table}
    assert (last["worker#1"], last["worker#2"], last["report"]) == ("0", "3", "")


def test_a_tick_table_has_a_row_for_the_script_and_for_each_tick():
    trace = tracer.record("pool_timers")
    assert [row.tick for row in Table(trace, "tick")] == list(range(len(trace.index.ticks) + 1))


def test_a_line_table_follows_calls_and_returns(record):
    trace = record("def double(n):\n    return 2 * n\nx = double(4)")
    assert [(row.line, row.what) for row in Table(trace, "line")][-4:] == [
        (3, "x = double(4)"),
        (1, "calls double(4)"),
        (2, "return 2 * n  ⇒ returns 8"),
        (3, "x = double(4)  ⇒ sets x to 8; ends"),
    ]


def test_an_empty_program_has_one_row(record):
    assert story(Table(record(""))) == ["script: starts"]


TURNS = """
    import asyncio
    done = []
    async def job(name, turns):
        for turn in range(turns):
            await asyncio.sleep(0)
        done.append(name)
    async def main():
        await asyncio.gather(job("a", 10), job("b", 3))
    asyncio.run(main())
"""


def test_repeated_waits_fold_though_another_task_comes_between(record):
    table = Table(record(TURNS))
    assert story(table)[2:] == [
        "a: starts; waits 10 turns",
        "b: starts; waits 3 turns",
        "b: adds 'b' to done; ends",
        "a: adds 'a' to done; ends",
        "main: ends",
        "script: ends",
    ]
    assert [row.position for row in table if row.folded] == [2, 3]


def test_unfolding_a_wait_shows_each_turn_where_it_happened(record):
    table = Table(record(TURNS))
    before = len(table)
    assert table.unfold(table[2]) == len(table) - before + 1
    assert sum(row.who == "a" and "waits 1 turn" in row.what for row in table) == 10


@pytest.mark.parametrize("detail", DETAILS)
@pytest.mark.parametrize("program", ["naive_queue", "microtask_queue", "yielding_queue"])
def test_a_spin_is_one_marked_row(program, detail):
    trace = tracer.record(program)
    row = Table(trace, detail)[-1]
    assert (row.span.start, row.folded, row.findings) == (
        trace.findings[0].step,
        True,
        trace.findings,
    )
    assert row.who == "listen" and "for ever" in row.what


def test_a_long_loop_folds_but_never_its_output(record):
    table = Table(record("for n in range(500):\n    if n == 250:\n        print('half')"))
    assert len(table) < 25
    assert [row.folded for row in table if table.output(row)] == [False]
    for position in reversed([row.position for row in table if row.folded]):
        table.unfold(table[position])
    assert changes(table, "n") == [str(n) for n in range(500)]


def test_both_queues_of_the_task_queue_are_watched():
    assert names(Table(tracer.record("task_queue"))) == ["queue.task_queue", "queue.consumer_queue"]


def test_a_flag_that_is_set_once_is_watched():
    assert "is_processing" in names(Table(tracer.record("deferred_queue", {"fail": 2})))


BANK = """
    import asyncio
    FEE = 1
    class Account:
        def __init__(self):
            self.balance, self.lock = 10, asyncio.Lock()
        async def pay(self, other, out):
            async with self.lock:
                await asyncio.sleep(1)
                self.balance -= FEE
                other.balance += FEE
            out["paid"].append(FEE)
    async def main():
        ann, bob, log = Account(), Account(), {"paid": []}
        await asyncio.gather(ann.pay(bob, log), ann.pay(bob, log))
    asyncio.run(main())
"""


def test_shared_state_is_watched_under_one_name(record):
    table = Table(record(BANK))
    assert set(names(table)) == {"ann.balance", "bob.balance", "ann.lock", "log"}
    assert changes(table, "log") == ["{paid: []}", "{paid: [1]}", "{paid: [1, 1]}"]
    assert changes(table, "ann.lock")[1:3] == ["held by pay#1", "held by pay#1, 1 waiting"]
    assert "pay#2: starts; waits for self.lock" in story(table)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("bob.balance", "12"),
        ("other.balance", "12"),
        ("self.balance", "12"),
        ("Account.balance", "12"),
        ("balance", "12"),
        ("main.log", "{paid: [1, 1]}"),
        ("out", "{paid: [1, 1]}"),
        ("bob", "Account(balance=12, lock=free)"),
        ("FEE", "1"),
    ],
)
def test_ways_to_name_a_watch(record, name, last):
    assert changes(Table(record(BANK), watch=[name]), name)[-1] == last


def test_an_unknown_watch_lists_names_that_all_work(record):
    trace = record(BANK)
    with pytest.raises(TracerError, match=r"did you mean ann\.balance") as error:
        Table(trace, watch=["ann.balanse"])
    listed = str(error.value).partition("there are ")[2].split(", ")
    assert names(Table(trace, watch=listed)) == listed


def test_comments_take_names_and_evaluate_nothing(record):
    trace = record("""
        class Box:
            size = 0
        box, text = Box(), "# trace: no comment"
        box.size = (  # trace: grows to {box.size} {box.size + 1} {nobody} {}
            3
        )
    """)
    assert story(Table(trace))[-1].endswith("grows to 3 {box.size + 1} {nobody} {}")
    assert not any("no comment" in row for row in story(Table(trace)))


def test_a_comment_on_an_await_that_fails_tells_of_no_store():
    rows = story(Table(tracer.record("pool_errors")))
    assert "worker#1: stores the result at index 0" in rows
    assert not any("index 1" in row for row in rows)


def test_a_run_that_reaches_outside_says_where(record):
    trace = record("""
        import asyncio
        async def main():
            await asyncio.to_thread(int)
        asyncio.run(main())
    """)
    assert "may not repeat" in Table(trace).notes[0]
    assert Table(tracer.record("pool_example")).notes == []


def test_waits_and_jobs_in_words(record):
    trace = record(BANK)
    state = trace.state_at(trace.index.clocks[0] - 1)
    waits = {task.name: wait_words(trace, task.wait, state.step) for task in state.tasks}
    assert waits == {
        "script": "runs main",
        "main": "waits for pay#1 and pay#2",
        "pay#1": "sleeps 1s",
        "pay#2": "waits for self.lock",
    }
    assert [job_words(trace, job) for job in state.queues["timers"]] == ["sleep of pay#1 at 1s"]


def test_making_many_objects_is_no_news_but_changing_them_is(record):
    trace = record("""
        class Job:
            def __init__(self):
                self.state = "new"
            def finish(self):
                self.state = "done"
        jobs = [Job() for _ in range(5)]
        list(map(Job.finish, jobs))
    """)
    assert changes(Table(trace), "Job.state") == ["done"] * 5


def test_a_sleep_that_a_schedule_stretches_says_so():
    failure = tracer.explore("asyncio_race").failure
    rows = [row for row in Table(failure) if "instead of" in row.what]
    assert rows
    for row in rows:
        woken = next(later for later in Table(failure)[row.position + 1 :] if later.who == row.who)
        assert f"sleeps {seconds(woken.nanoseconds - row.nanoseconds)} instead of" in row.what


def test_another_column_does_not_spread_out_a_counted_wait(record):
    table = Table(
        record("""
        import asyncio
        label = "x"
        async def main():
            for turn in range(5):
                await asyncio.sleep(0)
        asyncio.run(main())
    """)
    )
    wider = table.watching([*names(table), "label"])
    assert names(wider) == ["turn", "label"]
    assert "starts; waits 5 turns" in [row.what for row in wider]
