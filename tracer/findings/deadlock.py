"""`deadlock`: nothing can run, or some tasks never will while timers keep the loop alive."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracer.findings import reading
from tracer.findings.deadlock_report import Report, beside_timers
from tracer.findings.stuck import stuck_tasks
from tracer.findings.thread_deadlock import ThreadDeadlocks
from tracer.findings.waiting import FOR_TASKS, Waiting
from tracer.loop.scheduler import SECOND
from tracer.recording.asyncio_adapter.records import TaskRecord

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session

_PATIENCE = 200_000
"""Steps for which other tasks may be at work before a deadlock beside them stops the run."""
_STEPS_PER_TASK = 100
"""Between two looks, so that they stay a small share of a run with many tasks."""
_BETWEEN_IDLE_LOOKS = SECOND // 2
_PATIENCE_WITH_OUTSIDE = 2 * SECOND


class Deadlocks:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks
        self.of_threads = ThreadDeadlocks(session, tasks)
        self._next_look = self._next_idle_look = 0

    def stalled(self, _: object) -> None:
        waiting = Waiting(self._session, self._tasks)
        report = Report(waiting, self._tasks, waiting.tasks)
        finding = report.finding("no timer, thread or I/O is left to wake a task")
        self._session.journal.halt(replace(finding, step=self._session.journal.step))

    def idle(self) -> None:
        """A thread or a socket keeps the loop from stalling, whether or not it can be of help."""
        session, scheduler = self._session, self._session.scheduler
        if scheduler.now < self._next_idle_look or session.journal.closed:
            return
        self._next_idle_look = scheduler.now + _BETWEEN_IDLE_LOOKS
        loop, waiting = scheduler.outside.loop, Waiting(session, self._tasks)
        if not loop or waiting.timers:
            return
        if not (scheduler.timers or loop.listens()):
            self.of_threads.loop_idles(waiting)
        stuck, long_ago = stuck_tasks(waiting), scheduler.now - _PATIENCE_WITH_OUTSIDE
        is_old = bool(stuck) and all(task.now < long_ago for task in stuck)
        if is_old and self._only_listens(waiting, stuck):
            report = Report(waiting, self._tasks, stuck)
            session.journal.halt(report.finding("meanwhile the loop only waited for the outside"))

    def _only_listens(self, waiting: Waiting, stuck: list[TaskRecord]) -> bool:
        """What comes from outside may run any of the program's code, so none of it may rescue."""
        others = set(waiting.tasks).difference(stuck)
        return all(
            task.reason in ("io", *FOR_TASKS) or waiting.is_idle(task) for task in others
        ) and not reading.may_rescue(waiting.code)

    def look(self) -> None:
        """Stop early where waiting for the limit could show nothing new."""
        session, step = self._session, self._session.journal.step
        due = self._next_look + _STEPS_PER_TASK * len(self._tasks.live)
        if step < due or session.scheduler.outside.active:
            return
        self._next_look = step + step // 4
        waiting = Waiting(session, self._tasks)
        if (stuck := stuck_tasks(waiting)) and self._is_hopeless(waiting, stuck):
            session.journal.halt(beside_timers(waiting, self._tasks, stuck))

    def _is_hopeless(self, waiting: Waiting, stuck: list[TaskRecord]) -> bool:
        session, main, known = self._session, waiting.main, set(stuck)
        others = [task for task in waiting.tasks if task not in known]
        active = [task for task in others if task.reason not in FOR_TASKS]
        places = [place for task in others for place in waiting.stack(task)]
        places += [timer.place for timer in waiting.timers if timer.place]
        if reading.may_rescue(waiting.code, set(places)):
            return False
        if main in known and not waiting.timers and all(map(waiting.is_idle, active)):
            return True
        long_ago = session.journal.step - _PATIENCE
        sleepers = [task for task in active if task.reason == "timer"]
        return (
            (main is None or main in known or waiting.in_routine(main))
            and min(task.step for task in stuck) < long_ago
            and all(task.step > long_ago for task in sleepers)
            and all(timer.step > long_ago for timer in waiting.timers)
        )
