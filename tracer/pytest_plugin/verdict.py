"""Turns a test's runs into its outcome, its trace file, and the advice under its failure."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from tracer.pytest_plugin.attempt import Attempt, finding_lines
from tracer.pytest_plugin.summary import TestSummary, add_advice, add_summary
from tracer.pytest_plugin.trace_files import command, failure_path, passing_path
from tracer.trace.display import safe
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.masking import masked
from tracer.trace.model import Trace

_WITHOUT_LINES = "so its trace has the tasks but no lines. --tracer-save=DIR records a first run"


def has_failed(attempt: Attempt) -> bool:
    """Whether pytest has reported a failure, or the marker is about to."""
    return attempt.has_failed or _fails_by_finding(attempt)


def conclude(
    attempt: Attempt, repeat: Attempt, failing_phase: str = "call", notes: Sequence[str] = ()
) -> None:
    """Amend the reports of `attempt`. `repeat` is the run that recorded it, or else itself.

    A search's `notes` go under the failure, or else into the summary of the suite.
    """
    item = attempt.test.item
    if attempt.refusal:
        fail(attempt, failing_phase, str(attempt.refusal))
    elif attempt.session:
        if attempt.stopped_in:
            _fold_cleanup_errors(attempt)
        if has_failed(attempt) and not attempt.untraced:
            _report_failure(attempt, repeat, failing_phase, notes)
            notes = ()
        elif (path := passing_path(item)) and attempt.has_passed and not attempt.untraced:
            notes = [*notes, *_save(attempt, path)]
        add_summary(attempt.reports["teardown"], _summary(attempt, notes))


def fail(attempt: Attempt, phase: str, message: str) -> None:
    """Replace a phase's outcome. The report is made by pytest, which knows of `xfail`."""

    def raise_failure() -> None:
        raise pytest.fail.Exception(message, pytrace=False) from None

    item, report = attempt.test.item, attempt.reports.get(phase) or attempt.reports["setup"]
    call = pytest.CallInfo.from_call(raise_failure, report.when)
    with attempt.amending():
        failure = item.ihook.pytest_runtest_makereport(item=item, call=call)
    kept = "duration", "start", "stop", "sections", "user_properties"
    vars(report).update({name: value for name, value in vars(failure).items() if name not in kept})


def step_advice(item: pytest.Item, run: str = "the run") -> list[str]:
    return [f"To step through {run}:", command(item, "step", failure_path(item))]


def _report_failure(
    attempt: Attempt, repeat: Attempt, failing_phase: str, search_notes: Sequence[str]
) -> None:
    item, allowed = attempt.test.item, attempt.test.options.allow
    shown, notes = _to_show(attempt, repeat)
    problem = _save(shown, path := failure_path(item))
    trace = masked(shown.trace(allowed))
    findings = finding_lines(each for each in trace.findings if each.kind != "error")
    # The findings are the test's failure, unless it has one of its own to show them under.
    if findings and (report := _report_for_findings(attempt, failing_phase)):
        fail(attempt, report.when, "\n".join(findings))
        findings = []
    elif attempt.has_passed and attempt.test.options.explore:
        # A subtest has failed, and those of a search are not reported one by one.
        fail(attempt, failing_phase, "\n".join(finding_lines(trace.findings)))
    advice = [*findings, *map(safe, trace.header.caveats), *notes, *_replay_advice(trace)]
    advice += map(safe, search_notes)
    command_advice = problem or step_advice(item, "the run" if shown is attempt else "a second run")
    advice += command_advice
    if not problem and (passing := passing_path(item)) and passing.exists():
        advice += (
            "To compare it with the last run that passed:",
            command(item, "diff", passing, path),
        )
    for report in attempt.reports.values():
        if report.failed:
            add_advice(report, advice)
            advice = command_advice


def _save(attempt: Attempt, path: Path) -> list[str]:
    """Give what went wrong, if anything. A full disk must not end the suite."""
    try:
        attempt.trace().save(path)
    except (OSError, TracerError) as error:
        return [safe(f"The trace could not be saved: {error}")]
    return []


def _report_for_findings(attempt: Attempt, failing_phase: str) -> pytest.TestReport | None:
    reports = attempt.reports
    if attempt.stopped_in == "teardown" and "call" in reports and reports["call"].passed:
        _forgive(reports["teardown"])
        return reports[failing_phase]
    if attempt.stopped_in:
        return reports[attempt.stopped_in]
    return None if attempt.has_failed else reports[failing_phase]


def _forgive(report: pytest.TestReport) -> None:
    report.outcome, report.longrepr = "passed", None


def _to_show(attempt: Attempt, repeat: Attempt) -> tuple[Attempt, list[str]]:
    """The run whose trace is saved, and what the user must know of it."""
    if attempt.is_recorded:
        return attempt, []
    if repeat is attempt:
        return attempt, [f"The test was not run again to record it, {_WITHOUT_LINES}."]
    allowed = attempt.test.options.allow
    first, second = (
        masked(each.trace(allowed)).findings[:1] if each.session else ()
        for each in (attempt, repeat)
    )
    both_stopped = attempt.stopped_in and attempt.stopped_in == repeat.stopped_in
    if not (has_failed(repeat) and (both_stopped or _places(first) == _places(second))):
        return attempt, [f"The test did not fail like this when run again, {_WITHOUT_LINES}."]
    if first and second and first[0].message != second[0].message and not both_stopped:
        message = safe(second[0].message)
        return repeat, [f"Run again, it failed on the same line, but with: {message}"]
    return repeat, []


def _places(findings: Iterable[Finding]) -> list[tuple[str, str, int]]:
    return [(each.kind, each.file, each.line) for each in findings]


def _replay_advice(trace: Trace) -> list[str]:
    if not (token := trace.header.schedule):
        return []
    from tracer.exploration.story import story

    return [*story(trace), f'To replay it: mark.tracer(schedule="{token}")']


def _fold_cleanup_errors(attempt: Attempt) -> None:
    """A stopped test leaves its fixtures in mid-work. Their errors are shown, but not counted."""
    assert attempt.stopped_in
    stopped, teardown = attempt.reports[attempt.stopped_in], attempt.reports["teardown"]
    if teardown.failed and teardown is not stopped:
        stopped.sections.append(("Error in the teardown that followed", teardown.longreprtext))
        _forgive(teardown)


def _fails_by_finding(attempt: Attempt) -> bool:
    test = attempt.test
    is_judged = test.is_marked and attempt.has_passed and not attempt.untraced
    return is_judged and bool(attempt.findings(test.options.allow))


def _summary(attempt: Attempt, notes: Sequence[str]) -> TestSummary:
    assert attempt.session
    lists_findings = not attempt.test.is_marked and not attempt.has_failed and attempt.findings()
    findings = masked(attempt.trace()).findings if lists_findings and not attempt.untraced else ()
    return {
        "untraced": attempt.untraced,
        "is_live": attempt.session.live is not None,
        "findings": ["\n".join(finding_lines([each])) for each in findings],
        "notes": [*map(safe, notes)],
    }
