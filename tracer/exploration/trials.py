"""One run of a search, and the seam at which a language plugs its programs in."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple, Protocol, TypeAlias

from tracer.exploration.timer_log import NO_CUTOFF, Cutoff, TimerLog, TimerLogger, Timing
from tracer.gc_freeze import collect_old_garbage
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.model import Trace

Run: TypeAlias = Callable[[TimerLogger, bool], Trace]
"""Runs the program once, from fresh state, with its waits and timers reported to the logger.

The flag asks for lines and variables. Without it, only the trace's header and output are read.
The header's `schedule` is the token of the logger's delays. For `--jobs`, a `Run` is pickled.
"""


class Shortcut(Protocol):
    """A quicker way to run the program."""

    def __call__(self, logger: TimerLogger) -> str | None:
        """Give the output of a run that passes, or None if a `Run` has to decide."""

    def kept_ready(self) -> AbstractContextManager[None]:
        """Set up once for all the runs that are made inside."""


class Trial(NamedTuple):
    """What a search keeps of one run."""

    log: TimerLog
    output: str
    findings: tuple[Finding, ...]
    is_real_time: bool
    """Whether the run was live or waited for a thread, so that it may not repeat."""
    seconds: float
    trace: Trace | None
    """It is kept if the run was recorded, or if it failed and may not do so again."""

    def fails_like(self, other: Trial) -> bool:
        """Whether this run has the other's first fault. A limit is met at no particular line."""
        fault = other.findings[0]
        return any(
            each.kind == fault.kind
            and (fault.kind == "limit" or (each.file, each.line) == (fault.file, fault.line))
            for each in self.findings
        )


@dataclass(frozen=True)
class Runner:
    """Tries timings on one program. `io` names the calls that stand for I/O."""

    run: Run
    io: tuple[str, ...] = ()
    cutoff: Cutoff = NO_CUTOFF
    shortcut: Shortcut | None = None

    def __call__(self, timing: Timing, *, record: bool = False, is_first: bool = False) -> Trial:
        collect_old_garbage()
        began = monotonic()
        if self.shortcut and not record:
            logger = TimerLogger(timing)
            if (printed := self.shortcut(logger)) is not None:
                return Trial(logger.log, printed, (), False, monotonic() - began, None)
        logger = TimerLogger(timing, is_first=is_first, io=self.io, cutoff=self.cutoff)
        trace = self.run(logger, record)
        header, log, output = trace.header, logger.log, trace.output
        if header.only_launched and not header.findings:
            raise TracerError(f"there is nothing to search. {header.caveats[-1]}")
        if header.exit_status:
            output += f"(exit status {header.exit_status})\n"
        if header.live:
            log.caveat = f"the runs are live from {header.live}"
        elif header.outside:
            log.caveat = f"the runs wait in real time for {header.outside}"
        is_real_time = bool(header.live or header.outside)
        is_kept = record or (header.findings and (is_real_time or log.was_cut))
        kept = trace if is_kept else None
        return Trial(log, output, header.findings, is_real_time, monotonic() - began, kept)

    def taking(self, shortcut: Shortcut, written: Trial) -> Runner:
        """Give a runner with this shortcut, if it does as this one did for the run as written."""
        if self.io or written.findings or written.is_real_time:
            return self
        logger = TimerLogger(lambda _, duration: duration)
        is_same = shortcut(logger) == written.output and logger.log.timers == written.log.timers
        return replace(self, shortcut=shortcut) if is_same else self
