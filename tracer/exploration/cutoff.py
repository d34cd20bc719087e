"""Cuts short a run of a search that goes on far longer than the run as written."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from tracer.exploration.timer_log import TimerLogger
from tracer.findings.detector import Detector, Results
from tracer.findings.limit import limit_finding
from tracer.findings.run import RunView
from tracer.loop.scheduler import SECOND

if TYPE_CHECKING:
    from tracer.node.session import NodeSession

_STEPS_PER_TURN = 5
"""For Node, whose turns are not counted."""


def _overrun(logger: TimerLogger, turns: int, began: float, *, is_real_time: bool) -> str | None:
    """Say why a run is past its cutoff. A sealed run is cut by its turns, so that it repeats."""
    cutoff, seconds = logger.cutoff, monotonic() - began
    if turns > cutoff.turns and not is_real_time:
        return "the run had not ended after far more turns of the loop than as written"
    if seconds <= cutoff.seconds:
        return None
    if logger.is_first:
        return f"the run had not ended after {seconds:.0f} s. With --runs, a search waits for it"
    added = sum(delay.took - delay.written for delay in logger.log.delays) / SECOND
    if is_real_time and seconds > cutoff.seconds + added:
        return f"the run had not ended after {seconds:.0f} s, far longer than as written"
    return None


class OverlongRun(Detector):
    """Reports a `limit` in a Python program at the logger's cutoff."""

    def __init__(self, run: RunView, logger: TimerLogger) -> None:
        self._run, self._logger = run, logger
        self._began = monotonic()

    def check(self) -> Results:
        scheduler = self._run.scheduler
        is_real_time = bool(scheduler.outside.reached or scheduler.outside.is_live)
        why = _overrun(self._logger, scheduler.turns, self._began, is_real_time=is_real_time)
        return [limit_finding(self._run, why)] if why else ()

    idle = computing = check

    def halted(self) -> None:
        self._logger.log.was_cut = True


@contextmanager
def cutting_node(session: "NodeSession", logger: TimerLogger) -> Iterator[None]:
    """Do the same for a program on Node."""
    journal, began = session.journal, monotonic()

    def check() -> None:
        turns = journal.step // _STEPS_PER_TURN
        if why := _overrun(logger, turns, began, is_real_time=bool(session.live)):
            logger.log.was_cut = True
            session.stop(why)

    journal.watchers.append(check)
    yield
    logger.log.turns = journal.step // _STEPS_PER_TURN
