"""Records asyncio's jobs: the steps of tasks, and plain callbacks."""

from __future__ import annotations

from types import BuiltinFunctionType
from typing import Any

from tracer.loop.asyncio_internals import end_of_sleep
from tracer.loop.handles import Handle
from tracer.loop.jobs import QueueName
from tracer.recording.asyncio_adapter import labels
from tracer.recording.asyncio_adapter.records import Timer, is_housekeeping
from tracer.recording.asyncio_adapter.tasks import Tasks
from tracer.recording.callback_sites import Site
from tracer.recording.jobs import JobRecorder, Runner
from tracer.recording.recorder import Recorder
from tracer.trace.events import Enqueue, Tick


class Jobs:
    """Describes asyncio's handles to the recorder, and runs them."""

    def __init__(self, recorder: Recorder, jobs: JobRecorder, tasks: Tasks) -> None:
        self._recorder, self._jobs, self._tasks = recorder, jobs, tasks
        self._add, self._waiting, self._numbers = recorder.journal.add, jobs.waiting, jobs.numbers
        self._outside = recorder.scheduler.outside
        self._step = tasks.step
        self._step_type: type | None = None
        """The class of a task's own callback, which cannot be imported."""
        self._in_housekeeping = False

    def called_soon(self, job: Any, queue: QueueName = "ready", due: int | None = None) -> None:
        callback = job._callback
        kind = type(callback)
        if kind is self._step_type or (
            kind is BuiltinFunctionType and callback.__name__ == "task_wakeup"
        ):
            try:
                record = callback.__self__._tracer_note
            except AttributeError:
                record = self._tasks.adopt(callback.__self__)
            if record is None:
                self._jobs.hide(job, self._keep_house)
            else:  # Most jobs are these, so they are spared the call of `enqueue`.
                number = next(self._numbers)
                self._waiting[job] = Tick(number), self._step
                self._add(Enqueue(number, queue, record.number, "", None, ()))
        elif self._step_type is None and kind.__name__ == "TaskStepMethWrapper":
            self._step_type = kind
            self.called_soon(job)
        else:
            label, site, run = self._describe(callback, is_timer=False)
            if self._in_housekeeping or (label == labels.RUN and is_housekeeping(job._args[0])):
                self._jobs.hide(job, run)
            else:
                self._jobs.enqueue(job, queue, due, None, label, site, run)

    def timer_set(self, job: Any, queue: QueueName, due: int | None) -> None:
        tasks, owner = self._tasks, self._tasks.current
        task = None if owner is None else owner.number
        if job._callback is end_of_sleep:
            tasks.timers.pop(id(job), None)
            self._jobs.enqueue(job, queue, due, task, labels.SLEEP, (), _run)
        elif self._in_housekeeping:
            self._jobs.hide(job, self._call)
        else:
            label, site, _ = self._describe(job._callback, is_timer=True)
            is_timeout, recorder = label == labels.TIMEOUT, self._recorder
            place = recorder.places.here(2)
            tasks.timers[id(job)] = Timer(owner, place, recorder.journal.step, is_timeout)
            task = task if is_timeout else None
            self._jobs.enqueue(job, queue, due, task, label, site, self._ring)

    def _describe(self, callback: Any, *, is_timer: bool) -> tuple[str, Site, Runner]:
        if label := labels.of_bookkeeping(callback):
            return labels.TIMEOUT if is_timer else label, (), self._keep_books
        return labels.of_callback(callback), self._recorder.callback_sites.of(callback), self._call

    def _keep_books(self, job: Any) -> None:
        job._run()
        if self._outside.active:
            self._outside.end_tick()

    def _call(self, job: Any) -> None:
        callback, args = job._callback, job._args
        self._keep_books(job)
        if self._recorder.records_state:
            self._recorder.hooks.calls.after_callback(callback, args)

    def _ring(self, job: Any) -> None:
        timer = self._tasks.ringing = self._tasks.timers.pop(id(job), None)
        try:
            if timer and timer.owner and not timer.owner.outcome:
                self._tasks.notify("timer_fires", timer.owner)
            self._call(job)
        finally:
            self._tasks.ringing = None

    def _keep_house(self, job: Handle) -> None:
        self._in_housekeeping = True
        try:
            job._run()
        finally:
            self._in_housekeeping = False


def _run(job: Handle) -> None:
    job._run()
