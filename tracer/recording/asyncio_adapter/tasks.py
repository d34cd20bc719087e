"""Records the life of each task, and the script's waits for the loop."""

from __future__ import annotations

import asyncio
import sys
import weakref
from collections import deque
from collections.abc import Callable
from traceback import walk_stack
from types import CoroutineType
from typing import Any

from tracer.loop import asyncio_internals
from tracer.loop.jobs import Job
from tracer.loop.tasks import NativeTask
from tracer.recording.asyncio_adapter.objects import SharedObjects
from tracer.recording.asyncio_adapter.records import Cancellation, TaskRecord, Timer, record_of
from tracer.recording.asyncio_adapter.requests import RequestNames
from tracer.recording.asyncio_adapter.waits import Waits
from tracer.recording.heap.constants import encodable
from tracer.recording.recorder import Recorder
from tracer.trace.events import SCRIPT, Call, Cancel, End, Outcome, Run, Spawn, Tick, Wait
from tracer.trace.header import Finding
from tracer.trace.values import TaskRef

_HOUSEKEEPING = ("shutdown_asyncgens", "shutdown_default_executor")
_ERRANDS = [
    f.__code__ for f in (asyncio.Lock.acquire, asyncio.Semaphore.acquire, asyncio.Queue.get)
]
"""Before Python 3.12, `wait_for` makes a task of any of these."""
_SCRIPT_RUNS = Run(SCRIPT)
_is_done = NativeTask.done


class Tasks:
    def __init__(self, recorder: Recorder) -> None:
        self.live: dict[int, TaskRecord] = {}
        """The tasks that have not ended, by number."""
        self.failed: list[TaskRecord] = []
        """`LostExceptions` takes out those that no finding needs."""
        self.cancelled: deque[TaskRecord] = deque(maxlen=3)
        """The last few tasks that were cancelled."""
        self.timers: dict[int, Timer] = {}
        """By the `id` of their jobs. Those that are no longer in the scheduler mean nothing."""
        self.current: TaskRecord | None = None
        self.main: TaskRecord | None = None
        """The task that the script last ran a loop for."""
        self.awaited: list[TaskRecord] = []
        """The tasks that the script is running a loop for: the main one, or those of a `gather`."""
        self.ringing: Timer | None = None
        """The timer whose callback is running."""
        self.at_interrupt: list[Finding] | None = None
        """What was found when Ctrl-C came."""
        self.spared: list[object] = []
        """The tasks that the main one left, kept from the collector until they are judged."""
        self.is_shutting_down = False
        self.script_is_over = False
        self.notify: Callable[..., object] = lambda *_: None
        """Calls the hook of this name on each detector."""
        self.objects = SharedObjects(recorder)
        self._outside = recorder.scheduler.outside
        self._recorder = recorder
        self._journal, self._events = recorder.journal, recorder.journal.events
        self._add = recorder.journal.add
        self._scheduler = recorder.scheduler
        self._here = recorder.places.here
        self.waits = Waits(recorder, self.objects)
        self._begin_wait = self.waits.begin
        self._numbers = recorder.task_numbers
        self._value = recorder.heap.value if recorder.records_state else None
        self._files = recorder.places.files
        self._requests = RequestNames(self._files)
        self._named_by = 0
        recorder.heap.stand_in(
            NativeTask, lambda task: (record := record_of(task)) and record.value
        )

    @property
    def has_failed(self) -> bool:
        """Whether the main task has ended with an exception."""
        return self.main is not None and self.main.outcome in ("raised", "cancelled")

    def created(self, task: Any, coroutine: Any) -> None:
        is_own = type(coroutine) is CoroutineType and coroutine.cr_code.co_filename in self._files
        name = coroutine.__name__ if is_own else _library_name(coroutine)
        if not is_own and name in _HOUSEKEEPING:
            task._tracer_note = None
            return
        number = next(self._numbers)
        spawned, turn = len(self._events) + self._journal.offset, Wait(number, "turn", ())
        record = TaskRecord(
            weakref.ref(task), number, TaskRef(number), spawned, self._here(2), turn, name
        )
        task._tracer_note = self.live[number] = record
        self._add(Spawn(number, name if name.isascii() else encodable(name)))
        if not is_own:
            record.is_librarys = True
            record.request = self._requests.of_new_task(number, coroutine)
            if type(coroutine) is CoroutineType and coroutine.cr_code in _ERRANDS:
                record.principal = self.current
        self._named_by = spawned + 1

    def adopt(self, task: Any) -> TaskRecord | None:
        """Take on a task that was made without the loop's knowledge."""
        self.created(task, task._coro)
        return record_of(task)

    def step(self, job: Any) -> None:
        """Run a task to its next suspension, and record what became of it."""
        task = job._callback.__self__
        record = task._tracer_note
        if record.shared is not None:
            shared, record.shared = record.shared, None
            shared.leave(record, task, job)
        creator, self.current = self.current, record
        try:
            job._run()
        finally:
            self.current = creator
            if self._outside.active:
                self._outside.end_tick()
            if (waiter := task._fut_waiter) is not None:
                self._add(self._begin_wait(record, task, waiter))
            elif _is_done(task):
                self._ended(record, task)
                if context := getattr(job, "_context", None):
                    self.notify("context_left", record, context)
            else:
                record.reason = "turn"
                self._add(record.turn)
            record.step = len(self._events) - 1 + self._journal.offset
            record.now = self._scheduler.now
            if not record.started:
                record.started, self._named_by = True, record.step + 1
                if record.is_librarys:
                    record.request = record.request or self._requests.of_started_task(
                        record.number, task._coro, NativeTask.get_name(task)
                    )
                    self._name_after_first_call(record)
                    self._name(record, task)

    def run_eagerly(self, task: NativeTask, start: Job) -> None:
        if record := record_of(task):
            self._add(Run(record.number))
            self.step(start)
        else:
            start._run()

    def _ended(self, record: TaskRecord, task: Any) -> None:
        outcome: Outcome = "returned"
        result = None
        if task.cancelled():
            outcome = "cancelled"
            own = record.cancellation
            # A group may cancel its parent, but never lets that error out of its block.
            if not record.is_cancelling or (own and own.reason == "group" and record is self.main):
                # So the error came from a task that it awaited, or asked for its result.
                awaited = [child for child in record.children if child.outcome == outcome]
                source = awaited[:1] or [*self.cancelled][-1:]
                record.cancellation = source[0].cancellation if source else None
            self.cancelled.append(record)
        elif (result := task._exception) is not None:
            self._recorder.hooks.on_exception(result)
            outcome = "raised"
            self.failed.append(record)
            self.notify("task_failed", record, result)
        else:
            result = task._result
            if record.reason == "get":
                self.notify("item_returned", record)
        record.outcome, record.children = outcome, ()
        del self.live[record.number]
        if record.request:
            self._requests.task_ended(record.number)
        if record is self.main:
            self.spared = [each.task() for each in self.live.values()]
        self._name(record, task)
        self._add(End(record.number, outcome, self._value(result) if self._value else None))

    def _name(self, record: TaskRecord, task: NativeTask) -> None:
        """A task may get its name at any time, so its `Spawn` is mended."""
        name = record.request or NativeTask.get_name(task)
        if not (name.startswith("Task-") and name[5:].isdigit()):
            name = encodable(name.removeprefix("__main__."))  # As anyio names a task.
            self._journal.rename(record.spawned, Spawn(record.number, name, True))

    def _name_after_first_call(self, record: TaskRecord) -> None:
        """A library's task, such as a server's for a request, is known by the user's function."""
        events: list[Any] = self._events
        index, first, in_thread = self._journal.index, None, False
        for step in range(index(record.step) - 1, index(record.spawned), -1):
            kind = type(event := events[step])
            if getattr(event, "task", None) and event.task < SCRIPT:
                in_thread = kind is Wait or kind is End
            elif kind is Tick or kind is Run:
                break
            elif kind is Call and not in_thread:
                first = event
        if first and (name := self._recorder.hooks.functions[first.function].name)[0] not in "<_":
            self._journal.rename(record.spawned, Spawn(record.number, name.rpartition(".")[2]))

    def settle_names(self) -> int:
        """Mend the names of the live tasks, and say how many steps it takes to name every task."""
        for record in [*self.live.values()]:
            if task := record.task():
                self._name(record, task)
        return self._named_by

    def cancel_requested(self, task: NativeTask, *, by_ctrl_c: bool) -> None:
        if record := record_of(task):
            by, place, reason = self.current, self._here(), ""
            if by_ctrl_c:
                reason = "interrupt"
            elif self.is_shutting_down:
                reason = "shutdown"
            elif self.ringing:
                by, place = self.ringing.owner, place if by else self.ringing.place
                reason = "timeout" if self.ringing.is_timeout else ""
            elif _is_wait_for_giving_up():
                reason = "timeout"
            is_groups = not by and sys._getframe(3).f_globals is vars(asyncio.taskgroups)
            why = "group" if is_groups else reason
            record.cancellation = Cancellation(record, by, place, why, self._scheduler.now)
            self._add(Cancel(record.number, reason))
            self.notify("cancel_requested", record)

    def loop_started(self) -> None:
        main = record_of(awaited := _awaited_by_script())
        self.awaited = [*filter(None, map(record_of, getattr(awaited, "_children", [awaited])))]
        self.main, self.is_shutting_down = main or self.main, False
        self.spared.clear()
        if self.script_is_over:
            return
        if not main and self._events[-1] is _SCRIPT_RUNS:
            self._events.pop()  # The script has done nothing since the last stage of shutdown.
        else:
            self._add(Wait(SCRIPT, "loop", (main.value,) if main else ()))

    def script_ended(self) -> None:
        self.spared.clear()
        self.script_is_over = True

    def loop_stopped(self) -> None:
        if not self.script_is_over:
            self._add(_SCRIPT_RUNS)


def _library_name(coroutine: Any) -> str:
    if type(coroutine) is CoroutineType and coroutine.__name__ != "_wrap_awaitable":
        return str(coroutine.__name__).strip("_")
    return "aclose" if type(coroutine).__name__ == "async_generator_athrow" else "task"


def _awaited_by_script() -> object:
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code.co_name == "run_until_complete":
            return frame.f_locals.get("future")
    return None


def _is_wait_for_giving_up() -> bool:
    """Before Python 3.12 it cancels from its own task, also when that is cancelled itself."""
    if sys.version_info >= (3, 12) or isinstance(sys.exception(), asyncio.CancelledError):
        return False
    code = asyncio_internals.WAIT_FOR_CANCELLING_CODE
    return any(frame.f_code is code for frame, _ in walk_stack(sys._getframe()))
