"""Cuts short a run of a search that goes on far longer than the run as written."""

from time import monotonic

from tracer.exploration.timer_log import TimerLogger
from tracer.findings.detector import Detector, Results
from tracer.findings.limit import limit_finding
from tracer.findings.run import RunView
from tracer.loop.scheduler import SECOND


class OverlongRun(Detector):
    """Reports a `limit` at the logger's cutoff. A sealed run is cut by turns, to repeat."""

    def __init__(self, run: RunView, logger: TimerLogger) -> None:
        self._run, self._logger = run, logger
        self._began = monotonic()

    def check(self) -> Results:
        logger, scheduler = self._logger, self._run.scheduler
        if scheduler.turns > logger.cutoff.turns and not scheduler.outside.reached:
            return self._cut(f"{scheduler.turns:,} turns of the loop, far more than as written")
        if (seconds := monotonic() - self._began) <= logger.cutoff.seconds:
            return ()
        if logger.is_first:
            return self._cut(f"{seconds:.0f} s. With --runs, a search waits for its first run")
        added = sum(delay.took - delay.written for delay in logger.log.delays) / SECOND
        if scheduler.outside.active and seconds > logger.cutoff.seconds + added:
            return self._cut(f"{seconds:.0f} s, far longer than as written")
        return ()

    idle = check

    def halted(self) -> None:
        self._logger.log.was_cut = True

    def _cut(self, length: str) -> Results:
        return [limit_finding(self._run, f"the run had not ended after {length}")]
