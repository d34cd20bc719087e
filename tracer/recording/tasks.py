"""Records the scheduler's queues, ticks and clock, whichever face a job comes from."""

from collections.abc import Callable
from functools import partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, Protocol

from tracer.loop.observer import Observer
from tracer.loop.scheduler import Job, QueueName
from tracer.recording.heap.constants import encodable
from tracer.recording.heap.heap import Heap
from tracer.recording.hooks.objects import Hooks
from tracer.recording.journal import Journal
from tracer.trace.events import SCRIPT, Clock, Drop, Enqueue, Tick


class Face(Protocol):
    """What the recorder needs to know about the jobs of JavaScript, or of asyncio."""

    def describe(self, job: Any) -> tuple[int | None, str] | None:
        """The `task` and `label` of a job that is being queued, or None to leave it out."""

    def run(self, job: Any) -> None:
        """Run a job, and record what became of its task."""


class JobRecorder(Observer):
    def __init__(self, journal: Journal, heap: Heap, hooks: Hooks) -> None:
        self.task_numbers = count(SCRIPT + 1)
        self.faces: dict[type, Face] = {}
        """By the class of their jobs, or a base class."""
        self.waiting: dict[int, int] = {}
        """For the `id` of each queued job, its number in the trace."""
        self._journal = journal
        self._events = journal.events
        self._add = journal.add
        self._heap = heap
        self._hooks = hooks
        self.job_numbers = count()

    def hear(self, **hooks: Callable[..., object]) -> None:
        """Let a face take over some of the observer's hooks, by their names."""
        vars(self).update(hooks)

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        face = self.faces.get(type(job)) or self._inherited_face(type(job))
        if described := face.describe(job):
            number = self.waiting[id(job)] = next(self.job_numbers)
            self._add(Enqueue(number, queue, described[0], described[1], due))

    def dropped(self, job: Job) -> None:
        if (number := self.waiting.pop(id(job), None)) is not None:
            self._add(Drop(number))

    def run(self, job: Job) -> None:
        if len(self._events) >= self._journal.next_check:
            self._journal.check()
        self._heap.epoch += 1
        if self._hooks.deferred:
            self._hooks.catch_up()
        if (number := self.waiting.pop(id(job), None)) is not None:
            self._add(Tick(number))
        self.faces[type(job)].run(job)

    def clock_moved(self, now: int) -> None:
        self._add(Clock(now))

    def _inherited_face(self, cls: type) -> Face:
        face = self.faces[cls] = next(self.faces[b] for b in cls.__mro__ if b in self.faces)
        return face


def name_of(function: Any) -> str:
    kind = type(function)
    if kind is partial:
        return name_of(function.func)
    if kind is MethodType:
        return name_of(function.__func__)
    return encodable((function if kind in (FunctionType, BuiltinFunctionType) else kind).__name__)
