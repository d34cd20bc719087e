"""The plugins that put a session under a search, or under a schedule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from tracer.exploration.control import Control
from tracer.exploration.cutoff import OverlongRun, cutting_node
from tracer.exploration.interrupts import taking_ctrl_c
from tracer.exploration.io_calls import IoCalls, mark_calls
from tracer.exploration.schedule import Replay, write_token
from tracer.exploration.timer_log import READS_CLOCK, TimerLogger
from tracer.exploration.trials import Run
from tracer.runner.base_session import BaseSession
from tracer.sessions import AnySession, Plugin
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace


def in_sessions(run: Callable[[Plugin, bool], Trace]) -> Run:
    """Adapt to a search a function that runs a new session with a plugin, recorded or not."""
    return partial(_run_in_session, run)


def _run_in_session(
    run: Callable[[Plugin, bool], Trace], logger: TimerLogger, record: bool
) -> Trace:
    plugin = _Searched(logger)
    try:
        return run(plugin, record)
    finally:
        if plugin.interrupts:
            raise KeyboardInterrupt from None


class _Searched:
    def __init__(self, logger: TimerLogger) -> None:
        self.rewrite = mark_calls if logger.io else None
        self.interrupts: list[int] = []
        self._logger = logger

    @contextmanager
    def __call__(self, session: AnySession) -> Iterator[None]:
        with ExitStack() as stack:
            if isinstance(session, BaseSession):
                session.contacts.refuse_unseen_loops()
                session.detection.add(OverlongRun(session.view, self._logger))
                journal = session.journal
                stop = taking_ctrl_c(lambda: journal.closed or journal.halt())
                self.interrupts = stack.enter_context(stop)
            else:
                stack.enter_context(cutting_node(session, self._logger))
            stack.enter_context(_timed(session, self._logger))
            yield


def following(token: str, *, strict: bool = True) -> Plugin:
    """Make a plugin that gives a run's waits the durations in a schedule token.

    A delay that does not fit the run is an error at its end; unless `strict`, it is left out.
    """
    return _Following(Replay(token), strict)


class _Following:
    def __init__(self, replay: Replay, strict: bool) -> None:
        self.rewrite = mark_calls if replay.io else None
        self._replay, self._strict = replay, strict

    @contextmanager
    def __call__(self, session: AnySession) -> Iterator[None]:
        logger = TimerLogger(self._replay, io=self._replay.io)
        with _timed(session, logger):
            yield
        # A run in real time may fail before it comes to all of its delays.
        is_real_time = session.live or (
            isinstance(session, BaseSession) and session.contacts.outside
        )
        ended_early = any(each.kind == "limit" or is_real_time for each in session.journal.findings)
        if self._strict and not ended_early and not isinstance(session.error, TracerError):
            self._replay.check_fit(logger.log.waits)


@contextmanager
def _timed(session: AnySession, logger: TimerLogger) -> Iterator[None]:
    if isinstance(session, BaseSession):
        with _controlled(session, logger):
            yield
        has_read_clock = bool(session.scheduler.readings)
    else:
        if logger.io:
            raise TracerError("--io is for Python programs. On Node, a search lengthens timers")
        session.timers.chooser = logger
        yield
        has_read_clock = session.has_read_clock
    if has_read_clock and not logger.log.caveat:
        logger.log.caveat = READS_CLOCK
    session.note_schedule(write_token(logger.log.delays) or None)


@contextmanager
def _controlled(session: BaseSession, logger: TimerLogger) -> Iterator[None]:
    scheduler, control = session.scheduler, Control(logger, session.view, session.recorder)
    with ExitStack() as stack:
        if logger.io or logger.is_first:
            calls = IoCalls(logger.io, control.pause, control.mock_awaited, lambda: scheduler.turns)
            stack.enter_context(calls.installed())
        stack.callback(setattr, scheduler, "control", None)
        scheduler.control = control
        yield
    control.finish()
