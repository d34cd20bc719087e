"""Names each wait of a Python program by its task and line, and reports it to a `TimerLogger`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from tracer.exploration.independence import independent_tasks
from tracer.exploration.timer_log import REPLY, TimerLogger
from tracer.findings.run import RunView
from tracer.loop.jobs import Job
from tracer.loop.scheduler import SECOND
from tracer.recording.places import Place
from tracer.recording.recorder import Recorder
from tracer.trace.events import SCRIPT

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import TaskRecord


class Control:
    """The scheduler's `TimerControl` for one run. It ignores what follows the trace's end."""

    def __init__(self, logger: TimerLogger, run: RunView, recorder: Recorder) -> None:
        self._logger, self._run, self._scheduler = logger, run, run.scheduler
        self._journal, self._js_tasks = recorder.journal, recorder.js_tasks
        self._is_first = self._seeks_independent = logger.is_first
        self._independent: list[TaskRecord] = []
        self._timers: dict[int, tuple[int, int]] = {}
        """In a first run, when each timer is due and how long it is."""
        self._is_pausing = False

    def stretch(self, duration: int) -> int:
        if self._is_pausing or duration <= 0 or self._journal.closed:
            self._is_pausing = False
            return duration
        line, file = _line_and_file(self._run.places.here(2))
        return self._logger.begin_sleep(self._running_task(), line, duration, file)

    def hold(self, reply: object, can_wait: bool) -> int | None:
        # These import asyncio, which a program without it is spared.
        from tracer.exploration.waiters import waiter_of
        from tracer.recording.asyncio_adapter.records import is_housekeeping, record_of

        task = waiter_of(reply)
        if self._journal.closed or is_housekeeping(task):
            return 0
        if task is None or not (record := record_of(task)):
            return None if can_wait else self._logger.begin_io(REPLY, SCRIPT, 0, "")
        self._note_length(self._scheduler.now - record.now)
        place = self._run.places.innermost(task.get_coro()) or record.origin
        return self._logger.begin_io(REPLY, record.number, *_line_and_file(place))

    async def pause(self, name: str) -> None:
        """Wait before or after a call that stands for I/O. As written, this does not yield."""
        task, place = self._running_task(), self._awaiting_place()
        if self._journal.closed:
            return
        if delay := self._logger.begin_io(f"@{name}", task, *_line_and_file(place)):
            self._is_pausing = True
            await sys.modules["asyncio"].sleep(delay / SECOND)

    def mock_awaited(self, name: str) -> None:
        if place := self._awaiting_place():
            self._logger.log.mocks.setdefault(place.text, name)

    def is_turn_late(self, timer: Job) -> bool:
        return not self._journal.closed and self._logger.is_turn_late(id(timer))

    def timer_set(self, job: Job, due: int) -> None:
        if not self._journal.closed:
            self._logger.timer_set(id(job), due)
            if self._is_first:
                self._timer_ended(id(job))  # An earlier timer may have had the same address.
                self._timers[id(job)] = due, due - self._scheduler.present()

    def job_dropped(self, job: Job) -> None:
        if not self._journal.closed:
            self._logger.job_dropped(id(job))
            if self._is_first:
                self._timer_ended(id(job))

    def clock_jumped(self, now: int) -> None:
        if self._seeks_independent:
            self._seeks_independent, self._independent = False, independent_tasks(self._run)
        if not self._journal.closed:
            self._logger.clock_jumped(now)

    def finish(self) -> None:
        log = self._logger.log
        for job in [*self._timers]:
            self._timer_ended(job)
        log.turns = self._scheduler.turns
        log.independent = frozenset(t.number for t in self._independent if t.outcome == "returned")

    def _timer_ended(self, job: int) -> None:
        due, length = self._timers.pop(job, (0, 0))
        if due <= self._scheduler.now:
            self._note_length(length)

    def _note_length(self, length: int) -> None:
        self._logger.log.longest = max(self._logger.log.longest, length)

    def _running_task(self) -> int:
        tasks = self._run.tasks
        return self._js_tasks[-1] or (tasks.current.number if tasks and tasks.current else SCRIPT)

    def _awaiting_place(self) -> Place | None:
        """Find the running line, or for a task that is only the call, the line that made it."""
        current = self._run.tasks and self._run.tasks.current
        return self._run.places.here() or (current.origin if current else None)


def _line_and_file(place: Place | None) -> tuple[int, str]:
    return (place.line, place.source.path) if place else (0, "")
