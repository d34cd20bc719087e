"""One run of a search, and the seam at which a language plugs its programs in."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from tracer.exploration.timer_log import TimerLog, TimerLogger, Timing
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.model import Trace

LONG_RUN = 50_000
"""The steps after which an unrecorded run is suspected of being endless."""

Run: TypeAlias = Callable[[TimerLogger, bool], Trace]
"""Runs the program once, from fresh state, with its waits and timers reported to the logger.

The flag asks for lines and variables. Without it, only the trace's header and output are read.
The header's `schedule` is the token of the logger's delays. For `--jobs`, a `Run` is pickled.
"""


class Trial(NamedTuple):
    """What a search keeps of one run."""

    log: TimerLog
    output: str
    findings: tuple[Finding, ...]
    is_live: bool


def try_timing(run: Run, timing: Timing, *, is_first: bool = False) -> Trial:
    logger = TimerLogger(timing, is_first=is_first)
    trace = run(logger, False)
    if len(trace) >= LONG_RUN:
        # It may be endless, and only a recorded run can tell that before the limit.
        logger = TimerLogger(timing)
        trace = run(logger, True)
    if trace.header.only_launched and not trace.findings:
        raise TracerError(f"there is nothing to search. {trace.header.caveats[-1]}")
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
        logger.log.caveat = f"the runs are live from {live}"
    return Trial(logger.log, output, trace.header.findings, bool(live))
