"""The one pass over the steps that fills an `Index`, and checks that they fit together."""

from collections.abc import Callable, Sequence
from typing import Any

from tracer import progress
from tracer.trace import events as ev
from tracer.trace.errors import TracerError
from tracer.trace.events import CHANGES, Call, Enqueue, Line, New, Return, Tick, Wait
from tracer.trace.header import MODULE, Header
from tracer.trace.index import NOWHERE, Index, Life, Spot

_ABOUT_TASKS = {ev.Spawn, ev.Run, ev.Cancel, ev.End}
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
    """Follows the spot from step to step, and files each step on the way.

    A `Return`, `Yield`, `Wait` or `End` happens at the spot that it leaves; all others, where they
    lead. The common kinds are filed in the loop itself, since a call costs as much as the filing.
    A method for each rarer kind is given the spot so far, and returns that from there on.
    """

    def __init__(self, index: Index) -> None:
        self._index, self._lives = index, index.lives
        self._paused: dict[int, Spot] = {}
        self._yielded: dict[int, Spot] = {}
        self._interrupted: list[Spot] = []
        self._now = 0

    def read(self) -> None:
        rarer: dict[type, Callable[[Any, int, Spot], Spot]] = {
            ev.Yield: self._yield,
            ev.Resume: self._resume,
            ev.Output: self._output,
            ev.Drop: self._drop,
            ev.Clock: self._clock,
            ev.Spawn: self._spawn,
            ev.Run: self._run,
            ev.Cancel: self._cancel,
            ev.End: self._end,
        }
        index, lives, paused, interrupted = (
            self._index,
            self._lives,
            self._paused,
            self._interrupted,
        )
        spots, changes, births, returns = index.spots, index.changes, index.births, index.returns
        ticks, enqueued, queue_steps = index.ticks, index.enqueued, index.queue_steps
        files, functions = list(range(len(index.header.sources))), index.header.functions
        events: Any = index.events
        task_events, lines = index.task_events, index.lines
        at, woken_early = NOWHERE, set[int]()
        for event in progress.tracked(events, len(events), "indexing"):
            kind = type(event)
            if kind is Line:
                at = Spot(at.task, at.scope, files[event.file], event.line, at.caller)
                lines[event.line].append(len(spots))
            elif kind in CHANGES:
                changes[event.target].append(len(spots))
            elif kind is Enqueue:
                step = enqueued[event.job] = len(spots)
                queue_steps[event.queue].append(step)
                if event.task is not None:
                    life = lives[event.task]
                    status = None if event.label else life.statuses[-1]
                    if status == "running":
                        woken_early.add(event.task)
                    elif status == "waiting":
                        life.steps.append(step)
                        life.statuses.append("ready")
            elif kind is Tick:
                job = events[enqueued[event.job]]
                ticks.append(step := len(spots))
                queue_steps[job.queue].append(step)
                task_events[step] = 1
                interrupted.clear()
                at = NOWHERE if job.task is None or job.label else self._enter(job.task, step)
            elif kind is Wait:
                life = lives[task := event.task]
                life.steps.append(step := len(spots))
                task_events[step] = 1
                life.statuses.append("ready" if task in woken_early else "waiting")
                woken_early.discard(task)
                spots.append(at)
                paused[task] = at
                if at.task == task:
                    at = interrupted.pop() if interrupted else NOWHERE
                continue
            elif kind is Call:
                function = functions[event.function]
                if births.setdefault(event.scope, step := len(spots)) != step:
                    raise LookupError
                if function.name == MODULE:
                    index.modules.append(event.scope)
                if at.scope is None and at.task is not None and lives[at.task].scope is None:
                    lives[at.task].scope = event.scope
                at = Spot(at.task, event.scope, function.file, function.line, at)
            elif kind is Return:
                returns[event.scope] = len(spots)
                spots.append(at)
                at = _below(event.scope, at)
                continue
            elif kind is New:
                if births.setdefault(event.target, step := len(spots)) != step:
                    raise LookupError
            else:
                before, at = at, rarer[kind](event, step := len(spots), at)
                task_events[step] = kind in _ABOUT_TASKS
                if kind is ev.Yield or kind is ev.End:
                    spots.append(before)
                    continue
            spots.append(at)

    def _yield(self, event: ev.Yield, step: int, at: Spot) -> Spot:
        self._yielded[event.scope] = at
        return _below(event.scope, at)

    def _resume(self, event: ev.Resume, step: int, at: Spot) -> Spot:
        left = self._yielded.pop(event.scope)
        _expect(isinstance(self._index.birth(event.scope), Call))
        return Spot(at.task, event.scope, left.file, left.line, at)

    def _output(self, event: ev.Output, step: int, at: Spot) -> Spot:
        self._index.outputs.append(step)
        return at

    def _drop(self, event: ev.Drop, step: int, at: Spot) -> Spot:
        index = self._index
        if (queued := index.enqueued.get(event.job)) is not None:
            index.queue_steps[index.job(queued).queue].append(step)
        return at

    def _clock(self, event: ev.Clock, step: int, at: Spot) -> Spot:
        _expect(self._now <= event.now < _END_OF_TIME)
        self._now = event.now
        self._index.clocks.append(step)
        return at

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

    def _cancel(self, event: ev.Cancel, step: int, at: Spot) -> Spot:
        self._index.cancels[event.task].append(step)
        return at

    def _end(self, event: ev.End, step: int, at: Spot) -> Spot:
        life = self._lives[event.task]
        life.steps.append(step)
        life.statuses.append(event.outcome)
        self._index.task_steps.append(step)
        if at.task != event.task:
            return at
        return self._interrupted.pop() if self._interrupted else NOWHERE


def _below(scope: int, at: Spot) -> Spot:
    """The caller of a scope. If the collector closes another task's coroutine, nothing moves."""
    frame: Spot | None = at
    while frame is not None and frame.scope != scope:
        frame = frame.caller
    return at if frame is None else frame.caller or NOWHERE


def _expect(is_sound: bool) -> None:
    """Check a condition that every recording satisfies, and a damaged file may not."""
    if not is_sound:
        raise LookupError
