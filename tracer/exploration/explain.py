"""Turns a run that a search has found into a small recorded one that shows the same."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable
from math import ceil
from time import monotonic

from tracer.exploration import LIVE_SECONDS
from tracer.exploration.result import Exploration
from tracer.exploration.shrink import Shrinker
from tracer.exploration.timings import AS_WRITTEN, Chosen, io_time, longest
from tracer.exploration.trials import Runner, Trial
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.model import Trace

_REPLAYS = 5
_TIMEOUT = re.compile(r"(?:^|^caused by |\braised )(?:\w+\.)*TimeoutError\b")


def explain_failure(
    result: Exploration, run: Runner, slack: float, written: Trial, found: Trial
) -> None:
    """Fill in the result's `failure`, and what there is to say about it."""
    if found is written and found.log.was_cut:
        result.failure = found.trace  # To record it would take as long again.
        return
    if found is not written:
        _check_fresh_state(run, tries=3 if found.is_real_time else 1)

    def fails(trial: Trial) -> bool:
        return trial.fails_like(found)

    best = Shrinker(run, slack, written, found, fails).shrink()
    if best.is_real_time:
        result.failure, result.replays = _replayed(run, Chosen(best.log.durations, slack), fails)
        if result.failure is None:
            result.failure = best.trace
    elif (recorded := run(Chosen(best.log.durations, slack), record=True)).findings:
        result.failure = recorded.trace
    if result.failure is None:
        raise _unrepeatable("failed once, and passed when it was run again with the same timing")
    if best.log.delays and _is_timeout(best.findings[0]):
        result.timeout = _timeout_advice(run, slack, written, best)


def explain_difference(run: Runner, slack: float, written: Trial, found: Trial) -> Trace | None:
    """Record the simplest run that differs as `found` does, unless timing is not the cause."""
    if run(AS_WRITTEN).output != written.output:
        return None
    only_order = _has_same_lines(found, written)

    def differs(trial: Trial) -> bool:
        is_other = trial.output != written.output and not trial.findings
        return is_other and (only_order or not _has_same_lines(trial, written))

    best = Shrinker(run, slack, written, found, differs).shrink()
    recorded = run(Chosen(best.log.durations, slack), record=True)
    return recorded.trace if recorded.log.delays and differs(recorded) else None


def simplicity(trial: Trial, written: Trial) -> tuple[bool, int]:
    """Rank a run with another output: new lines come before a new order, then few delays."""
    return _has_same_lines(trial, written), len(trial.log.delays)


def _has_same_lines(one: Trial, other: Trial) -> bool:
    return sorted(one.output.splitlines()) == sorted(other.output.splitlines())


def _check_fresh_state(run: Runner, tries: int) -> None:
    """Refuse a program that fails from its second run on, as one does that uses up its input."""
    for _ in range(tries):
        if not (findings := run(AS_WRITTEN).findings):
            return
    raise _unrepeatable(f"passed as written at first, and now fails: {findings[0].message}")


def _replayed(
    run: Runner, timing: Chosen, fails: Callable[[Trial], bool]
) -> tuple[Trace | None, tuple[int, int]]:
    """Record a timing a few times. Give a failing trace, and how many of how many runs failed."""
    deadline, trace = monotonic() + LIVE_SECONDS / 2, None
    failed = tried = 0
    while tried < _REPLAYS and (not tried or monotonic() < deadline):
        tried += 1
        if fails(trial := run(timing, record=True)):
            failed, trace = failed + 1, trial.trace
    return trace, (failed, tried)


def _is_timeout(finding: Finding) -> bool:
    """Whether a finding is a `TimeoutError`, or an error that a library raised in its place."""
    is_library = any(line.startswith("while handling TimeoutError") for line in finding.evidence)
    lines = [finding.message, *(line.strip() for line in finding.evidence)]
    return finding.kind in ("error", "lost-exception") and (
        any(map(_TIMEOUT.search, lines)) or (is_library and "Timeout" in finding.message)
    )


def _timeout_advice(run: Runner, slack: float, written: Trial, failure: Trial) -> str:
    """Name the largest whole slack under which the failure's delays are too short for it."""
    io, delays = io_time(written.log), failure.log.delays

    def fails_with(less: int) -> bool:
        durations = {d.id: min(d.took, longest(d.written or io, less)) for d in delays}
        return run(Chosen(durations, less)).fails_like(failure)

    smaller = range(2, ceil(max(delay.took / (delay.written or io) for delay in delays)))
    enough = bisect_left(smaller, True, key=fails_with)
    return (
        f"This is only a timeout, which --slack {slack:g} let a wait reach. If it cannot be that"
        f" slow, search with {f'--slack {smaller[enough - 1]}' if enough else 'a smaller --slack'}."
    )


def _unrepeatable(what: str) -> TracerError:
    return TracerError(
        f"this program cannot be searched, because it {what}. Something besides timing decides"
        " how it runs, such as its input, a file, or state that a library keeps"
    )
