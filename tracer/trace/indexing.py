"""The one pass over the steps that fills an `Index`, and checks that they fit together."""

from collections.abc import Callable, Sequence
from typing import Any

from tracer import progress
from tracer.trace import events as ev
from tracer.trace.errors import TracerError
from tracer.trace.events import Enqueue, Line, Set, Tick
from tracer.trace.header import MODULE, Header
from tracer.trace.index import NOWHERE, Index, Life, Spot, Status

_DEPARTURES = {ev.Return, ev.Yield, ev.Wait, ev.End}
"""These steps happen at the spot that they leave; all others, where they lead."""
_END_OF_TIME = 10**308
"""Views turn times into floats."""


def index_of(header: Header, events: Sequence[ev.Event]) -> Index:
    index = Index(header, events)
    try:
        _Pass(index).read()
    except (LookupError, OverflowError):
        raise TracerError(
            f"the trace is damaged: step {len(index.spots)} does not fit the steps before it"
        ) from None
    return index


class _Pass:
    """A method for each kind of step is given the spot so far, and returns that from there on."""

    def __init__(self, index: Index) -> None:
        self._index, self._lives = index, index.lives
        self._paused: dict[int, Spot] = {}
        self._yielded: dict[int, Spot] = {}
        self._interrupted: list[Spot] = []
        self._woken_early: set[int] = set()
        self._now = 0

    def read(self) -> None:
        """Most steps are of four kinds, which are spared the look-up of their method."""
        others: dict[type, Callable[[Any, int, Spot], Spot]] = {
            **dict.fromkeys((ev.Delete, ev.Splice, ev.Clear, ev.Batch), self._change),
            ev.Call: self._call,
            ev.Return: self._return,
            ev.Yield: self._yield,
            ev.Resume: self._resume,
            ev.Output: self._output,
            ev.New: self._new,
            ev.Drop: self._drop,
            ev.Clock: self._clock,
            ev.Spawn: self._spawn,
            ev.Run: self._run,
            ev.Wait: self._wait,
            ev.Cancel: self._cancel,
            ev.End: self._end,
        }
        index, at = self._index, NOWHERE
        spots, changes, files = index.spots, index.changes, list(range(len(index.header.sources)))
        event: Any
        for step, event in enumerate(progress.tracked(index.events, len(index.events), "indexing")):
            kind = type(event)
            if kind is Line:
                at = Spot(at.task, at.scope, files[event.file], event.line, at.caller)
            elif kind is Set:
                changes[event.target].append(step)
            elif kind is Enqueue:
                self._enqueue(event, step)
            elif kind is Tick:
                at = self._tick(event, step)
            else:
                before, at = at, others[kind](event, step, at)
                if kind in _DEPARTURES:
                    spots.append(before)
                    continue
            spots.append(at)

    # Code

    def _call(self, event: ev.Call, step: int, at: Spot) -> Spot:
        index = self._index
        function = index.header.functions[event.function]
        _expect(index.births.setdefault(event.scope, step) == step)
        if function.name == MODULE:
            index.modules.append(event.scope)
        if at.scope is None and at.task is not None and self._lives[at.task].scope is None:
            self._lives[at.task].scope = event.scope
        return Spot(at.task, event.scope, function.file, function.line, at)

    def _return(self, event: ev.Return, step: int, at: Spot) -> Spot:
        self._index.returns[event.scope] = step
        return _below(event.scope, at)

    def _yield(self, event: ev.Yield, step: int, at: Spot) -> Spot:
        self._yielded[event.scope] = at
        return _below(event.scope, at)

    def _resume(self, event: ev.Resume, step: int, at: Spot) -> Spot:
        left = self._yielded.pop(event.scope)
        _expect(isinstance(self._index.birth(event.scope), ev.Call))
        return Spot(at.task, event.scope, left.file, left.line, at)

    def _output(self, event: ev.Output, step: int, at: Spot) -> Spot:
        self._index.outputs.append(step)
        return at

    # State

    def _new(self, event: ev.New, step: int, at: Spot) -> Spot:
        _expect(self._index.births.setdefault(event.target, step) == step)
        return at

    def _change(self, event: ev.Change, step: int, at: Spot) -> Spot:
        self._index.changes[event.target].append(step)
        return at

    # The scheduler

    def _enqueue(self, event: Enqueue, step: int) -> None:
        index = self._index
        index.enqueued[event.job] = step
        index.job_steps.append(step)
        if event.task is None:
            return
        life = self._lives[event.task]
        status = None if event.label else life.statuses[-1]
        if status == "running":
            self._woken_early.add(event.task)
        elif status == "waiting":
            life.steps.append(step)
            life.statuses.append("ready")

    def _drop(self, event: ev.Drop, step: int, at: Spot) -> Spot:
        self._index.job_steps.append(step)
        return at

    def _tick(self, event: Tick, step: int) -> Spot:
        index = self._index
        job: Any = index.events[index.enqueued[event.job]]
        index.ticks.append(step)
        index.job_steps.append(step)
        self._interrupted.clear()
        return NOWHERE if job.task is None or job.label else self._enter(job.task, step)

    def _clock(self, event: ev.Clock, step: int, at: Spot) -> Spot:
        _expect(self._now <= event.now < _END_OF_TIME)
        self._now = event.now
        self._index.clocks.append(step)
        return at

    # Tasks

    def _spawn(self, event: ev.Spawn, step: int, at: Spot) -> Spot:
        _expect(event.task not in self._lives)
        self._lives[event.task] = Life(step, [step], ["ready"])
        self._index.task_steps.append(step)
        return at

    def _run(self, event: ev.Run, step: int, at: Spot) -> Spot:
        self._interrupted.append(at)
        return self._enter(event.task, step)

    def _enter(self, task: int, step: int) -> Spot:
        life = self._lives[task]
        life.steps.append(step)
        life.statuses.append("running")
        return self._paused.pop(task, None) or Spot(task, None, 0, 0, None)

    def _wait(self, event: ev.Wait, step: int, at: Spot) -> Spot:
        task = event.task
        self._paused[task] = at
        if task in self._woken_early:
            self._woken_early.remove(task)
            return self._suspend(task, "ready", step, at)
        return self._suspend(task, "waiting", step, at)

    def _cancel(self, event: ev.Cancel, step: int, at: Spot) -> Spot:
        self._index.cancels[event.task].append(step)
        return at

    def _end(self, event: ev.End, step: int, at: Spot) -> Spot:
        self._index.task_steps.append(step)
        return self._suspend(event.task, event.outcome, step, at)

    def _suspend(self, task: int, status: Status, step: int, at: Spot) -> Spot:
        life = self._lives[task]
        life.steps.append(step)
        life.statuses.append(status)
        if at.task != task:
            return at
        return self._interrupted.pop() if self._interrupted else NOWHERE


def _below(scope: int, at: Spot) -> Spot:
    """The caller of a scope. If the collector closes another task's coroutine, nothing moves."""
    frame: Spot | None = at
    while frame and frame.scope != scope:
        frame = frame.caller
    return (frame.caller or NOWHERE) if frame else at


def _expect(is_sound: bool) -> None:
    """Check a condition that every recording satisfies, and a damaged file may not."""
    if not is_sound:
        raise LookupError
