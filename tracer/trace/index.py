"""One pass over the steps, after which any question about a step is a look-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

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
        self._spot = NOWHERE
        self._now = 0
        self._replays: dict[int, Replay[Content]] = {}
        self._read()
        self.live_tasks: Replay[dict[int, int]] = Replay({}, self._task_steps, self._track_task)
        """The tasks that have not ended, each with its `Spawn`."""
        self.queued_jobs: Replay[dict[int, int]] = Replay({}, self._job_steps, self._track_job)
        """The jobs in any queue, each with its `Enqueue`."""

    def birth(self, target: int) -> ev.New | ev.Call | None:
        event = self.events[self.births[target]] if target in self.births else None
        return event if isinstance(event, ev.New | ev.Call) else None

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
        if isinstance(event, ev.Spawn):
            tasks[event.task] = step
        elif isinstance(event, ev.End):
            tasks.pop(event.task, None)

    def _track_job(self, jobs: dict[int, int], step: int) -> None:
        event = self.events[step]
        if isinstance(event, ev.Enqueue):
            jobs[event.job] = step
        elif isinstance(event, ev.Tick | ev.Drop):
            jobs.pop(event.job, None)

    def _read(self) -> None:
        # Each reader returns the step's own spot, and leaves in `_spot` that of the next step.
        readers: dict[type, Callable[[Any, int], Spot]] = {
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
        note, changes, files = self.spots.append, self.changes, range(len(self.header.sources))
        event: Any
        try:
            for step, event in enumerate(self.events):
                kind = type(event)
                if kind is ev.Line:
                    at = self._spot
                    self._spot = Spot(at.task, at.scope, files[event.file], event.line, at.caller)
                    note(self._spot)
                elif kind in readers:
                    note(readers[kind](event, step))
                else:
                    changes[event.target].append(step)
                    note(self._spot)
        except (LookupError, OverflowError):
            raise TracerError(
                f"the trace is damaged: step {len(self.spots)} does not fit the steps before it"
            ) from None

    def _call(self, event: ev.Call, step: int) -> Spot:
        function, at = self.header.functions[event.function], self._spot
        _expect(self.births.setdefault(event.scope, step) == step)
        if function.name == MODULE:
            self.modules.append(event.scope)
        if at.scope is None and at.task is not None and self.lives[at.task].scope is None:
            self.lives[at.task].scope = event.scope
        self._spot = Spot(at.task, event.scope, function.file, function.line, at)
        return self._spot

    def _leave(self, event: ev.Return | ev.Yield, step: int) -> Spot:
        here = self._spot
        if isinstance(event, ev.Return):
            self.returns[event.scope] = step
        else:
            self._yielded[event.scope] = here
        # The frame is not on this stack at all when the collector closes another task's coroutine.
        frame: Spot | None = here
        while frame and frame.scope != event.scope:
            frame = frame.caller
        if frame:
            self._spot = frame.caller or NOWHERE
        return here

    def _resume(self, event: ev.Resume, step: int) -> Spot:
        left, at = self._yielded.pop(event.scope), self._spot
        _expect(isinstance(self.birth(event.scope), ev.Call))
        self._spot = Spot(at.task, event.scope, left.file, left.line, at)
        return self._spot

    def _output(self, event: ev.Output, step: int) -> Spot:
        self.outputs.append(step)
        return self._spot

    def _new(self, event: ev.New, step: int) -> Spot:
        _expect(self.births.setdefault(event.target, step) == step)
        return self._spot

    def _enqueue(self, event: ev.Enqueue, step: int) -> Spot:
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
        return self._spot

    def _drop(self, event: ev.Drop, step: int) -> Spot:
        self._job_steps.append(step)
        return self._spot

    def _tick(self, event: ev.Tick, step: int) -> Spot:
        job: Any = self.events[self.enqueued[event.job]]
        self.ticks.append(step)
        self._job_steps.append(step)
        self._interrupted.clear()
        if job.task is None or job.label:
            self._spot = NOWHERE
            return NOWHERE
        return self._enter(job.task, step)

    def _clock(self, event: ev.Clock, step: int) -> Spot:
        _expect(self._now <= event.now < _END_OF_TIME)
        self._now = event.now
        self.clocks.append(step)
        return self._spot

    def _spawn(self, event: ev.Spawn, step: int) -> Spot:
        _expect(event.task not in self.lives)
        self.lives[event.task] = Life(step, [step], ["ready"])
        self._task_steps.append(step)
        return self._spot

    def _run(self, event: ev.Run, step: int) -> Spot:
        self._interrupted.append(self._spot)
        return self._enter(event.task, step)

    def _enter(self, task: int, step: int) -> Spot:
        life = self.lives[task]
        life.steps.append(step)
        life.statuses.append("running")
        self._spot = self._paused.pop(task, Spot(task, None, 0, 0, None))
        return self._spot

    def _wait(self, event: ev.Wait, step: int) -> Spot:
        self._paused[event.task] = self._spot
        if event.task in self._woken_early:
            self._woken_early.remove(event.task)
            return self._suspend(event.task, "ready", step)
        return self._suspend(event.task, "waiting", step)

    def _cancel(self, event: ev.Cancel, step: int) -> Spot:
        self.cancels[event.task].append(step)
        return self._spot

    def _end(self, event: ev.End, step: int) -> Spot:
        self._task_steps.append(step)
        return self._suspend(event.task, event.outcome, step)

    def _suspend(self, task: int, status: Status, step: int) -> Spot:
        life, here = self.lives[task], self._spot
        life.steps.append(step)
        life.statuses.append(status)
        if here.task == task:
            self._spot = self._interrupted.pop() if self._interrupted else NOWHERE
        return here


def _expect(is_sound: bool) -> None:
    """What every recording satisfies, and a damaged file may not."""
    if not is_sound:
        raise LookupError
