"""Records asyncio's jobs, and the life of each task."""

from __future__ import annotations

import asyncio
import sys
from collections import deque
from traceback import walk_stack
from types import BuiltinFunctionType, CoroutineType
from typing import TYPE_CHECKING, Any

from tracer.loop.scheduler import Job
from tracer.loop.tasks import NativeTask
from tracer.recording.asyncio_face import labels
from tracer.recording.asyncio_face.objects import SharedObjects, SharedSemaphore
from tracer.recording.asyncio_face.records import RECORD, Cancellation, TaskRecord, Timer, record_of
from tracer.recording.asyncio_face.waits import Waits
from tracer.recording.heap.constants import encodable
from tracer.trace.events import SCRIPT, Cancel, End, Outcome, Run, Spawn, Wait

if TYPE_CHECKING:
    from tracer.recording.session import Session

_HOUSEKEEPING = ("shutdown_asyncgens", "shutdown_default_executor")
_SCRIPT_RUNS = Run(SCRIPT)


class Tasks:
    def __init__(self, session: Session) -> None:
        self.live: dict[int, TaskRecord] = {}
        """The tasks that have not ended, by number."""
        self.failed: list[TaskRecord] = []
        self.cancelled: deque[TaskRecord] = deque(maxlen=3)
        """The last few tasks that were cancelled."""
        self.timers: dict[int, Timer] = {}
        """By the `id` of their jobs. Those that are no longer in the scheduler mean nothing."""
        self.current: TaskRecord | None = None
        self.main: TaskRecord | None = None
        """The task that the script last ran a loop for."""
        self.named_by = 0
        """The steps before this one are enough to name every task."""
        self.is_shutting_down = False
        self.script_is_over = False
        self.objects = SharedObjects(session)
        self._session = session
        self._events = session.journal.events
        self._add = session.journal.add
        self._scheduler = session.scheduler
        self._here = session.places.here
        self._begin_wait = Waits(session, self.objects).begin
        self._step_type: type | None = None
        """The class of a task's own callback, which has no name to import."""
        self._stepping: dict[int, TaskRecord] = {}
        """For the `id` of each job that runs a task, that task."""
        self._in_housekeeping = False
        self._timer: Timer | None = None
        session.heap.stand_in(NativeTask, lambda task: (record := record_of(task)) and record.value)

    @property
    def has_failed(self) -> bool:
        """Whether the main task has ended with an exception."""
        return self.main is not None and self.main.outcome in ("raised", "cancelled")

    # Jobs

    def describe(self, job: Any) -> tuple[int | None, str] | None:
        callback = job._callback
        kind = type(callback)
        if kind is not self._step_type:
            if kind is BuiltinFunctionType and callback.__name__ == "task_wakeup":
                pass
            elif kind.__name__ == "TaskStepMethWrapper":
                self._step_type = kind
            else:
                return self._describe_callback(job)
        task = callback.__self__
        try:
            record = task._tracer_record
        except AttributeError:  # The program called `Task` itself.
            record = self.created(task, task._coro)
        if record is None:
            self._stepping.pop(id(job), None)
            return None
        self._stepping[id(job)] = record
        return record.number, ""

    def _describe_callback(self, job: Any) -> tuple[int | None, str] | None:
        self._stepping.pop(id(job), None)
        is_timer = isinstance(job, asyncio.TimerHandle)
        label, owner = labels.label_of(job._callback, is_timer=is_timer), self.current
        if is_timer and label == labels.SLEEP:
            self.timers.pop(id(job), None)
            return owner and owner.number, label
        subject = job._args[0] if job._args else None
        if self._in_housekeeping or (label == labels.RUN and _is_housekeeping(subject)):
            return None
        if not is_timer:
            return None, label
        is_timeout = label == labels.TIMEOUT
        self.timers[id(job)] = Timer(owner, self._here(), len(self._events), is_timeout)
        return (owner.number if owner and is_timeout else None), label

    def run(self, job: Any) -> None:
        record = self._stepping.pop(id(job), None)
        if record is None:
            return self._run_callback(job)
        task = job._callback.__self__
        if shared := record.shared:
            record.shared = None
            shared.leave(record)
            if type(shared) is SharedSemaphore and not job._args[0].cancelled():
                shared.take(record, self._session.places.innermost(task._coro))
        elif not record.started:
            self._name(record, task)
        record.reason = ""
        self.current = record
        try:
            job._run()
        finally:
            self.current = None
            self._stopped(record, task)
        return None

    def _run_callback(self, job: Any) -> None:
        callback, args = job._callback, job._args
        self._in_housekeeping = type(callback).__name__ in _STEPS and _is_housekeeping(
            getattr(callback, "__self__", None)
        )
        self._timer = self.timers.pop(id(job), None)
        try:
            job._run()
        finally:
            self._in_housekeeping, self._timer = False, None
        if self._session.recording:
            self._session.hooks.calls.after_callback(callback, args)

    # Tasks

    def created(self, task: NativeTask, coroutine: Any) -> TaskRecord | None:
        name = coroutine.__name__ if type(coroutine) is CoroutineType else "task"
        record = None
        if name not in _HOUSEKEEPING or self._session.places.of_code(coroutine.cr_code):
            number = next(self._session.jobs.task_numbers)
            record = self.live[number] = TaskRecord(task, number, len(self._events), self._here())
            self._add(Spawn(number, _TASK_NAMES.get(name) or _name_of(coroutine, name)))
            self.named_by = len(self._events)
        setattr(task, RECORD, record)
        return record

    def run_eagerly(self, task: NativeTask, start: Job) -> None:
        record, creator = record_of(task), self.current
        if record is None:
            return start._run()
        self._add(Run(record.number))
        self.current = record
        try:
            start._run()
        finally:
            self.current = creator
            self._stopped(record, task)
        return self._name(record, task)

    def _stopped(self, record: TaskRecord, task: Any) -> None:
        waiter = task._fut_waiter
        if waiter is not None:
            record.children, record.needs_all = (), True
            self._add(self._begin_wait(record, task, waiter))
        elif task._state == "PENDING":
            record.reason = "turn"
            self._add(record.turn)
        else:
            self._ended(record, task)
        record.step = len(self._events) - 1
        record.now = self._scheduler.now
        if not record.started:
            record.started, self.named_by = True, record.step + 1

    def _ended(self, record: TaskRecord, task: Any) -> None:
        outcome: Outcome = "returned"
        result = None
        if task._state == "CANCELLED":
            outcome = "cancelled"
            causes = (child.cancellation for child in record.children if child.outcome == outcome)
            record.cancellation = record.cancellation or next(causes, None)
            self.cancelled.append(record)
        elif (result := task._exception) is not None:
            outcome = "raised"
            self.failed.append(record)
        else:
            result = task._result
        record.outcome, record.children = outcome, ()
        del self.live[record.number]
        value = self._session.heap.value(result) if self._session.recording else None
        self._add(End(record.number, outcome, value))

    def _name(self, record: TaskRecord, task: NativeTask) -> None:
        """A task may get its name after its creation, so the `Spawn` is mended."""
        name = NativeTask.get_name(task)
        if not (name.startswith("Task-") and name[5:].isdigit()):
            self._events[record.spawned] = Spawn(record.number, encodable(name), True)

    def name_the_rest(self) -> None:
        for record in self.live.values():
            if task := record.task():
                self._name(record, task)

    def cancel_requested(self, task: NativeTask) -> None:
        if record := record_of(task):
            by, place, reason = self.current, self._here(), ""
            if self.is_shutting_down:
                reason = "shutdown"
            elif self._timer:
                by, place = self._timer.owner, place if by else self._timer.place
                reason = "timeout" if self._timer.is_timeout else ""
            elif _is_wait_for_giving_up():
                reason = "timeout"
            record.cancellation = Cancellation(record, by, place, reason, self._scheduler.now)
            self._add(Cancel(record.number, reason))

    # The script

    def loop_started(self, _: object) -> None:
        main = record_of(_awaited_by_script())
        self.main, self.is_shutting_down = main or self.main, False
        if self.script_is_over:
            return
        if not main and self._events[-1] is _SCRIPT_RUNS:
            self._events.pop()  # The script has done nothing since the last stage of shutdown.
        else:
            self._add(Wait(SCRIPT, "loop", (main.value,) if main else ()))

    def loop_stopped(self, _: object) -> None:
        if not self.script_is_over:
            self._add(_SCRIPT_RUNS)


_STEPS = ("TaskStepMethWrapper", "builtin_function_or_method")
_TASK_NAMES = {"_wrap_awaitable": "task"}


def _name_of(coroutine: object, name: str) -> str:
    if type(coroutine).__name__ == "async_generator_athrow":
        return "aclose"
    return name if name.isascii() else encodable(name)


def _is_housekeeping(task: object) -> bool:
    return issubclass(type(task), asyncio.Future) and getattr(task, RECORD, True) is None


def _awaited_by_script() -> object:
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code.co_name == "run_until_complete":
            return frame.f_locals.get("future")
    return None


def _is_wait_for_giving_up() -> bool:
    """Before Python 3.12 it cancels from its own task, also when that is cancelled itself."""
    if sys.version_info >= (3, 12) or isinstance(sys.exception(), asyncio.CancelledError):
        return False
    code = vars(asyncio.tasks)["_cancel_and_wait"].__code__
    return any(frame.f_code is code for frame, _ in walk_stack(sys._getframe()))
