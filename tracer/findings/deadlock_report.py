"""The wording of a deadlock: who waits for whom, and what went wrong earlier."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tracer.findings.lost_exceptions import earlier_deaths
from tracer.findings.wait_graph import cycle_among
from tracer.findings.waiting import FOR_TASKS, Waiting
from tracer.findings.wording import Words, some
from tracer.recording.asyncio_adapter.objects import Holdable, SharedQueue
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.recording.places import Place
from tracer.trace.display import count
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_ENDINGS = {"returned": "returned", "raised": "failed", "cancelled": "was cancelled"}


def beside_timers(waiting: Waiting, tasks: Tasks, stuck: list[TaskRecord]) -> Finding:
    known = set(stuck)
    awake = [t for t in waiting.tasks if t not in known and t.reason in ("timer", "turn")]
    who = Words(waiting.run).names(awake) or "a timer"
    return DeadlockReport(waiting, tasks, stuck).finding(
        f"meanwhile the loop was kept alive by {who}"
    )


class DeadlockReport:
    def __init__(self, waiting: Waiting, tasks: Tasks, stuck: Sequence[TaskRecord]) -> None:
        self._waiting = waiting
        self._tasks = tasks
        self._run = waiting.run
        self._words = Words(waiting.run)
        self._cycle = cycle_among(waiting, stuck)
        self._known = set(stuck)
        first = [*self._cycle, *(waiting.chain(waiting.main) if waiting.main else ())]
        self._stuck = [task for task in dict.fromkeys([*first, *stuck]) if task in self._known]

    def finding(self, *notes: str) -> Finding:
        place, lines, step = self.parts()
        return self._words.finding("deadlock", place, lines[0], [*lines[1:], *notes], step)

    def parts(self) -> tuple[Place, list[str], int]:
        """The finding's line, its message followed by its evidence, and its step."""
        run, waiting, words = self._run, self._waiting, self._words
        if not self._stuck:
            place = run.places.here() or run.places.top
            return place, ["the event loop has nothing left to run, and nothing stops it"], 0
        task = self._culprit()
        message = f"{words.name(task)} waits for ever for {waiting.object_of(task, words)}"
        if len(self._cycle) > 1:
            message = f"{words.names(self._cycle)} wait for each other"
        place = waiting.place(task)
        lines = [message, f"{place}: {place.code}", *waiting.lines(self._stuck, words)]
        causes = list(dict.fromkeys(self._causes()))
        step = max(each.step for each in self._stuck)
        lines += [*earlier_deaths(run, self._tasks, words), *some(causes)]
        return place, lines, step

    def _culprit(self) -> TaskRecord:
        """The task whose line says most: one that waits on an object, not on another task."""
        if self._cycle:
            return max(self._cycle, key=lambda task: (task.reason not in FOR_TASKS, task.step))
        waiting, main = self._waiting, self._waiting.main
        chain = [task for task in waiting.chain(main) if task in self._known] if main else []
        ends = [task for task in chain or self._stuck if not waiting.awaited_by(task)]
        # Whoever holds what the others want is further along the chain.
        wanted = {task.shared: task for task in ends}
        held = {s for s, t in wanted.items() if not all(h.outcome for h in waiting.holders(t))}
        roots = [task for task in ends if task.shared not in held]
        task = min(roots or ends or self._stuck, key=lambda task: task.reason == "get")
        if waiting.libraries.is_in_library(task):
            # Middleware waits for its handler unseen, and the handler may wait for a pool.
            task = next(filter(waiting.libraries.contention, [task, *self._stuck]), task)
        # A test runner's main task may only wait for the one that it has handed the test to.
        has_line = waiting.stack(task) or task.origin
        return task if has_line else next(filter(waiting.stack, self._stuck), task)

    def _causes(self) -> Iterator[str]:
        """The earlier events that may explain the deadlock, such as a lock never released."""
        words = self._words
        for shared in dict.fromkeys(task.shared for task in self._stuck):
            if isinstance(shared, Holdable):
                for holder, since in shared.holds():
                    if holder.outcome:
                        took = f"what it took at {since}" if since else "it"
                        yield f"{self._ending(holder)} without releasing {took}"
                    elif holder.shared is shared and holder.reason == "semaphore" and since:
                        yield f"{words.name(holder)} never released what it took at {since}"
            elif isinstance(shared, SharedQueue) and shared.waiters.tasks:
                for taker, items in shared.owed.items():
                    yield f"{words.name(taker)} took {count(items, 'item')} with no task_done()"
                if left := shared.unfinished - sum(shared.owed.values(), shared.owed_by_others):
                    yield f"{count(left, 'item')} never left the queue"
        for held in filter(None, map(self._waiting.libraries.contention, self._stuck)):
            ended = (holder for holder, _ in held.holds if holder.outcome)
            yield from (f"{self._ending(holder)} without releasing it" for holder in ended)
        yield from self._waiting.ignored_cancellations(self._stuck, words)
        for task in self._tasks.cancelled:
            if task.cancellation and task.cancellation.reason != "shutdown":
                how = words.cancellation(task.cancellation)
                yield f"earlier, {words.name(task)} was cancelled {how}"

    def _ending(self, task: TaskRecord) -> str:
        assert task.outcome
        return f"{self._words.name(task)} {_ENDINGS[task.outcome]} at {self._words.time(task.now)}"
