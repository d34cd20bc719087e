"""Records the scheduler's queues, ticks and clock, for the jobs of every adapter."""

from collections.abc import Callable
from functools import partial
from itertools import count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, TypeAlias

from tracer.loop.jobs import Job, QueueName
from tracer.loop.observer import Halt, Observer
from tracer.recording.callback_sites import Site
from tracer.recording.heap.constants import encodable
from tracer.recording.recorder import Recorder
from tracer.trace.events import Drop, Enqueue, Tick

Runner: TypeAlias = Callable[[Any], None]
"""Runs a job, and records what became of its task."""
Adapter: TypeAlias = Callable[[Any, QueueName, int | None], None]
"""Hears that one of its jobs is queued, and passes it to `enqueue` or `hide`."""


class JobRecorder(Observer):
    def __init__(self, recorder: Recorder) -> None:
        self.adapters: dict[type, Adapter] = {}
        """By the class of their jobs, or a base class."""
        self.waiting: dict[Job, tuple[Tick | None, Runner]] = {}
        """For each queued job, the step with which it will start, and how to run it."""
        self.numbers = count()
        self._journal = journal = recorder.journal
        self._events = journal.events
        self._add = journal.add
        self._batch = recorder.scheduler.batch
        self._heap = recorder.heap
        self._hooks = recorder.hooks
        self._records_state, self._places = recorder.records_state, recorder.places
        self._gauges = recorder.switch
        self._tell_time = recorder.threads.tell_time

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        adapters, cls = self.adapters, type(job)
        if cls not in adapters:
            adapters[cls] = next(adapters[base] for base in cls.__mro__ if base in adapters)
        adapters[cls](job, queue, due)

    def enqueue(
        self,
        job: Job,
        queue: QueueName,
        due: int | None,
        task: int | None,
        label: str,
        site: Site,
        run: Runner,
    ) -> None:
        if due is not None and not self._records_state:
            # A finding says where a timer was set, even in a run that records no other lines.
            self._add(self._places.line_here(3))
        number = next(self.numbers)
        self.waiting[job] = Tick(number), run
        self._add(Enqueue(number, queue, task, label, due, site))

    def hide(self, job: Job, run: Runner) -> None:
        """Leave a job out of the trace."""
        self.waiting[job] = None, run

    def dropped(self, job: Job) -> None:
        if (waiting := self.waiting.pop(job, None)) is not None and waiting[0] is not None:
            self._add(Drop(waiting[0].job))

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
            tick, run = self.waiting.pop(job)
        except KeyError:  # A signal that comes twice queues one job twice.
            self.queued(job, "ready", None)
            tick, run = self.waiting.pop(job)
        if tick is not None:
            self._add(tick)
        run(job)

    def clock_moved(self, now: int) -> None:
        self._tell_time(now)


def name_of(function: Any) -> str:
    kind = type(function)
    if kind is partial:
        return name_of(function.func)
    if kind is MethodType:
        return name_of(function.__func__)
    is_named = kind in (FunctionType, BuiltinFunctionType, type)
    return encodable((function if is_named else kind).__name__)
