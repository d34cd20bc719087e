"""One moment of a run, as every view shows it: its line, time, tasks, call stack and queues."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import islice

from msgspec import Struct

from tracer.table.queues import queues_of
from tracer.table.wording import (
    ON_THREAD,
    job_words,
    outcome_words,
    task_name,
    wait_reads_alike_until,
    wait_words,
    who_at,
)
from tracer.trace import events as ev
from tracer.trace.caching import lazy
from tracer.trace.display import safe
from tracer.trace.index import Spot, Status, is_on_thread
from tracer.trace.model import Trace
from tracer.trace.state import Task

_MOST_FRAMES = 100


class StackFrame(Struct, frozen=True):
    """One call, and the line at which it stands. `file` indexes the trace's sources."""

    task: int | None
    function: str
    file: int
    line: int


class TaskView(Struct, frozen=True):
    """A task at one moment. `words` say what it is doing: `calls a`, `waits 3 turns`, `ready`."""

    id: int
    name: str
    status: Status
    words: str
    spot: Spot


class QueueView(Struct, frozen=True):
    """The first jobs of a queue in words, in the order in which they will run, out of `size`."""

    name: ev.QueueName
    jobs: list[str]
    size: int


class Moment:
    """The run just after `step`. `Row.moment` gives a row's, whose words end at this step.

    `spot` is the line to mark. All text is safe to print, and each part is made when asked for.
    `turns` gives, for each `Wait` of a task's folded `sleep(0)` loops, the turns that are left.
    """

    def __init__(
        self,
        trace: Trace,
        step: int,
        spot: Spot | None = None,
        turns: Callable[[int], Mapping[int, int]] = lambda task: {},
    ) -> None:
        self._trace, self._index, self._turns = trace, trace.index, turns
        self.step = step
        self.spot = spot or self._index.spots[step]
        self.state = trace.state_at(step)
        """The variables, the clock and the output."""

    def task_ids(self, most: int | None = None) -> list[int]:
        """The tasks that have not ended, oldest first."""
        live = islice(self._index.live_tasks.at(self.step), most)
        return [task for task in live if task != self._unborn]

    @property
    def task_count(self) -> int:
        return len(self._index.live_tasks.at(self.step)) - (self._unborn is not None)

    def tasks(self, most: int | None = None) -> list[TaskView]:
        return [self.task(task) for task in self.task_ids(most)]

    def task(self, task: int) -> TaskView:
        """Any task that has been created by now. It may have ended."""
        now = self.state.task(task)
        running = [spot.task for spot in self._running]
        callees = running[running.index(task) + 1 :] if task in running else []
        name = task_name(self._trace, task)
        words = self._words(now, callees)
        status = "running" if is_on_thread(task, now.status) else now.status
        return TaskView(task, name, status, words, now.spot)

    def reads_alike_until(self, task: TaskView) -> int:
        """A step before which every later moment has this view of a task."""
        life = self._index.lives[task.id]
        after = bisect_right(life.steps, self.step)
        if task.id == self.state.spot.task or task.status not in ("ready", "waiting"):
            return self.step + 1
        until = life.steps[after] if after < len(life.steps) else len(self._trace)
        wait = self._trace.events[life.steps[after - 1]]
        if task.status == "waiting" and type(wait) is ev.Wait:
            return min(until, wait_reads_alike_until(self._index, wait, self.step))
        return until

    @lazy
    def call_stack(self) -> list[StackFrame]:
        """The calls that are running, outermost first. It is empty between two ticks."""
        return [frame for spot in self._running for frame in self.frames(spot)][-_MOST_FRAMES:]

    def frames(self, spot: Spot) -> list[StackFrame]:
        """One task's calls, outermost first. For a task that waits, they are its awaits."""
        frames: list[StackFrame] = []
        at: Spot | None = spot
        while at and len(frames) < _MOST_FRAMES:
            if at.scope is not None:
                function = safe(self._index.function_of(at.scope).name)
                frames.append(StackFrame(at.task, function, at.file, at.line))
            elif at.line:
                frames.append(StackFrame(at.task, who_at(self._trace, self.step), at.file, at.line))
            at = at.caller
        return frames[::-1]

    def queues(self, most: int = 12) -> list[QueueView]:
        """Each queue that the run uses, with up to `most` of its jobs."""
        trace, step = self._trace, self.step
        return [
            QueueView(
                name,
                [job_words(trace, self._index.job(queued)) for queued in queue.first(step, most)],
                queue.size(step),
            )
            for name, queue in queues_of(self._index).items()
        ]

    @lazy
    def _unborn(self) -> int | None:
        """An async function starts at its call, so it is never seen ready before it has run."""
        event = self._trace.events[self.step]
        if isinstance(event, ev.Spawn) and not self._index.is_creation(self.step):
            return event.task
        return None

    @lazy
    def _running(self) -> list[Spot]:
        """Where each task or callback on the call stack stands, outermost first."""
        index, events = self._index, self._trace.events
        running, step = list[Spot](), self.step
        while (task := (spot := index.spots[step]).task) is not None:
            life = index.lives[task]
            position = bisect_right(life.steps, step) - 1
            if life.statuses[position] == "running":
                running.append(spot)
            while position and life.statuses[position] != "running":
                position -= 1
            began = life.steps[position]
            if task <= ev.SCRIPT or not position or type(events[began]) is not ev.Run:
                return running[::-1]
            step = began - 1
        return [spot] * bool(spot.line) + running[::-1]

    def _words(self, task: Task, callees: list[int | None]) -> str:
        event = self._trace.events[task.since]
        if isinstance(event, ev.End):
            return outcome_words(self._trace, event, self.step)
        if is_on_thread(task.id, task.status):
            return ON_THREAD
        if task.status == "waiting" and task.wait:
            return wait_words(self._trace, task.wait, self.step)
        if task.status == "ready" and task.wait and task.wait.reason == "turn":
            left = self._turns(task.id).get(task.since, 1)
            return f"waits {left:,} turns" if left > 1 else "waits its turn"
        if callees and callees[0] is not None:
            return f"calls {task_name(self._trace, callees[0])}"
        return task.status
