"""The steps filed by task, object and queue, so that any question about one is a look-up."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal, TypeAlias, cast

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.header import Function, Header
from tracer.trace.replay import Content, Fields, Replay, apply_change, first_content
from tracer.trace.values import Ref, Value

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

    def status_at(self, step: int) -> Status:
        return self.statuses[max(bisect_right(self.steps, step) - 1, 0)]


NOWHERE = Spot(None, None, 0, 0, None)
_MOST_REBUILT = 32
"""An unchanging object of up to this many items is rebuilt at each look, to spare the memory."""
_LONGEST_TASK_NAME = 24


def is_on_thread(task: int, status: Status) -> bool:
    """Whether a task runs on its own thread. Its waits only mark where other steps come between."""
    return task < 0 and status in ("ready", "running", "waiting")


class Index:
    """The index holds sorted lists of step numbers, which `bisect` searches."""

    def __init__(self, header: Header, events: Sequence[ev.Event]) -> None:
        self.header = header
        self.events = events
        self.spots: list[Spot] = []
        self.lines: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))
        """For each line number, in whatever file, its `Line` steps."""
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
        self.task_steps: list[int] = []
        """Where a task is created or ends."""
        self.queue_steps: defaultdict[ev.QueueName, list[int]] = defaultdict(list)
        """For each queue, where a job joins or leaves it."""
        self.task_events = bytearray(len(events))
        """For each step, 1 if it begins a tick or is about a task, and else 0."""
        self.derived: dict[object, Any] = {}
        """The results of the functions that run `once_per_run`."""
        self._replays: dict[int, Replay[Content]] = {}
        self.live_tasks: Replay[dict[int, int]] = Replay({}, self.task_steps, self._track_tasks)
        """The tasks that have not ended, each with its `Spawn`."""

    @cached_property
    def job_steps(self) -> list[int]:
        """Where a job joins or leaves any queue."""
        return sorted(chain.from_iterable(self.queue_steps.values()))

    @cached_property
    def queued_jobs(self) -> Replay[dict[int, int]]:
        """The jobs in any queue, each with its `Enqueue`."""
        return Replay({}, self.job_steps, self._track_jobs)

    @cached_property
    def task_names(self) -> dict[int, str]:
        """A name for each task, with a number where several share one: `worker#2`."""
        names = self._base_names()
        totals, seen = Counter(names.values()), dict[str, int]()
        for task, name in names.items():
            if totals[name] > 1:
                number = seen[name] = seen.get(name, 0) + 1
                names[task] = f"{name}#{number}"
        return names

    def _base_names(self) -> dict[int, str]:
        """A task goes by the name that the program gave it, its `name` argument or its function.

        Namesakes that are not of one kind, which numbers would suggest, are told apart.
        """
        events: Any = self.events
        names: dict[int, str] = {}
        first_functions: dict[str, str] = {}
        mixed: set[str] = set()
        for task, life in self.lives.items():
            spawn = events[life.spawned]
            name = spawn.name
            if life.scope is not None:
                name = name if spawn.named else self._name_argument(life.scope) or name
                if first_functions.setdefault(name, spawn.name) != spawn.name:
                    mixed.add(name)
            names[task] = name
        for (task, name), life in zip(names.items(), self.lives.values(), strict=True):
            if life.scope is None:
                is_namesake = name in first_functions and not events[life.spawned].named
                if is_namesake and self._runs_only_library(life):
                    names[task] = f"{name} (library)"
            elif name in mixed and name != (function := events[life.spawned].name):
                names[task] = f"{function}({name})"
        return names

    def _name_argument(self, scope: int) -> str | None:
        """The argument `name` of a call or of the call that it closes over, if it suits a task."""
        call: Any = self.birth(scope)
        for birth in (call,) if call.outer is None else (call, self.birth(call.outer)):
            if type(birth) is not ev.Call:
                continue
            parameters = self.header.functions[birth.function].parameters[: len(birth.args)]
            name = birth.args[parameters.index("name")] if "name" in parameters else None
            if isinstance(name, str) and 0 < len(name) <= _LONGEST_TASK_NAME:
                return name
        return None

    def _runs_only_library(self, life: Life) -> bool:
        """Whether a task that calls no code of the user's has run, and resumed no generator."""
        if life.statuses[2:3] in ([], ["cancelled"]):
            return False
        if life.steps[-1] < self.header.checkpoint and "waiting" not in life.statuses:
            return False  # It ended in the steps that were dropped.
        return not any(spot.line for spot in self.spots[life.steps[1] : life.steps[2] + 1])

    def runs_of(self, places: Iterable[tuple[int, int]]) -> list[int]:
        """The `Line` steps with the number of any `(file, line)`. The caller checks the file."""
        numbers = {line for _, line in places}
        return sorted(chain.from_iterable(self.lines.get(line, ()) for line in numbers))

    def function_of(self, scope: int) -> Function:
        return self.header.functions[cast(ev.Call, self.birth(scope)).function]

    def birth(self, target: int) -> ev.New | ev.Call | None:
        born = self.births.get(target)
        return None if born is None else self.events[born]  # type: ignore[return-value]

    def object_of(self, value: Value) -> ev.New | None:
        """The birth of the object that a value refers to, if it refers to one."""
        birth = self.birth(value.id) if type(value) is Ref else None
        return birth if type(birth) is ev.New else None

    def content(self, target: int, step: int) -> Content:
        """An object's or a scope's content, good until the next call for the same target."""
        if replay := self._replays.get(target):
            return replay.at(step)
        birth = self.birth(target)
        if birth is None:
            return {}
        first = first_content(birth, self.header.functions)
        if target not in self.changes and len(first) <= _MOST_REBUILT:
            return first
        replay = self._replays[target] = Replay(first, self.changes.get(target, ()), self._change)
        return replay.at(step)

    def fields(self, holder: int, step: int) -> Fields:
        """A scope's variables or an object's attributes, good as long as its `content` is."""
        replay = self._replays.get(holder)
        content = replay.at(step) if replay else self.content(holder, step)
        return content if isinstance(content, dict) else {}

    def is_changed(self, target: int, first: int, last: int) -> bool:
        """Whether any step from `first` to `last` changes an object itself."""
        changes = self.changes.get(target, ())
        return bisect_left(changes, first) < bisect_right(changes, last)

    def queued_at(self, step: int) -> int | None:
        """The `Enqueue` behind the tick that a step is in. The script's top level has none."""
        ticks = bisect_right(self.ticks, step)
        return self.queued_for(self.ticks[ticks - 1]) if ticks else None

    def queued_for(self, tick: int) -> int:
        """The `Enqueue` of the job that a `Tick` runs."""
        return self.enqueued[cast(ev.Tick, self.events[tick]).job]

    def job(self, queued: int) -> ev.Enqueue:
        return cast(ev.Enqueue, self.events[queued])

    def before_clock(self, first: int, last: int) -> int:
        """The last step of a range, less any moves of the clock, which belong to the next tick."""
        while last > first and type(self.events[last]) is ev.Clock:
            last -= 1
        return last

    def end_of_tick(self, tick: int, earliest: int = 0) -> int:
        """The last step of a tick, by its number. The script's top level is tick 0."""
        after = self.ticks[tick] if tick < len(self.ticks) else len(self.events)
        return self.before_clock(earliest, after - 1)

    def is_creation(self, step: int) -> bool:
        """Whether a step creates a task for later. One that starts at once tells of that itself."""
        events, after = self.events, step + 1
        return type(events[step]) is ev.Spawn and (
            after == len(events) or type(events[after]) is not ev.Run
        )

    def is_cancelling(self, task: int, step: int) -> bool:
        """Whether a task has been asked to stop, and has not run since."""
        life, cancels = self.lives[task], self.cancels.get(task, ())
        if not (asked := bisect_right(cancels, step)):
            return False
        since = bisect_right(life.steps, cancels[asked - 1])
        return "running" not in life.statuses[since : bisect_right(life.steps, step)]

    def _change(self, content: Content, steps: Sequence[int]) -> None:
        for step in steps:
            apply_change(content, self.events[step])

    def _track_tasks(self, tasks: dict[int, int], steps: Sequence[int]) -> None:
        for step in steps:
            event = self.events[step]
            if type(event) is ev.Spawn:
                tasks[event.task] = step
            elif type(event) is ev.End:
                tasks.pop(event.task, None)

    def _track_jobs(self, jobs: dict[int, int], steps: Sequence[int]) -> None:
        for step in steps:
            event = self.events[step]
            if type(event) is ev.Enqueue:
                jobs[event.job] = step
            elif type(event) is ev.Tick or type(event) is ev.Drop:
                jobs.pop(event.job, None)
