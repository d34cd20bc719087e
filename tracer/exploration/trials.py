"""One run of a search, which is unrecorded unless it is long."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, TypeAlias

from tracer.exploration.course import Course, Timekeeper, Timing
from tracer.recording.session import Part, Session
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.model import Trace

_LONG_RUN = 50_000
"""Steps."""

Run: TypeAlias = Callable[[Part, bool], Trace]
"""Runs the program from fresh state with one more part, and records it or not."""


class Trial(NamedTuple):
    course: Course
    output: str
    findings: tuple[Finding, ...]


def _briefly(part: Part, session: Session) -> AbstractContextManager[object]:
    journal = session.journal
    journal.watchers.append(lambda: journal.halt() if len(journal.events) >= _LONG_RUN else None)
    return part(session)


def try_timing(run: Run, timing: Timing) -> Trial:
    keeper = Timekeeper(timing)
    trace = run(partial(_briefly, keeper), False)
    if len(trace) >= _LONG_RUN:
        # It may be endless, and only a recorded run can tell that before the limit.
        keeper = Timekeeper(timing)
        trace = run(keeper, True)
    if outside := trace.header.outside:
        raise TracerError(
            f"{outside.file}:{outside.line}: this program cannot be searched, because it uses"
            f" {outside.what}. That takes real time, which a search can neither choose nor repeat."
            " Put an asyncio.sleep in its place"
        )
    output = trace.output
    if status := trace.header.exit_status:
        output += f"(exit status {status})\n"
    return Trial(keeper.course, output, trace.header.findings)
