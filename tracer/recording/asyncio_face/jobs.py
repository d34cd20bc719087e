"""Records asyncio's jobs: the steps of tasks, and plain callbacks."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

from tracer.loop.handles import Handle, TimerHandle
from tracer.loop.scheduler import QueueName
from tracer.recording.asyncio_face import labels
from tracer.recording.asyncio_face.records import TaskRecord, Timer, is_housekeeping
from tracer.recording.asyncio_face.tasks import Tasks
from tracer.trace.events import Enqueue, Tick

if TYPE_CHECKING:
    from tracer.recording.session import Session

_END_OF_A_SLEEP = vars(asyncio.futures)["_set_result_unless_cancelled"]
_STEP = "TaskStepMethWrapper"
"""The class of a task's own callback, which cannot be imported."""


class Jobs:
    """The `Face` for asyncio's handles."""

    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks
        self._in_housekeeping = False

    def describe(self, job: Any) -> tuple[int | None, str] | None:
        callback, tasks = job._callback, self._tasks
        owner = tasks.current
        if callback is _END_OF_A_SLEEP and isinstance(job, TimerHandle):
            tasks.timers.pop(id(job), None)
            return owner and owner.number, labels.SLEEP
        if (task := _task_of(callback)) is not None:
            record = tasks.record(task)
            return record and (record.number, "")
        is_timer = isinstance(job, TimerHandle)
        label = labels.label_of(callback, is_timer=is_timer)
        if self._in_housekeeping or (label == labels.RUN and is_housekeeping(job._args[0])):
            return None
        if not is_timer:
            return None, label
        is_timeout, session = label == labels.TIMEOUT, self._session
        tasks.timers[id(job)] = Timer(
            owner, session.places.here(), session.journal.step, is_timeout
        )
        return (owner.number if owner and is_timeout else None), label

    def run(self, job: Any) -> None:
        callback, args, tasks = job._callback, job._args, self._tasks
        if callback is _END_OF_A_SLEEP:
            job._run()
        elif (task := _task_of(callback)) is None:
            tasks.ringing = tasks.timers.pop(id(job), None)
            try:
                job._run()
            finally:
                tasks.ringing = None
            if self._session.recording:
                self._session.hooks.calls.after_callback(callback, args)
        elif record := tasks.record(task):
            tasks.step(record, task, job)
        else:
            self._in_housekeeping = True
            try:
                job._run()
            finally:
                self._in_housekeeping = False

    def shortcuts(self) -> dict[str, Callable[..., None]]:
        """The observer's two hottest hooks, with a short way for steps and sleeps.

        They do for those what `JobRecorder` would, and leave to it every other job.
        """
        session, tasks, step = self._session, self._tasks, self._tasks.step
        recorder, journal, heap = session.jobs, session.journal, session.heap
        events, add, deferred = journal.events, journal.add, session.hooks.deferred
        numbers, waiting = recorder.job_numbers, recorder.waiting
        queue_any, run_any = recorder.queued, recorder.run
        step_type: type | None = None

        def queued(job: Any, queue: QueueName, due: int | None) -> None:
            nonlocal step_type
            if type(job) is Handle:
                callback: Any = job._callback
                kind = type(callback)
                if kind is step_type or (
                    kind is BuiltinFunctionType and callback.__name__ == "task_wakeup"
                ):
                    if record := getattr(callback.__self__, "_tracer_record", None):
                        number = record.job = next(numbers)
                        stepping[id(job)] = record
                        return add(Enqueue(number, queue, record.number, "", None))
                elif step_type is None and kind.__name__ == _STEP:
                    step_type = kind
            take(id(job), None)  # Its address may be that of a step which never ran.
            if type(job) is TimerHandle and job._callback is _END_OF_A_SLEEP and tasks.current:
                tasks.timers.pop(id(job), None)
                number = waiting[id(job)] = next(numbers)
                return add(Enqueue(number, queue, tasks.current.number, labels.SLEEP, due))
            return queue_any(job, queue, due)

        def run(job: Any) -> None:
            if record := take(id(job), None):
                if len(events) < journal.next_check and not deferred:
                    heap.epoch += 1
                    add(Tick(record.job))
                    return step(record, job._callback.__self__, job)
                waiting[id(job)] = record.job
            return run_any(job)

        stepping: dict[int, TaskRecord] = {}
        take = stepping.pop
        return {"queued": queued, "run": run}


def _task_of(callback: Any) -> Any:
    """The task that a callback steps or wakes, if it does."""
    kind = type(callback)
    is_wake_up = kind is BuiltinFunctionType and callback.__name__ == "task_wakeup"
    return callback.__self__ if is_wake_up or kind.__name__ == _STEP else None
