"""The state of a run after one step. Each part is worked out when it is asked for."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import cast

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.index import Index, Spot, Status
from tracer.trace.plain import plain
from tracer.trace.values import Group, Value


class Frame(Struct, frozen=True):
    """One call on a task's stack, or a module's globals. `variables` are recorded values."""

    scope: int
    function: str
    file: str
    line: int
    variables: dict[str, Value]


class Task(Struct, frozen=True):
    """A task at one step. It took its `status` at step `since`; `wait` is why it last stopped."""

    id: int
    name: str
    status: Status
    since: int
    spot: Spot
    wait: ev.Wait | None


class State:
    """The variables, tasks, queues, clock and output of a run, as they stood after one step."""

    def __init__(self, index: Index, step: int) -> None:
        self.step = step
        self._index = index

    @property
    def spot(self) -> Spot:
        """The task, scope and line of this step."""
        return self._index.spots[self.step]

    @property
    def tick(self) -> int:
        """How many ticks have begun. The script's top level is tick 0."""
        return bisect_right(self._index.ticks, self.step)

    @property
    def nanoseconds(self) -> int:
        moves = bisect_right(self._index.clocks, self.step)
        return cast(ev.Clock, self._index.events[self._index.clocks[moves - 1]]).now if moves else 0

    @property
    def clock(self) -> float:
        """Virtual seconds since the start."""
        return self.nanoseconds / 1e9

    @property
    def output(self) -> str:
        """Standard output so far."""
        outputs = self._index.outputs
        steps = outputs[: bisect_right(outputs, self.step)]
        written = (cast(ev.Output, self._index.events[step]) for step in steps)
        return "".join(output.text for output in written if not output.stderr)

    @cached_property
    def variables(self) -> dict[str, object]:
        """Every visible variable, as plain Python data.

        Where names collide, what the running line sees wins, then its callers, then other tasks.
        """
        spots = [*(task.spot for task in self.tasks), self.spot]
        scopes = [
            *(frame for spot in spots[:-1] for frame in self.frames(spot)),
            *self.frames(self.spot),
            *self.globals,
            *reversed(list(self.visible_scopes(self.spot))),
        ]
        merged = {name: value for frame in scopes for name, value in frame.variables.items()}
        # Converted as one value, so that two names for one object stay one object.
        values = cast(tuple[object, ...], self.plain(Group("tuple", tuple(merged.values()))))
        return dict(zip(merged, values, strict=True))

    def plain(self, value: Value) -> object:
        """A recorded value as it stood at this step, as plain Python data."""
        return plain(self._index, value, self.step)

    @property
    def globals(self) -> list[Frame]:
        """The globals of each module that has begun, the program's own last."""
        begun = [scope for scope in self._index.modules if self._index.births[scope] <= self.step]
        return [self.scope(scope) for scope in reversed(begun)]

    def frames(self, spot: Spot) -> list[Frame]:
        """The stack at a spot, outermost first: for a waiting task, its chain of awaits."""
        frames = []
        at: Spot | None = spot
        while at:
            if at.scope is not None:
                frames.append(self.scope(at.scope, at.line))
            at = at.caller
        return frames[::-1]

    def visible_scopes(self, spot: Spot) -> Iterator[Frame]:
        """A spot's own scope, then those that it closes over."""
        scope, before = spot.scope, len(self._index.events)
        while scope is not None and self._index.births.get(scope, before) < before:
            yield self.scope(scope, spot.line if scope == spot.scope else 0)
            before = self._index.births[scope]
            call = self._index.birth(scope)
            scope = call.outer if isinstance(call, ev.Call) else None

    def scope(self, scope: int, line: int = 0) -> Frame:
        """A scope's variables. After its call has returned, only the captured ones are left."""
        function = self._index.function_of(scope)
        variables = {str(k): v for k, v in self._index.fields(scope, self.step).items()}
        returned = self._index.returns.get(scope, self.step) < self.step
        if returned and scope not in self._index.modules:
            variables = {name: variables[name] for name in function.captured if name in variables}
        file = self._index.header.sources[function.file].path
        return Frame(scope, function.name, file, line, variables)

    @property
    def task_ids(self) -> list[int]:
        """The tasks that have been created and have not ended, oldest first."""
        return list(self._index.live_tasks.at(self.step))

    @property
    def tasks(self) -> list[Task]:
        return [self.task(task) for task in self.task_ids]

    def task(self, task: int) -> Task:
        """A task that has been created by this step. It may have ended."""
        life, events, spots = self._index.lives[task], self._index.events, self._index.spots
        position = max(bisect_right(life.steps, self.step) - 1, 0)
        status, since = life.statuses[position], life.steps[position]
        # A wake-up is another task's step; this one still stands where it began to wait.
        stopped = life.steps[position - 1] if isinstance(events[since], ev.Enqueue) else since
        event = events[stopped]
        if self.spot.task == task:
            spot = self.spot
        elif status == "running":
            spot = self._last_spot_of(task)
        else:
            spot = spots[stopped] if spots[stopped].task == task else Spot(task, None, 0, 0, None)
        wait = event if isinstance(event, ev.Wait) else None
        return Task(task, self._index.task_names[task], status, since, spot, wait)

    def _last_spot_of(self, task: int) -> Spot:
        """Where a running task stands while one that it started has its first run."""
        spots, at = self._index.spots, self.step
        while (inner := spots[at].task) not in (task, None) and at > 0:
            life = self._index.lives[inner]
            at = min(at, life.steps[max(bisect_right(life.steps, at) - 1, 0)]) - 1
        return spots[at] if inner == task else Spot(task, None, 0, 0, None)

    @cached_property
    def queues(self) -> dict[ev.QueueName, list[ev.Enqueue]]:
        """The jobs of each queue that has any, in the order in which they will run."""
        queues: dict[ev.QueueName, list[ev.Enqueue]] = {}
        for step in self._index.queued_jobs.at(self.step).values():
            job = self._index.job(step)
            queues.setdefault(job.queue, []).append(job)
        queues.get("timers", []).sort(key=lambda timer: timer.due or 0)
        return queues

    def __eq__(self, other: object) -> bool:
        """By how the parts read, since `==` fails on NaN and on values that contain themselves."""
        parts = ("variables", "tasks", "queues", "nanoseconds", "output")
        return isinstance(other, State) and all(
            repr(getattr(self, part)) == repr(getattr(other, part)) for part in parts
        )

    def __repr__(self) -> str:
        return f"<State after step {self.step}: tick {self.tick}, t={self.clock:g}s>"
