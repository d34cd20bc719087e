"""The tasks that are waiting at one moment: where each stands, for what, and on whom."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from tracer.findings import background_loops, source_queries
from tracer.findings.library_waits import Contention, LibraryWaits
from tracer.findings.run import RunView
from tracer.findings.source import Code, code_of
from tracer.findings.wording import Words, some
from tracer.loop.await_chain import frames_of
from tracer.loop.scheduler import SECOND
from tracer.recording.asyncio_adapter.endpoints import MAY_BE_IO, describe_io
from tracer.recording.asyncio_adapter.objects import Holdable, SharedBarrier, SharedQueue
from tracer.recording.asyncio_adapter.records import TaskRecord, Timer
from tracer.recording.places import Place
from tracer.trace.display import count, seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

FOR_TASKS = ("task", "gather", "group", "wait")
IDLE_CHECK_INTERVAL = SECOND // 2
"""How often the tasks of an idle loop are examined."""
_FOR_WORK = ("get", "event", "condition", "future", "io")
_BETWEEN_POLLS = ("timer", "turn", "event")
_FOR_EVER = 9 * 10**18
"""The delay that is recorded for `sleep(math.inf)`."""
_SERVING = ("serve_forever", "wait_closed", "sock_accept")
_OBJECTS = {
    "turn": "its next turn",
    "event": "an event to be set",
    "condition": "a condition to be notified",
    "get": "an item from an empty queue",
    "put": "room in a full queue",
    "future": "a future to get its result",
    "thread": "a thread",
    "io": "input or output",
}


class Waiting:
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self.run = run
        self.main = tasks.main if tasks.main and not tasks.main.outcome else None
        self.tasks = list(tasks.live.values())
        self.running = tasks.current
        """The task whose tick is running, if the run is examined in the middle of one."""
        self._timers = tasks.timers
        self._stacks: dict[TaskRecord, list[Place]] = {}
        if self.running:
            self._stacks[self.running] = run.places.running()
        self._holders = cache(_holders)
        self.libraries = LibraryWaits(run, [t for t in self.tasks if t is not self.running])

    @cached_property
    def code(self) -> Code:
        return code_of(self.run.sources)

    def stack(self, task: TaskRecord) -> list[Place]:
        """The user's lines at which a task stands, outermost first."""
        if task not in self._stacks:
            self._stacks[task] = self.run.places.of_coroutine(task.coroutine)
        return self._stacks[task]

    def place(self, task: TaskRecord) -> Place:
        stack = self.stack(task)
        return stack[-1] if stack else task.origin or self.run.places.top

    def awaited_by(self, task: TaskRecord) -> list[TaskRecord]:
        """The unfinished tasks that a task waits for."""
        children = task.children if task.reason in FOR_TASKS else ()
        return [child for child in children if not child.outcome]

    def holders(self, task: TaskRecord) -> list[TaskRecord]:
        """The tasks that hold the lock, the permits or the connections that a task waits for."""
        if isinstance(task.shared, Holdable):
            return self._holders(task.shared)
        held = self.exclusive(task)
        return [*dict.fromkeys(holder for holder, _ in held.holds)] if held else []

    def exclusive(self, task: TaskRecord) -> Contention | None:
        """The library's lock or pool that a task waits for, if only its holders can free it."""
        held = self.libraries.is_entering(task) and self.libraries.contention(task)
        return held if held and held.is_exclusive and self._knows_all_holders else None

    @cached_property
    def _knows_all_holders(self) -> bool:
        """A task in any other call of a library may be using one of a pool's connections."""
        libraries = self.libraries
        return not self.running and all(
            not libraries.is_in_library(task)
            or libraries.is_entering(task)
            or task.reason == "group"
            for task in self.tasks
            if self.stack(task)
        )

    @cached_property
    def awaiters(self) -> dict[TaskRecord, list[TaskRecord]]:
        awaiters = defaultdict(list)
        for task in self.tasks:
            for child in self.awaited_by(task):
                awaiters[child].append(task)
        return dict(awaiters)

    @cached_property
    def timers(self) -> list[Timer]:
        """The pending timers, other than those of sleeps."""
        jobs = (job for _, _, job in self.run.scheduler.timers if not job._cancelled)
        return [self._timers[id(job)] for job in jobs if id(job) in self._timers]

    def with_awaited(self, roots: Sequence[TaskRecord]) -> dict[TaskRecord, None]:
        """These tasks and all that they wait for, however indirectly, in a fixed order."""
        found, todo = dict[TaskRecord, None](), list(reversed(roots))
        while todo:
            if (task := todo.pop()) not in found:
                found[task] = None
                todo += reversed(self.awaited_by(task))
        return found

    def with_awaiters(
        self, tasks: Sequence[TaskRecord], *, needs_only_one: bool = False
    ) -> dict[TaskRecord, None]:
        """These tasks and all that wait for nothing else, however indirectly.

        With `needs_only_one`, also those that need one of them among other tasks.
        """
        found, todo, seen = dict.fromkeys(tasks), [*dict.fromkeys(tasks)], Counter[TaskRecord]()
        while todo:
            for parent in self.awaiters.get(todo.pop(), ()):
                seen[parent] += 1
                is_held = needs_only_one and parent.needs_all
                if parent not in found and (is_held or seen[parent] == self._child_counts[parent]):
                    found[parent] = None
                    todo.append(parent)
        return found

    @cached_property
    def _child_counts(self) -> Counter[TaskRecord]:
        return Counter(parent for parents in self.awaiters.values() for parent in parents)

    def in_background_loop(self, task: TaskRecord) -> bool:
        return any(
            background_loops.in_background_loop(self.code, place) for place in self.stack(task)
        )

    def is_waiting_for_work(self, task: TaskRecord) -> bool:
        return task.reason in _FOR_WORK and not self._awaits_an_answer(task)

    def sleeps_to_a_purpose(self, task: TaskRecord) -> bool:
        """Whether a task is in a sleep that will end, and something is to follow when it does."""
        if task.reason != "timer" or task.delay >= _FOR_EVER or not self.stack(task):
            return False
        return task is self.main or task in self.awaiters or not self._is_parked(task)

    def _awaits_an_answer(self, task: TaskRecord) -> bool:
        """Whether a task that does one job waits for I/O, or for a timer that it set itself."""
        stack = self.stack(task)
        if not (task.origin and stack) or any(
            source_queries.is_repeated(self.code, place) for place in stack
        ):
            return False
        if task.reason == "future":
            return task in self._timer_setters
        frames = frames_of(task.coroutine)
        calls = {frame.f_code.co_name for frame in frames if not self.run.places.of_frame(frame)}
        is_idle = not calls.isdisjoint(_SERVING) or self._is_parked(task)
        return task.reason == "io" and not is_idle

    def _is_parked(self, task: TaskRecord) -> bool:
        """Whether a task only waits for shutdown: nothing is to follow, or its sleep has no end."""
        stack = self.stack(task)
        if source_queries.awaits_cancellation(self.code, stack[-1]):
            return True
        return task.reason == "timer" and (
            task.delay >= _FOR_EVER
            or all(source_queries.is_last_statement(self.code, place) for place in stack)
        )

    def poll_of(self, task: TaskRecord) -> Place | None:
        """The line at which a task stands in a polling loop, if it does."""
        if task.reason == "condition":  # `wait_for` has its loop in asyncio.
            return self.place(task)
        stack = reversed(self.stack(task) if task.reason in _BETWEEN_POLLS else [])
        return next(
            (place for place in stack if source_queries.poll_around(self.code, place)), None
        )

    def changes_state(self, task: TaskRecord) -> bool:
        """Whether a task is in a loop that changes something, and does not only poll."""
        return any(source_queries.changes_state(self.code, place) for place in self.stack(task))

    @cached_property
    def _timer_setters(self) -> set[TaskRecord | None]:
        return {timer.owner for timer in self.timers if not timer.is_timeout}

    def is_idle(self, task: TaskRecord) -> bool:
        """Whether a task has no work in hand, as a heartbeat or a worker with an empty queue."""
        stack, awaited = self.stack(task), self.awaited_by(task)
        asks_for_work = len(awaited) == 1 and awaited[0].principal and awaited[0].reason == "get"
        if self.is_waiting_for_work(task) or asks_for_work or not stack:
            return True
        if task.reason == "timer" and self._is_parked(task):
            return True
        if not self.in_background_loop(task) or (task.inbox and task.inbox.size):
            return False
        is_pausing = task.reason == "timer" and background_loops.is_pause(self.code, stack[-1])
        return not task.has_item or is_pausing

    def object_of(self, task: TaskRecord, words: Words) -> str:
        """What a task waits for, in words that follow "waits for"."""
        shared = task.shared
        if held := self.libraries.contention(task):
            return held.text(words)
        if task.reason in FOR_TASKS:
            children = self.awaited_by(task)
            if children == [task]:
                return "itself"
            return ("" if task.needs_all or len(children) < 2 else "one of ") + (
                words.names(children) or "other tasks"
            )
        if task.reason == "timer":
            return f"a sleep of {seconds(task.delay)} to end"
        if isinstance(shared, Holdable):
            return self._held(task, shared, words)
        if call := self.libraries.name_of(task):
            return call
        if isinstance(shared, SharedQueue) and task.reason == "join":
            return f"a queue with {count(shared.unfinished, 'unfinished item')} to be done"
        if isinstance(shared, SharedBarrier):
            return f"a barrier that {len(shared.waiters.tasks)} of {shared.parties} have reached"
        return self._io_of(task) or _OBJECTS.get(task.reason, "its first turn")

    def _io_of(self, task: TaskRecord) -> str | None:
        return describe_io(self.libraries.frames(task)) if task.reason in MAY_BE_IO else None

    def lines(self, tasks: Sequence[TaskRecord], words: Words, *, timed: bool = False) -> list[str]:
        """A line of evidence for each task. Tasks that make the same wait share a line."""
        groups = defaultdict(list)
        for task in tasks:
            alone = (task.reason in FOR_TASKS or task is self.running) and task
            held = self.libraries.contention(task)
            wait = (held.key,) if held else (task.reason, self._io_of(task) or task.shared, alone)
            groups[self.place(task), *wait].append(task)
        return some(groups.values(), lambda group: self._line(group, words, timed))

    def _line(self, group: list[TaskRecord], words: Words, timed: bool) -> str:
        task = group[0]
        place, verb = self.place(task), "waits" if len(group) == 1 else "wait"
        callers = [str(each) for each in self.stack(task)[-3:-1]][::-1]
        via = f" (from {', '.join(callers)})" if callers else ""
        if task is self.running:
            return f"{words.name(task)} holds the loop at {place}{via}"
        still = " waiting" if self.libraries.contention(task) else ""
        since = f",{still} since {words.time(min(each.now for each in group))}"
        line = f"{words.names(group)} {verb} at {place}{via} for {self.object_of(task, words)}"
        return line + since if timed and task.started else line

    def _held(self, task: TaskRecord, shared: Holdable, words: Words) -> str:
        if task.reason == "semaphore":
            holders = self.holders(task)
            held = f"held by {words.names(holders)}" if holders else "with no permit left"
            return f"a semaphore {held}"
        if not (holds := shared.holds()):
            return "a lock"
        [(holder, since)] = holds
        who = "it took itself" if holder is task else f"{words.name(holder)} took"
        return f"a lock that {who}" + (f" at {since}" if since else "")

    def ignored_cancellations(self, tasks: Iterable[TaskRecord], words: Words) -> Iterator[str]:
        for task in tasks:
            request = task.cancellation
            if request and task.is_cancelling and (task.is_blocked or request.now < task.now):
                how = words.cancellation(request)
                yield f"{words.name(task)} was cancelled {how}, but did not stop"

    def chain(self, start: TaskRecord) -> Iterator[TaskRecord]:
        """A task, then those that it waits on, however indirectly: each once, depth first."""
        seen, expanded, todo = set(), set(), [start]
        while todo:
            if (task := todo.pop()) not in seen and not task.outcome:
                seen.add(task)
                yield task
                if task.shared not in expanded or not isinstance(task.shared, Holdable):
                    todo += reversed(self.holders(task))
                expanded.add(task.shared)
                todo += reversed(self.awaited_by(task))


def _holders(shared: Holdable) -> list[TaskRecord]:
    return list(dict.fromkeys(holder for holder, _ in shared.holds()))
