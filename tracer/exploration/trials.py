"""One run of a search, which is unrecorded unless it is long."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, TypeAlias

from tracer.exploration.timer_log import Course, Timekeeper, Timing
from tracer.runner.session import Plugin, Session
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.model import Trace

_LONG_RUN = 50_000
"""Steps."""

Run: TypeAlias = Callable[[Plugin, bool], Trace]
"""Runs the program from fresh state with one more part, and records it or not."""


class Trial(NamedTuple):
    course: Course
    output: str
    findings: tuple[Finding, ...]
    is_live: bool


def _briefly(part: Plugin, session: Session) -> AbstractContextManager[object]:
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
    if unseen := trace.header.unseen:
        raise TracerError(
            f"{unseen.file}:{unseen.line}: this program cannot be searched, because it runs"
            f" {unseen.what}, whose timers tracer can neither see nor choose"
        )
    if outside := trace.header.outside:
        raise TracerError(
            f"{outside.file}:{outside.line}: this program cannot be searched, because it uses"
            f" {outside.what}. That takes real time, which a search can neither choose nor repeat."
            " Put an asyncio.sleep in its place"
        )
    output = trace.output
    if status := trace.header.exit_status:
        output += f"(exit status {status})\n"
    if live := trace.header.live:
        keeper.course.doubt = f"the runs are live from {live}"
    return Trial(keeper.course, output, trace.header.findings, bool(live))
