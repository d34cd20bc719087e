"""The golden traces in traces/. `pytest tests/test_golden.py --snapshot-update` rewrites them."""

import subprocess
import sys
from pathlib import Path

import pytest

import tracer
from tracer.runner.program import example_names

GOLDEN = Path(__file__).parent.parent / "traces" / "tests" / "test_golden"


@pytest.mark.parametrize("name", example_names())
def test_example(name, trace_snapshot):
    assert tracer.record(name) == trace_snapshot


def test_pool_with_limit_1(trace_snapshot):
    assert tracer.record("pool_example", params={"limit": 1}) == trace_snapshot


def test_deferred_queue_with_fail_2(trace_snapshot):
    assert tracer.record("deferred_queue", params={"fail": 2}) == trace_snapshot


@pytest.mark.parametrize("command", ["step", "table"])
def test_a_golden_trace_opens_as_the_run_itself_does(command):
    def printed(*source):
        words = [sys.executable, "-m", "tracer", command, *source]
        return subprocess.run(words, capture_output=True, check=True, encoding="utf-8").stdout

    table = printed(GOLDEN / "test_pool_with_limit_1.trace.jsonl")
    assert "a,b,c,d" in table
    assert table == printed("pool_example", "--limit", "1")
