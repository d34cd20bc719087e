"""Records the scheduler's queues, ticks and clock, for the jobs of every adapter."""

from functools import partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from tracer.loop.jobs import Job, QueueName
from tracer.loop.observer import Halt, Observer
from tracer.recording.heap.constants import encodable
from tracer.recording.recorder import Describer, Recorder, Runner
from tracer.trace.events import Drop, Enqueue, Tick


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
        self._records_state, self._places = recorder.records_state, recorder.places
        self._gauges = recorder.switch
        self._tell_time = recorder.threads.tell_time
        self._numbers = count()

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        try:
            describe = self._describers[type(job)]
        except KeyError:
            describe = self._inherited(type(job))
        task, label, run, site = describe(job)
        if label is None:
            self._waiting[job] = None, run
        else:
            if due is not None and not self._records_state:
                self._mark_line()
            number = next(self._numbers)
            self._waiting[job] = number, run
            self._add(Enqueue(number, queue, task, label, due, site))

    def dropped(self, job: Job) -> None:
        if (waiting := self._waiting.pop(job, None)) is not None and waiting[0] is not None:
            self._add(Drop(waiting[0]))

    def run(self, job: Job) -> None:
        try:
            if len(self._events) >= self._journal.next_check:
                self._journal.check()
            self._gauges.fuel = self._gauges.fuel.less
        except Halt:
            self._batch.appendleft(job)  # A test's loop goes on, to tear its fixtures down.
            raise
        self._heap.epoch += 1
        try:
            number, run = self._waiting.pop(job)
        except KeyError:  # A signal that comes twice queues one job twice.
            number, run = None, self._describers[type(job)](job)[2]
        if number is not None:
            self._add(Tick(number))
        run(job)

    def clock_moved(self, now: int) -> None:
        self._tell_time(now)

    def _mark_line(self) -> None:
        """A finding says where a timer was set, even in a run that records no other lines."""
        self._add(self._places.line_here(2))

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
