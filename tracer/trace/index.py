"""One pass over the steps, after which any question about a step is a look-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, cast

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.errors import TracerError
from tracer.trace.header import MODULE, Header
from tracer.trace.replay import Content, Replay, apply_change, first_content

Status: TypeAlias = Literal["ready", "running", "waiting", "returned", "raised", "cancelled"]


class Spot(Struct, frozen=True, gc=False):
    """Where a step happens. `line` is 0 outside the user's code; `caller` is the frame below."""

    task: int | None
    scope: int | None
    file: int
    line: int
    caller: Spot | None


class Life(Struct, gc=False):
    """A task from its `Spawn` on: at each of `steps` it took the status of the same position."""

    spawned: int
    steps: list[int]
    statuses: list[Status]
    scope: int | None = None
    """Its outermost call of the user's code."""


NOWHERE = Spot(None, None, 0, 0, None)
_DEPARTURES = {ev.Return, ev.Yield, ev.Wait, ev.End}
"""These steps happen at the spot that they leave; all others, where they lead."""
_END_OF_TIME = 10**308
"""Views turn times into floats."""


class Index:
    """Lists of step numbers, in order, for `bisect`."""

    def __init__(self, header: Header, events: Sequence[ev.Event]) -> None:
        self.header = header
        self.events = events
        self.spots: list[Spot] = []
        self.ticks: list[int] = []
        self.clocks: list[int] = []
        self.outputs: list[int] = []
        self.modules: list[int] = []
        """The scopes of globals."""
        self.births: dict[int, int] = {}
        """For each object or scope, its `New` or `Call`."""
        self.returns: dict[int, int] = {}
        self.changes: defaultdict[int, list[int]] = defaultdict(list)
        self.enqueued: dict[int, int] = {}
        """For each job, its `Enqueue`."""
        self.lives: dict[int, Life] = {}
        self.cancels: defaultdict[int, list[int]] = defaultdict(list)

        self._task_steps: list[int] = []
        self._job_steps: list[int] = []
        self._paused: dict[int | None, Spot] = {}
        self._yielded: dict[int, Spot] = {}
        self._interrupted: list[Spot] = []
        self._woken_early: set[int] = set()
        self._now = 0
        self._replays: dict[int, Replay[Content]] = {}
        self._read()
        self.live_tasks: Replay[dict[int, int]] = Replay({}, self._task_steps, self._track_task)
        """The tasks that have not ended, each with its `Spawn`."""
        self.queued_jobs: Replay[dict[int, int]] = Replay({}, self._job_steps, self._track_job)
        """The jobs in any queue, each with its `Enqueue`."""

    def birth(self, target: int) -> ev.New | ev.Call | None:
        born = self.births.get(target)
        return None if born is None else cast("ev.New | ev.Call", self.events[born])

    def content(self, target: int, step: int) -> Content:
        """An object's or a scope's content, good until the next call for the same target."""
        if replay := self._replays.get(target):
            return replay.at(step)
        birth = self.birth(target)
        if birth is None:
            return {}
        first = first_content(birth, self.header.functions)
        if target not in self.changes:
            return first
        events = self.events
        replay = self._replays[target] = Replay(
            first, self.changes[target], lambda content, at: apply_change(content, events[at])
        )
        return replay.at(step)

    def _track_task(self, tasks: dict[int, int], step: int) -> None:
        event = self.events[step]
        if type(event) is ev.Spawn:
            tasks[event.task] = step
        elif type(event) is ev.End:
            tasks.pop(event.task, None)

    def _track_job(self, jobs: dict[int, int], step: int) -> None:
        event = self.events[step]
        if type(event) is ev.Enqueue:
            jobs[event.job] = step
        elif type(event) is ev.Tick or type(event) is ev.Drop:
            jobs.pop(event.job, None)

    def _read(self) -> None:
        # Each reader is given the spot so far, and returns the spot from there on.
        readers: dict[type, Callable[[Any, int, Spot], Spot]] = {
            ev.Call: self._call,
            ev.Return: self._leave,
            ev.Yield: self._leave,
            ev.Resume: self._resume,
            ev.Output: self._output,
            ev.New: self._new,
            ev.Enqueue: self._enqueue,
            ev.Drop: self._drop,
            ev.Tick: self._tick,
            ev.Clock: self._clock,
            ev.Spawn: self._spawn,
            ev.Run: self._run,
            ev.Wait: self._wait,
            ev.Cancel: self._cancel,
            ev.End: self._end,
        }
        spots, changes, at = self.spots, self.changes, NOWHERE
        files = list(range(len(self.header.sources)))
        event: Any
        try:
            for step, event in enumerate(self.events):
                kind = type(event)
                if kind is ev.Line:
                    at = Spot(at.task, at.scope, files[event.file], event.line, at.caller)
                    spots.append(at)
                elif kind in readers:
                    before, at = at, readers[kind](event, step, at)
                    spots.append(before if kind in _DEPARTURES else at)
                else:
                    changes[event.target].append(step)
                    spots.append(at)
        except (LookupError, OverflowError):
            raise TracerError(
                f"the trace is damaged: step {len(spots)} does not fit the steps before it"
            ) from None

    def _call(self, event: ev.Call, step: int, at: Spot) -> Spot:
        function = self.header.functions[event.function]
        _expect(self.births.setdefault(event.scope, step) == step)
        if function.name == MODULE:
            self.modules.append(event.scope)
        if at.scope is None and at.task is not None and self.lives[at.task].scope is None:
            self.lives[at.task].scope = event.scope
        return Spot(at.task, event.scope, function.file, function.line, at)

    def _leave(self, event: ev.Return | ev.Yield, step: int, at: Spot) -> Spot:
        if isinstance(event, ev.Return):
            self.returns[event.scope] = step
        else:
            self._yielded[event.scope] = at
        # The frame is not on this stack at all when the collector closes another task's coroutine.
        frame: Spot | None = at
        while frame and frame.scope != event.scope:
            frame = frame.caller
        return (frame.caller or NOWHERE) if frame else at

    def _resume(self, event: ev.Resume, step: int, at: Spot) -> Spot:
        left = self._yielded.pop(event.scope)
        _expect(isinstance(self.birth(event.scope), ev.Call))
        return Spot(at.task, event.scope, left.file, left.line, at)

    def _output(self, event: ev.Output, step: int, at: Spot) -> Spot:
        self.outputs.append(step)
        return at

    def _new(self, event: ev.New, step: int, at: Spot) -> Spot:
        _expect(self.births.setdefault(event.target, step) == step)
        return at

    def _enqueue(self, event: ev.Enqueue, step: int, at: Spot) -> Spot:
        self.enqueued[event.job] = step
        self._job_steps.append(step)
        if event.task is not None:
            life = self.lives[event.task]
            if event.label:
                pass
            elif life.statuses[-1] == "running":
                self._woken_early.add(event.task)
            elif life.statuses[-1] == "waiting":
                life.steps.append(step)
                life.statuses.append("ready")
        return at

    def _drop(self, event: ev.Drop, step: int, at: Spot) -> Spot:
        self._job_steps.append(step)
        return at

    def _tick(self, event: ev.Tick, step: int, at: Spot) -> Spot:
        job: Any = self.events[self.enqueued[event.job]]
        self.ticks.append(step)
        self._job_steps.append(step)
        self._interrupted.clear()
        return NOWHERE if job.task is None or job.label else self._enter(job.task, step)

    def _clock(self, event: ev.Clock, step: int, at: Spot) -> Spot:
        _expect(self._now <= event.now < _END_OF_TIME)
        self._now = event.now
        self.clocks.append(step)
        return at

    def _spawn(self, event: ev.Spawn, step: int, at: Spot) -> Spot:
        _expect(event.task not in self.lives)
        self.lives[event.task] = Life(step, [step], ["ready"])
        self._task_steps.append(step)
        return at

    def _run(self, event: ev.Run, step: int, at: Spot) -> Spot:
        self._interrupted.append(at)
        return self._enter(event.task, step)

    def _enter(self, task: int, step: int) -> Spot:
        life = self.lives[task]
        life.steps.append(step)
        life.statuses.append("running")
        return self._paused.pop(task, None) or Spot(task, None, 0, 0, None)

    def _wait(self, event: ev.Wait, step: int, at: Spot) -> Spot:
        self._paused[event.task] = at
        if event.task in self._woken_early:
            self._woken_early.remove(event.task)
            return self._suspend(event.task, "ready", step, at)
        return self._suspend(event.task, "waiting", step, at)

    def _cancel(self, event: ev.Cancel, step: int, at: Spot) -> Spot:
        self.cancels[event.task].append(step)
        return at

    def _end(self, event: ev.End, step: int, at: Spot) -> Spot:
        self._task_steps.append(step)
        return self._suspend(event.task, event.outcome, step, at)

    def _suspend(self, task: int, status: Status, step: int, at: Spot) -> Spot:
        life = self.lives[task]
        life.steps.append(step)
        life.statuses.append(status)
        if at.task != task:
            return at
        return self._interrupted.pop() if self._interrupted else NOWHERE


def _expect(is_sound: bool) -> None:
    """What every recording satisfies, and a damaged file may not."""
    if not is_sound:
        raise LookupError
