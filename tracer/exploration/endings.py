"""Finds the step at which a story ends: a fault, or a line of output that is not the usual one."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

from tracer.exploration.accesses import Accesses
from tracer.table.wording import code_at
from tracer.trace import events as ev
from tracer.trace.display import clip, safe
from tracer.trace.model import Trace


class Ending(NamedTuple):
    """The last line of a story. Unless `has_actor`, its words are about the whole run."""

    step: int
    words: str
    has_actor: bool = True
    is_hang: bool = False


def at_failure(trace: Trace, accesses: Accesses) -> Ending:
    finding = trace.findings[0]
    step = last = min(finding.step, len(trace) - 1)
    if finding.kind in ("error", "lost-exception"):
        # An exception is reported well after it was raised.
        steps = range(last, -1, -1)
        step = next((s for s in steps if accesses.is_at(s, finding.line, finding.file)), last)
        spot = trace.index.spots[step]
        return Ending(step, f"fails at {clip(code_at(trace, spot.file, spot.line), 60)}")
    if finding.kind == "limit":
        # What a heartbeat did for the rest of the run is no part of the cause.
        waiting = (task for task in trace.state_at(last).tasks if task.wait)
        since = (task.since for task in waiting if task.id != ev.SCRIPT)
        step = max((each for each in since if each < last // 2), default=last)
    words = f"{finding.kind}: {clip(safe(finding.message), 80)}"
    return Ending(step, words, has_actor=False, is_hang=finding.kind in ("deadlock", "limit"))


def at_difference(trace: Trace, usual: str) -> Ending:
    """End at the first line of output that is not as in `usual`, or better one that it lacks."""
    lines, usual_lines = trace.output.split("\n"), usual.split("\n")
    pairs = enumerate(zip_longest(lines, usual_lines, fillvalue=""))
    changed = [number for number, (one, other) in pairs if one != other]
    known, kept = set(usual_lines), set(lines)
    new = [number for number in changed if number < len(lines) and lines[number] not in known]
    number = min(new or changed, default=len(lines))
    if number >= len(lines) or not lines[number]:
        gone = next((line for line in usual_lines if line not in kept), None)
        words = "ends otherwise" if gone is None else f"ends without {_quoted(gone)}"
        return Ending(len(trace) - 1, words, has_actor=False)
    instead = (line for line in usual_lines[number:] if line and not (new and line in kept))
    words = f"prints {_quoted(lines[number])}"
    if other := next(instead, None):
        words += f" instead of {_quoted(other)}"
    return Ending(_step_of_line(trace, number), words)


def _step_of_line(trace: Trace, number: int) -> int:
    """Find the step that begins a line of the output, counted from 0."""
    for step, event in enumerate(trace.events):
        if isinstance(event, ev.Output) and not event.stderr:
            if event.text.removesuffix("\n").count("\n") >= number:
                return step
            number -= event.text.count("\n")
    return len(trace) - 1


def _quoted(line: str) -> str:
    return f'"{clip(safe(line), 50)}"'
