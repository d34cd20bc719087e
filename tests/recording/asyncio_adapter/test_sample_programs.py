"""The programs in tests/programs, which a model wrote and labelled, and the asyncio examples."""

import re
from pathlib import Path

import pytest

import tracer
from tests.findings.samples import BOTH_WAYS, stderr_of
from tracer.recording.limits import Limits
from tracer.runner.session import Session

PROGRAMS = Path(__file__).parents[2] / "programs"
ORDINARY = sorted((PROGRAMS / "ordinary").glob("*.py"))
FAULTS = sorted((PROGRAMS / "faults").glob("*.py"))


@BOTH_WAYS
@pytest.mark.parametrize("path", ORDINARY, ids=lambda path: path.stem)
def test_an_ordinary_program_prints_what_stock_asyncio_does(path, recorded):
    trace = Session(path, record=recorded).run()
    assert trace.output == path.with_suffix(".out").read_text()
    assert (trace.findings, stderr_of(trace)) == ([], "")
    assert trace.state_at(-1).tasks == []


@BOTH_WAYS
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_a_fault_gets_its_finding_at_a_fair_line(path, recorded):
    kinds, lines = re.match(r"# expect: (\S+) line (\S+)", path.read_text()).groups()
    trace = Session(path, record=recorded, limits=Limits(steps=20_000)).run()
    [finding] = trace.findings
    assert finding.kind in kinds.split("|")
    assert str(finding.line) in lines.split(",")
    assert str(path.parent) not in str(finding)
    assert stderr_of(trace) == ""


def test_the_starved_task_is_found_wherever_the_limit_falls():
    for steps in range(3_000, 3_120, 3):
        [finding] = tracer.record(
            PROGRAMS / "faults/model_permit.py", limits=Limits(steps=steps)
        ).findings
        assert finding.line in (10, 11)
        assert "main had been waiting here for" in finding.message


@pytest.mark.parametrize("name", ["completed_search", "group_deploy", "cancel_styles"])
def test_thirty_runs_give_one_trace(name):
    first, *others = (tracer.record(PROGRAMS / f"ordinary/{name}.py") for _ in range(30))
    assert all((each.header, each.events) == (first.header, first.events) for each in others)


def test_the_pool_counts_turns_as_stock_asyncio_does(plain_output):
    source = (Path(tracer.__file__).parent / "examples/asyncio_pool.py").read_text()
    for ticks in ("10, 1, 2, 1", "5, 1, 2, 1"):
        expected = plain_output(source.replace("10, 1, 2, 1", ticks))
        assert tracer.record("asyncio_pool", {"ticks": ticks}).output == expected


def test_the_deadlock_goes_with_ordered_locks():
    assert [f.kind for f in tracer.record("asyncio_deadlock").findings] == ["deadlock"]
    ordered = tracer.record("asyncio_deadlock", {"ordered": True})
    assert ordered.findings == []
    assert ordered.output.endswith("{'ann': 80, 'bob': 120}\n")


def test_the_race_shows_only_when_approval_is_slow_and_unlocked():
    assert tracer.record("asyncio_race").findings == []
    [finding] = tracer.record("asyncio_race", {"approval": 0.5}).findings
    assert finding.message == "AssertionError: the account is overdrawn"
    assert tracer.record("asyncio_race", {"approval": 0.5, "locked": True}).findings == []
