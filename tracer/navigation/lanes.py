"""Lays a run out as a timeline, with its tasks packed into lanes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from heapq import heappop, heappush
from itertools import islice, pairwise
from typing import Literal, TypeAlias, cast

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.index import Life
from tracer.trace.model import Trace

Activity: TypeAlias = Literal["running", "polling", "ready", "in-flight", "blocked"]
"""A task that is `in-flight` waits for time or the outside world; a `blocked` one, for a task. One
that is `polling` runs again and again without changing anything."""

_IN_FLIGHT_REASONS = frozenset({"ticks", "turn", "timer", "immediate", "thread", "io"})
_IDLE = (ev.Tick, ev.Line, ev.Call, ev.Return, ev.Enqueue)
_SAMPLED_RUNS = 8
_ENDS = ("returned", "raised", "cancelled")


class Lane(Struct, frozen=True):
    """Tasks of one function that never overlap, oldest first."""

    name: str
    tasks: list[int]
    is_shared: bool
    """Whether it is named for the function, and not for its one task."""


class Lanes:
    """A run's lanes. A task takes over that of an ended one, so a limit of two makes two lanes."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._lives = lives = trace.index.lives
        tasks = [task for task in lives if task != ev.SCRIPT] or list(lives)
        self._kept = max(min(trace.header.checkpoint, len(trace)) - 1, 0)
        """The first step that is a moment of the run, and no stand-in for dropped ones."""
        self.start = max(lives[tasks[0]].spawned if tasks else 0, self._kept)
        """The step at which the first lane begins."""
        functions: defaultdict[str, list[int]] = defaultdict(list)
        for task in tasks:
            functions[self._function(lives[task])].append(task)
        self.lanes: list[Lane] = []
        for function, alike in functions.items():
            packed = self._pack(alike)
            is_shared = len(packed) < len(alike)
            self.lanes += [
                Lane(f"{function}()" if is_shared else trace.task_names[lane[0]], lane, is_shared)
                for lane in packed
            ]
        self.lane_of = {task: at for at, lane in enumerate(self.lanes) for task in lane.tasks}

    def start_of(self, lane: Lane) -> int:
        return self._lives[lane.tasks[0]].spawned

    def task_in(self, lane: Lane, step: int) -> int:
        """The lane's latest task to have begun by this step, or else its first."""
        position = bisect_right(lane.tasks, step, key=lambda task: self._lives[task].spawned)
        return lane.tasks[max(position - 1, 0)]

    def cells(self, lane: Lane, edges: list[int]) -> list[tuple[int, Activity] | None]:
        """Give a lane's task and activity in each column. `edges` are the columns' first steps."""
        cells: list[tuple[int, Activity] | None] = []
        for first, stop in pairwise(edges):
            last = max(first, stop - 1)
            task = self.task_in(lane, last)
            life = self._lives[task]
            low = max(bisect_left(life.steps, first) - 1, 0)
            high = bisect_right(life.steps, last)
            # An async function starts at its call, so it is never shown ready before that.
            is_unborn = not high or (high == 1 and not self._trace.index.is_creation(life.spawned))
            if is_unborn or life.statuses[low] in _ENDS or first >= len(self._trace):
                cells.append(None)
            elif task < 0 or self._is_beside_thread(life, first):
                cells.append((task, "running"))
            elif self._kept and last <= self._kept:
                status = life.statuses[high - 1]
                activity = "running" if status == "running" else self._activity(life, high - 1)
                cells.append(None if status in _ENDS else (task, activity))
            elif self._trace.index.spots[first].task == task or (
                "running" in life.statuses[low + 1 : min(high, low + 5)]
            ):
                cells.append((task, "polling" if self._polls(life, low + 1, high) else "running"))
            else:
                is_over = life.statuses[high - 1] in _ENDS
                cells.append((task, self._activity(life, low if is_over else high - 1)))
        return cells

    def in_flight(self, edges: list[int]) -> list[int]:
        """Count in each column the tasks that are in flight, or are about to resume from that.

        They are counted where the clock moves, if it does: no task is then between two waits.
        """
        clocks, samples = self._trace.index.clocks, []
        for first, stop in pairwise(edges):
            moves = clocks[(at := bisect_left(clocks, first)) : at + 1]
            samples.append(moves[0] if moves and moves[0] < stop else first)
        return [self._count_in_flight(step) if step < len(self._trace) else 0 for step in samples]

    def _count_in_flight(self, step: int) -> int:
        live = self._trace.index.live_tasks.at(step)
        lives = (self._lives[task] for task in live if task in self.lane_of)
        return sum(self._is_in_flight(life, bisect_right(life.steps, step) - 1) for life in lives)

    def _is_beside_thread(self, life: Life, step: int) -> bool:
        """Tell whether a task is running at a step that belongs to a thread."""
        return (self._trace.index.spots[step].task or 0) < 0 and life.status_at(step) == "running"

    def _polls(self, life: Life, low: int, high: int) -> bool:
        """Tell whether a task runs many times in a column, and at first changes nothing."""
        runs = (at for at in range(low, high - 1) if life.statuses[at] == "running")
        sample = list(islice(runs, _SAMPLED_RUNS))
        return len(sample) == _SAMPLED_RUNS and all(
            isinstance(self._trace.events[step], _IDLE)
            for at in sample
            for step in range(life.steps[at], life.steps[at + 1])
        )

    def _is_in_flight(self, life: Life, position: int) -> bool:
        if life.statuses[position] == "running":
            position += 1
        elif isinstance(self._trace.events[life.steps[position]], ev.Enqueue):
            position -= 1
        event = self._trace.events[life.steps[min(position, len(life.steps) - 1)]]
        return isinstance(event, ev.Wait) and event.reason in _IN_FLIGHT_REASONS

    def _activity(self, life: Life, position: int) -> Activity:
        event = self._trace.events[life.steps[position]]
        if life.statuses[position] == "waiting" and isinstance(event, ev.Wait):
            return "in-flight" if event.reason in _IN_FLIGHT_REASONS else "blocked"
        # A running task stands still while one that it started has its first run.
        return "blocked" if life.statuses[position] == "running" else "ready"

    def _function(self, life: Life) -> str:
        if life.scope is None:
            return cast(ev.Spawn, self._trace.events[life.spawned]).name
        return self._trace.function_of(life.scope).name

    def _end(self, life: Life) -> int:
        return life.steps[-1] if life.statuses[-1] in _ENDS else len(self._trace)

    def _pack(self, tasks: list[int]) -> list[list[int]]:
        lanes: list[list[int]] = []
        ends: list[tuple[int, int]] = []
        for task in tasks:
            life = self._lives[task]
            if ends and ends[0][0] < life.spawned:
                lane = heappop(ends)[1]
            else:
                lane = len(lanes)
                lanes.append([])
            lanes[lane].append(task)
            heappush(ends, (self._end(life), lane))
        return lanes
