"""Seeded random programs, against plain Node and its inspector."""

import json
import math
from pathlib import Path

import pytest

from tests.node.generator import programs_about_order, programs_about_state
from tracer.trace import events as ev
from tracer.trace.plain import Instance

INSPECTOR = Path(__file__).parent / "inspect_state.cjs"


@pytest.mark.parametrize("first", [0, 100, 200])
def test_programs_print_what_they_do_on_node_and_the_queues_foretell_it(first, as_on_node):
    trace = as_on_node(programs_about_order(range(first, first + 100)))
    jobs = {step.job: step for step in trace.events if type(step) is ev.Enqueue}
    ran = [jobs[step.job] for step in trace.events if type(step) is ev.Tick]
    for queue in ("microtasks", "next-tick", "immediates", "timers"):
        queued = [job for job in jobs.values() if job.queue == queue]
        assert [job for job in ran if job.queue == queue] == queued != []
    assert_each_line_runs_in_its_own_call(trace)


def assert_each_line_runs_in_its_own_call(trace):
    """A step in the wrong task or frame would be above its function, or after its return."""
    index = trace.index
    for step, event in enumerate(trace.events):
        if type(event) is ev.Line:
            scope = index.spots[step].scope
            assert trace.function_of(scope).line <= event.line
            assert index.returns.get(scope, step) >= step
        elif type(event) is ev.Return:
            assert index.spots[step].scope == event.scope
        elif type(event) in (ev.Wait, ev.End):
            assert index.spots[step].task == event.task


def describe(value):
    match value:
        case float() if not math.isfinite(value):
            return "nan"
        case list():
            return [describe(item) for item in value]
        case set():
            return {"set": sorted(value)}
        case dict():
            return {str(key): describe(item) for key, item in value.items()}
        case Instance():
            return describe({k: v for k, v in value.attributes.items() if k[0] != "#"})
    return value


def test_the_state_is_what_the_inspector_sees(write, run, plain_node):
    source = programs_about_state(range(60))
    seen = [json.loads(line) for line in plain_node(write(source), "-r", INSPECTOR).splitlines()]
    trace = run(source)
    lines = trace.header.sources[0].lines
    probes = [
        (step, event.line)
        for step, event in enumerate(trace.events)
        if type(event) is ev.Line and lines[event.line - 1].startswith("debugger")
    ][::2]
    assert len(probes) == len(seen) > 500
    for (step, line), expected in zip(probes, seen, strict=True):
        state = trace.state_at(step)
        scopes = [scope.variables for scope in state.visible_scopes(state.spot)]
        names = lines[line - 1].removeprefix("debugger; [").removesuffix("];").split(", ")
        values = [next(scope[name] for scope in scopes if name in scope) for name in names]
        assert [line, [describe(state.plain(value)) for value in values]] == expected
