"""The bundled JavaScript examples print under tracer what they do on Node's real clock."""

import json
from pathlib import Path

import pytest

import tracer
from tracer.runner.program import javascript_example_names
from tracer.table import Table

TWINS = Path(__file__).parent.parent / "examples" / "twins"
NODE_RUNS = json.loads((TWINS / "node_outputs.json").read_text())
ENDLESS = {
    "naive_queue": "starvation",
    "microtask_queue": "starvation",
    "yielding_queue": "busy-wait",
}


@pytest.mark.parametrize("run", NODE_RUNS, ids=lambda run: f"{run['example']} {run['params']}")
def test_an_example_prints_and_ends_as_on_node(run):
    trace = tracer.record(f"{run['example']}.js", run["params"])
    kinds, output = [finding.kind for finding in trace.findings], trace.output.splitlines()
    if (run["example"], run["params"]) == ("deferred_queue", {"fail": 2}):
        # Node's outputs were taken with rejections as warnings, which is how `tracer.js` runs.
        assert (kinds, output) == (["lost-exception"], run["output"][:1])
    else:
        assert (kinds, output) == ([] if run["ends"] else [ENDLESS[run["example"]]], run["output"])


def test_every_example_has_been_run_on_node():
    assert {f"{run['example']}.js" for run in NODE_RUNS} == set(javascript_example_names())


def test_the_pool_is_a_snapshot(trace_snapshot):
    assert tracer.record("pool_example.js", {"limit": 1}) == trace_snapshot


def test_the_pools_table_is_short_and_has_its_state():
    table = Table(tracer.record("pool_example.js"))
    assert len(table) < 36
    assert {"index", "running", "peak", "finished", "results"} <= {c.name for c in table.columns}
