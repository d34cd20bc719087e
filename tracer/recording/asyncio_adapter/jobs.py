"""Records asyncio's jobs: the steps of tasks, and plain callbacks."""

from __future__ import annotations

from types import BuiltinFunctionType
from typing import Any

from tracer.loop.asyncio_internals import end_of_sleep
from tracer.loop.handles import Handle
from tracer.recording.asyncio_adapter import labels
from tracer.recording.asyncio_adapter.records import Timer, is_housekeeping
from tracer.recording.asyncio_adapter.tasks import Tasks
from tracer.recording.recorder import Description, Recorder


class Jobs:
    """Describes asyncio's handles to the recorder, and runs them."""

    def __init__(self, recorder: Recorder, tasks: Tasks) -> None:
        self._recorder = recorder
        self._tasks = tasks
        self._outside = recorder.scheduler.outside
        self._site_of = recorder.callback_sites.of
        self._step = tasks.step
        self._step_type: type | None = None
        """The class of a task's own callback, which cannot be imported."""
        self._in_housekeeping = False

    def describe(self, job: Any) -> Description:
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
                return None, None, self._keep_house, ()
            return record.number, "", self._step, ()
        if self._step_type is None and kind.__name__ == "TaskStepMethWrapper":
            self._step_type = kind
            return self.describe(job)
        label = labels.label_of(callback, is_timer=False)
        is_hidden = self._in_housekeeping or (label == labels.RUN and is_housekeeping(job._args[0]))
        return None, None if is_hidden else label, self._call, self._site_of(callback)

    def describe_timer(self, job: Any) -> Description:
        tasks, owner = self._tasks, self._tasks.current
        if job._callback is end_of_sleep:
            tasks.timers.pop(id(job), None)
            return None if owner is None else owner.number, labels.SLEEP, _run, ()
        if self._in_housekeeping:
            return None, None, self._call, ()
        label = labels.label_of(job._callback, is_timer=True)
        is_timeout, recorder = label == labels.TIMEOUT, self._recorder
        tasks.timers[id(job)] = Timer(
            owner, recorder.places.here(2), recorder.journal.step, is_timeout
        )
        task = owner.number if owner and is_timeout else None
        return task, label, self._ring, self._site_of(job._callback)

    def _call(self, job: Any) -> None:
        callback, args = job._callback, job._args
        job._run()
        if self._outside.active:
            self._outside.end_tick()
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
