"""Records the scheduler's queues, ticks and clock, whichever face a job comes from."""

from collections.abc import Callable
from functools import partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, TypeAlias

from tracer.loop.observer import Observer
from tracer.loop.scheduler import Job, QueueName
from tracer.recording.heap.constants import encodable
from tracer.recording.heap.heap import Heap
from tracer.recording.hooks.objects import Hooks
from tracer.recording.journal import Journal
from tracer.trace.events import SCRIPT, Clock, Drop, Enqueue, Tick

Runner: TypeAlias = Callable[[Any], None]
"""Runs a job, and records what became of its task."""
Description: TypeAlias = tuple[int | None, str | None, Runner]
"""A job's `task`, its `label` or None to leave it out of the trace, and how to run it."""
Face: TypeAlias = Callable[[Any], Description]
"""Describes the jobs of JavaScript, or of asyncio, as they are queued."""


class JobRecorder(Observer):
    def __init__(self, journal: Journal, heap: Heap, hooks: Hooks) -> None:
        self.task_numbers = count(SCRIPT + 1)
        self.faces: dict[type, Face] = {}
        """By the class of their jobs, or a base class."""
        self._waiting: dict[Job, tuple[int | None, Runner]] = {}
        """For each queued job, its number in the trace and how to run it."""
        self._journal = journal
        self._events = journal.events
        self._add = journal.add
        self._heap = heap
        self._hooks = hooks
        self._numbers = count()

    def hear(self, **hooks: Callable[..., object]) -> None:
        """Let a face take over some of the observer's hooks, by their names."""
        for name, hook in hooks.items():
            setattr(self, name, hook)

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        try:
            face = self.faces[type(job)]
        except KeyError:
            face = self._inherited_face(type(job))
        task, label, run = face(job)
        if label is None:
            self._waiting[job] = None, run
        else:
            number = next(self._numbers)
            self._waiting[job] = number, run
            self._add(Enqueue(number, queue, task, label, due))

    def dropped(self, job: Job) -> None:
        if (waiting := self._waiting.pop(job, None)) is not None and waiting[0] is not None:
            self._add(Drop(waiting[0]))

    def run(self, job: Job) -> None:
        if len(self._events) >= self._journal.next_check:
            self._journal.check()
        collector = self._hooks.collector
        collector.work_left -= 1
        if collector.work_left <= 0:
            collector.collect()
        if self._heap.alert:
            self._heap.epoch += 1
            self._hooks.catch_up()
        try:
            number, run = self._waiting.pop(job)
        except KeyError:  # A signal that comes twice queues one job twice.
            number, run = None, self.faces[type(job)](job)[2]
        if number is not None:
            self._add(Tick(number))
        run(job)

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
    is_named = kind in (FunctionType, BuiltinFunctionType, type)
    return encodable((function if is_named else kind).__name__)
