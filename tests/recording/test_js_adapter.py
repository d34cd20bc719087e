"""How promises, async functions and rejections appear in a trace."""

from textwrap import dedent

import pytest

from tests.js import twin_programs as twins
from tracer.runner.session import Session
from tracer.trace import events as ev
from tracer.trace.values import Ref, TaskRef


@pytest.fixture
def run(script):
    def run(source, **options):
        path = script("from tracer.js import *\n" + dedent(source).lstrip("\n"))
        return Session(path, **options).run()

    return run


def of_kind(trace, kind):
    return [event for event in trace.events if type(event) is kind]


def test_each_wait_says_what_it_is_for(run):
    trace = run("""
        @async_function
        async def child():
            return 1
        @async_function
        async def main():
            await child()
            await tick(3)
            await Promise.resolve()
            await Promise(lambda resolve: set_timeout(resolve, 2))
            await Promise(lambda resolve: set_immediate(resolve))
            await Promise.race([child(), child()])
            await Promise(lambda: None)
        main()
    """)
    *waits, last = [(wait.reason, wait.on) for wait in of_kind(trace, ev.Wait)]
    assert waits == [
        ("task", (TaskRef(2),)),
        ("ticks", (3,)),
        ("turn", ()),
        ("timer", (2_000_000,)),
        ("immediate", ()),
        ("race", (TaskRef(3), TaskRef(4))),
    ]
    assert (last[0], type(last[1][0]), trace.findings[0].kind) == ("promise", Ref, "deadlock")


def test_the_turns_of_a_tick_belong_to_the_task_that_waits(run):
    trace = run("""
        @async_function
        async def main():
            await tick(2)
        main().then(print)
    """)
    jobs = [(job.task, job.label) for job in of_kind(trace, ev.Enqueue)]
    assert jobs == [(1, "tick"), (1, "tick"), (1, ""), (None, "then print")]
    assert list(trace.task_names.values()) == ["script", "main"]


def test_a_promise_in_a_variable_reads_as_its_state(run):
    trace = run("promise = Promise(lambda resolve: set_timeout(resolve, 5, [1]))")
    states = [value.attributes for _, value in trace.history("promise")]
    assert states == [{"state": "pending"}, {"state": "fulfilled", "value": [1]}]


REJECTIONS = {
    "raised in a call": """
        @async_function
        async def inner():
            raise KeyError(1)  # here
        @async_function
        async def outer():
            await inner()
        outer().then(print)
    """,
    "no exception": "x = 1\nPromise.reject(42).then(print).finally_(lambda: None)  # here",
    "thrown value": "def f():\n    raise Rejection(42)  # here\ntick().then(f)",
    "by a timer": "x = 1\nPromise(lambda _, reject: set_timeout(reject, 5, 'late'))  # here",
    "through all": "bad = Promise.reject(1)  # here\nPromise.all([tick(), bad])",
    "through any": "bad = Promise.reject(1)  # here\nPromise.any([bad])",
    "caught too late": "bad = Promise.reject(1)  # here\nset_immediate(bad.catch, lambda: None)",
}


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("source", REJECTIONS.values(), ids=REJECTIONS)
def test_an_unhandled_rejection_is_reported_where_it_began_and_the_run_goes_on(run, source, record):
    trace = run(dedent(source) + "\nset_timeout(print, 50, 'on')", record=record)
    [finding] = trace.findings
    assert (finding.kind, trace.output) == ("lost-exception", "on\n")
    assert "# here" in trace.header.sources[0].text.splitlines()[finding.line - 1]


def test_repeated_rejections_are_counted_and_follow_the_error_that_ended_the_run(run):
    trace = run("for _ in range(3): Promise.reject(1)\nset_timeout(lambda: 1 / 0, 5)")
    assert [finding.kind for finding in trace.findings] == ["error", "lost-exception"]
    assert "this happened 3 times; the first is shown" in trace.findings[1].evidence


def test_a_handler_is_in_time_until_the_microtasks_drain(run):
    trace = run("bad = Promise.reject(1)\ntick(5).then(lambda: next_tick(bad.catch, print))")
    assert (trace.output, trace.findings) == ("1\n", [])


@pytest.mark.parametrize("later", ["set_timeout", "set_immediate", "queue_microtask", "next_tick"])
def test_an_exception_from_a_plain_callback_ends_the_run(run, later):
    trace = run(f"def f():\n    return 1 / 0\n{later}(f)\nset_timeout(print, 5, 'never')")
    assert [(finding.kind, finding.line) for finding in trace.findings] == [("error", 3)]
    assert trace.output == ""


@pytest.mark.parametrize("seed", range(25))
def test_recording_changes_no_turn_of_a_random_program(run, seed):
    program = twins.Writer(seed).program()[0]
    trace = run(
        "from tests.js.twin_programs import Thenable, fail, show\n"
        f"def log(*values):\n    print(':'.join(map(show, values)))\n{program}"
    )
    plain = twins.run_python(program).split()
    logged = [line for line in plain if not line.startswith("unhandled")]
    assert (trace.output.split(), bool(trace.findings)) == (logged, logged != plain)
    assert trace.state_at(-1).queues == {}


def test_a_set_of_promises_has_the_same_order_in_every_run(record):
    trace = record("""
        from tracer.js import Promise
        promises = {Promise.resolve(n) for n in range(20)}
        Promise.all(promises).then(print)
    """)
    assert trace.output == f"{list(range(20))}\n"
