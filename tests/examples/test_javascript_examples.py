"""The examples that are written with `tracer.js` show what they are there to show."""

import json
from pathlib import Path

import pytest

import tracer
from tracer.trace import events as ev

NODE_RUNS = json.loads((Path(__file__).parent / "twins" / "node_outputs.json").read_text())
EXPIRED = "Time expired. Resolving!"
FIVE_LINES = [EXPIRED, EXPIRED, EXPIRED, "First timeout run", EXPIRED]
SIX_LINES = [*FIVE_LINES, "Second timeout run"]


def kinds(trace):
    return [finding.kind for finding in trace.findings]


def source_line(trace, finding):
    return trace.header.sources[0].text.splitlines()[finding.line - 1].strip()


def times_of_output(trace):
    steps = [step for step, event in enumerate(trace.events) if type(event) is ev.Output]
    return [trace.state_at(s).clock for s in steps if trace.events[s].text.endswith("\n")]


@pytest.mark.parametrize("run", NODE_RUNS, ids=lambda run: f"{run['example']} {run['params']}")
def test_an_example_prints_and_ends_as_its_twin_does_on_node(run):
    params = {k: tuple(v) if isinstance(v, list) else v for k, v in run["params"].items()}
    trace = tracer.record(run["example"], params)
    assert trace.output.splitlines() == run["output"]
    assert {"starvation", "busy-wait", "limit"}.isdisjoint(kinds(trace)) == run["ends"]


def test_the_pool_names_any_number_of_tasks():
    trace = tracer.record("pool_example", {"limit": 1, "ticks": (0,) * 60})
    assert len(set(trace.history("finished")[-1][1])) == 60


def test_task_queue_gives_ten_results_in_pairs_and_leaves_its_runners_idle():
    trace = tracer.record("task_queue")
    assert times_of_output(trace) == [2, 2, 4, 4, 6, 6, 8, 8, 10, 10]
    assert [task.name for task in trace.state_at(-1).tasks] == ["runner#1", "runner#2"]
    assert trace.findings == []


def test_task_queue_hands_two_tasks_over_and_queues_the_rest():
    trace = tracer.record("task_queue")
    source = trace.header.sources[0].text.splitlines()
    ran = [source[event.line - 1] for event in trace.events if type(event) is ev.Line]
    assert sum("# trace: hands a task" in line for line in ran) == 2
    assert sum("# trace: queues a task" in line for line in ran) == 8


def test_a_failing_task_rejects_only_its_callers_promise():
    trace = tracer.record("task_queue", {"fail": 3})
    assert [line for line in trace.output.splitlines() if "done" not in line] == ["Task: 3 failed"]
    assert (times_of_output(trace)[-1], trace.findings) == (10, [])


@pytest.mark.parametrize("concurrency", [0, -1])
def test_a_concurrency_below_one_is_the_programs_error(concurrency):
    trace = tracer.record("task_queue", {"concurrency": concurrency})
    assert kinds(trace) == ["error"]
    assert source_line(trace, trace.findings[0]).startswith("raise ValueError")


@pytest.mark.parametrize(
    ("example", "cause"),
    [("naive_queue", "this loop spins"), ("microtask_queue", "the microtasks never drain")],
)
def test_a_listener_that_starves_the_loop_is_stopped_at_12_seconds(example, cause):
    trace = tracer.record(example)
    [finding] = trace.findings
    assert trace.output.splitlines() == FIVE_LINES
    assert (finding.kind, source_line(trace, finding)) == ("starvation", "while True:")
    assert cause in finding.message
    assert "the timer due at 15s can never fire" in finding.message
    assert trace.state_at(finding.step).clock == 12
    assert trace.state_at(finding.step - 30).clock < 12  # It points at the start of the spin.
    assert len(trace) < 3000


def test_yielding_queue_lets_the_timer_fire_and_then_counts_its_empty_turns():
    trace = tracer.record("yielding_queue")
    [finding] = trace.findings
    assert (trace.output.splitlines(), finding.kind) == (SIX_LINES, "busy-wait")
    assert times_of_output(trace) == [3, 6, 9, 10, 12, 15]
    since = trace.events[finding.step :]
    turns = sum(type(event) is ev.Enqueue and event.queue == "immediates" for event in since)
    counted = int(finding.message.partition(" empty turns")[0].split()[-1])
    assert turns <= counted <= turns + 2


def test_deferred_queue_ends_cleanly_with_no_empty_turn():
    trace = tracer.record("deferred_queue")
    assert (trace.output.splitlines(), trace.findings) == (SIX_LINES, [])
    assert trace.state_at(-1).tick == 6 + 4  # Six timers, and a wake-up after each task.


def test_a_failure_leaves_the_deferred_queues_flag_set():
    trace = tracer.record("deferred_queue", {"fail": 2})
    variables = trace.state_at(-1).variables
    assert (variables["is_processing"], len(variables["queue"])) == (True, 2)
    assert kinds(trace) == ["lost-exception"]
    assert source_line(trace, trace.findings[0]).startswith("reject(RuntimeError")


@pytest.mark.parametrize(
    ("on_error", "lines"),
    [
        ("reject", ["pool rejected: b failed", "a finished", "c finished", "d finished"]),
        ("stop", ["a finished", "pool rejected: b failed"]),
        ("collect", ["c finished", "d finished", "a finished", "results: A,b failed,C,D"]),
    ],
)
def test_pool_errors_shows_the_fault_and_its_two_remedies(on_error, lines):
    trace = tracer.record("pool_errors", {"on_error": on_error})
    assert (trace.output.splitlines(), trace.findings) == (lines, [])


def test_pool_timers_finishes_in_the_order_of_its_delays_every_time():
    params = {"limit": 4, "delays": (3, 1, 4, 2)}
    first, second = (tracer.record("pool_timers", params) for _ in range(2))
    assert first.history("finished")[-1][1] == ["b", "d", "a", "c"]
    assert first.events == second.events
