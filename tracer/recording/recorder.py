"""The parts that record one run, wired together for the adapters of asyncio and `tracer.js`."""

from collections.abc import Callable, Container
from itertools import count
from typing import Any, TypeAlias

from tracer.loop.scheduler import Scheduler
from tracer.recording.heap.heap import Heap
from tracer.recording.hooks.objects import Hooks
from tracer.recording.hooks.switch import Idle, OtherThread, Switch
from tracer.recording.journal import Journal
from tracer.recording.limits import Limits
from tracer.recording.places import Places
from tracer.trace.events import SCRIPT

Runner: TypeAlias = Callable[[Any], None]
"""Runs a job, and records what became of its task."""
Description: TypeAlias = tuple[int | None, str | None, Runner]
"""A job's `task`, its `label` or None to leave it out of the trace, and how to run it."""
Describer: TypeAlias = Callable[[Any], Description]
"""An adapter's function that describes its jobs as they are queued."""


class Recorder:
    """`modules` names the user's modules. Unless `records_state`, no line or variable is kept."""

    def __init__(
        self, places: Places, modules: Container[str], limits: Limits, *, records_state: bool
    ) -> None:
        self.places = places
        self.records_state = records_state
        self.scheduler = Scheduler()
        self.journal = Journal()
        self.heap = Heap(self.journal, limits, modules)
        self.hooks = Hooks(self.journal, self.heap)
        self.other_thread = OtherThread(self.hooks, self.heap, self.journal)
        self.switch = Switch(self.other_thread)
        self.hooks.on_other_thread = self.switch.split
        self.task_numbers = count(SCRIPT + 1)
        self.js_tasks: list[int | None] = [None]
        """The `tracer.js` tasks that are running, innermost last."""
        self.describers: dict[type, Describer] = {}
        """By the class of their jobs, or a base class."""

    def release(self) -> None:
        """Instrumented code holds its hooks unseen by the collector, so cut the way back to it."""
        self.switch.use(Idle(), Idle())
        self.heap.close()
        self.hooks.on_exception = lambda _: None
        for held in (self.journal.watchers, self.hooks.active, self.hooks.deferred):
            held.clear()
