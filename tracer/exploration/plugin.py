"""Connects a run of a program to a `TimerLogger`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from tracer.exploration.independence import independent_tasks
from tracer.exploration.schedule import Replay, write_token
from tracer.exploration.timer_log import TimerLogger
from tracer.exploration.trials import LONG_RUN, Run
from tracer.loop.jobs import Job
from tracer.runner.session import Session
from tracer.sessions import AnySession, Plugin
from tracer.trace.errors import TracerError
from tracer.trace.events import SCRIPT
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import TaskRecord


def in_sessions(run: Callable[[Plugin, bool], Trace]) -> Run:
    """Adapt to a search a function that runs a new session with a plugin, recorded or not."""
    return partial(_run_in_session, run)


def _run_in_session(
    run: Callable[[Plugin, bool], Trace], logger: TimerLogger, record: bool
) -> Trace:
    def plugin(session: AnySession) -> AbstractContextManager[None]:
        journal = session.journal
        if not record:
            journal.watchers.append(lambda: journal.halt() if journal.step >= LONG_RUN else None)
        return _timed(logger, session)

    return run(plugin, record)


def following(token: str, *, strict: bool = True) -> Plugin:
    """Make a plugin that gives a run's waits the durations in a schedule token.

    A delay that does not fit the run is an error at its end; unless `strict`, it is left out.
    """
    replay = Replay(token)

    @contextmanager
    def plugin(session: AnySession) -> Iterator[None]:
        logger = TimerLogger(replay)
        with _timed(logger, session):
            yield
        was_stopped = any(finding.kind == "limit" for finding in session.journal.findings)
        if strict and not was_stopped and not isinstance(session.error, TracerError):
            replay.check_fit(logger.log.waits)

    return plugin


@contextmanager
def _timed(logger: TimerLogger, session: AnySession) -> Iterator[None]:
    if isinstance(session, Session):
        with _controlled(logger, session):
            yield
        has_read_clock = bool(session.scheduler.readings)
    else:
        session.timers.chooser = logger
        yield
        has_read_clock = session.has_read_clock
    if has_read_clock and not logger.log.caveat:
        logger.log.caveat = "the program reads the clock"
    session.note_schedule(write_token(logger.log.delays) or None)


@contextmanager
def _controlled(logger: TimerLogger, session: Session) -> Iterator[None]:
    control = _Control(logger, session)
    session.scheduler.control = control
    try:
        yield
    finally:
        session.scheduler.control = None
    log = logger.log
    log.independent = frozenset(
        task.number for task in control.independent if task.outcome == "returned"
    )


class _Control:
    """Tells a logger what the scheduler's timers do, up to the end of the trace."""

    def __init__(self, logger: TimerLogger, session: Session) -> None:
        self.independent: list[TaskRecord] = []
        self._logger, self._run = logger, session.view
        self._journal, self._js_tasks = session.journal, session.recorder.js_tasks
        self._seeks_independent = logger.is_first

    def stretch(self, duration: int) -> int:
        if self._journal.closed or duration <= 0:
            return duration
        place = self._run.places.here(2)
        return self._logger.begin_sleep(self._running_task(), place.line if place else 0, duration)

    def timer_set(self, job: Job, due: int) -> None:
        if not self._journal.closed:
            self._logger.timer_set(id(job), due)

    def job_dropped(self, job: Job) -> None:
        if not self._journal.closed:
            self._logger.job_dropped(id(job))

    def clock_jumped(self, now: int) -> None:
        if self._seeks_independent:
            self._seeks_independent, self.independent = False, independent_tasks(self._run)
        if not self._journal.closed:
            self._logger.clock_jumped(now)

    def _running_task(self) -> int:
        tasks = self._run.tasks
        return self._js_tasks[-1] or (tasks.current.number if tasks and tasks.current else SCRIPT)
