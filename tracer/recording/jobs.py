"""Records the scheduler's queues, ticks and clock, for the jobs of every adapter."""

from functools import partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from tracer.loop.jobs import Job, QueueName
from tracer.loop.observer import Halt, Observer
from tracer.recording.heap.constants import encodable
from tracer.recording.recorder import Describer, Recorder, Runner
from tracer.trace.events import Clock, Drop, Enqueue, Tick


class JobRecorder(Observer):
    def __init__(self, recorder: Recorder) -> None:
        self._describers = recorder.describers
        self._waiting: dict[Job, tuple[int | None, Runner]] = {}
        """For each queued job, its number in the trace and how to run it."""
        self._journal = journal = recorder.journal
        self._events = journal.events
        self._add = journal.add
        self._batch = recorder.scheduler.batch
        self._heap = recorder.heap
        self._hooks = recorder.hooks
        self._numbers = count()

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        try:
            describe = self._describers[type(job)]
        except KeyError:
            describe = self._inherited(type(job))
        task, label, run = describe(job)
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
            try:
                self._journal.check()
            except Halt:
                self._batch.appendleft(job)  # A test's loop goes on, to tear its fixtures down.
                raise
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
            number, run = None, self._describers[type(job)](job)[2]
        if number is not None:
            self._add(Tick(number))
        run(job)

    def clock_moved(self, now: int) -> None:
        self._add(Clock(now))

    def _inherited(self, cls: type) -> Describer:
        known = self._describers
        return known.setdefault(cls, next(known[base] for base in cls.__mro__ if base in known))


def name_of(function: Any) -> str:
    kind = type(function)
    if kind is partial:
        return name_of(function.func)
    if kind is MethodType:
        return name_of(function.__func__)
    is_named = kind in (FunctionType, BuiltinFunctionType, type)
    return encodable((function if is_named else kind).__name__)
