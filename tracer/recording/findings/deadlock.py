"""`deadlock`: nothing can run, or some tasks never will while timers keep the loop alive."""

from __future__ import annotations

import sys
import threading
from functools import wraps
from traceback import walk_stack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracer.loop.clock import package_of
from tracer.loop.patches.patching import Patch
from tracer.recording.asyncio_face.records import TaskRecord
from tracer.recording.findings import reading
from tracer.recording.findings.company import has_signal_handler, has_thread
from tracer.recording.findings.deadlock_report import Report, beside_timers
from tracer.recording.findings.stuck import stuck_tasks
from tracer.recording.findings.waiting import FOR_TASKS, Waiting
from tracer.recording.findings.wording import Words, shown

if TYPE_CHECKING:
    from tracer.recording.asyncio_face.tasks import Tasks
    from tracer.recording.session import Session

_PATIENCE = 200_000
"""Steps for which other tasks may be at work before a deadlock beside them stops the run."""
_STEPS_PER_TASK = 100
"""Between two looks, so that they stay a small share of a run with many tasks."""
_RESCUES = {"release", "cancel"}


class Deadlocks:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks
        self._next_look = 0

    def stalled(self, _: object) -> None:
        waiting = Waiting(self._session, self._tasks)
        report = Report(waiting, self._tasks, waiting.tasks)
        finding = report.finding("no timer, thread or I/O is left to wake a task")
        self._session.journal.halt(replace(finding, step=self._session.journal.step))

    def blocking_waits(self) -> Patch:
        """Threads' events, queues, semaphores and futures all wait on a `Condition`."""
        original, home = threading.Condition.wait, threading.current_thread()

        @wraps(original)
        def wait(condition: threading.Condition, timeout: float | None = None) -> bool:
            if timeout is None and threading.current_thread() is home:
                self._blocked_thread(home)
            return original(condition, timeout)

        return threading.Condition, "wait", wait

    def _blocked_thread(self, home: threading.Thread) -> None:
        session, task = self._session, self._tasks.current
        if session.journal.closed or not task or not _is_users_call(session):
            return
        if has_signal_handler(session) or has_thread([home]):
            return
        waiting, words = Waiting(session, self._tasks), Words(session)
        others = [each for each in waiting.tasks if each is not task]
        message = f"{words.name(task)} blocks the event loop's own thread for ever"
        evidence = [
            *map(shown, waiting.stack(task)[-4:]),
            "this call waits without an await, so no task can run, and there is no other thread",
            *waiting.lines(others, words),
        ]
        step = session.journal.step
        session.journal.halt(
            words.finding("deadlock", waiting.place(task), message, evidence, step)
        )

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
        if reading.may_call(set(places), session.sources, _RESCUES):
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


def _is_users_call(session: Session) -> bool:
    """An installed package may be waiting for a thread that Python does not know of."""
    for frame, _ in walk_stack(sys._getframe(2)):
        if frame.f_code.co_filename in session.files:
            return True
        if package_of(frame) not in ("threading", "queue", "concurrent", "tracer"):
            break
    return False
