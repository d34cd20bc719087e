"""Names the library object that a task waits for, such as a pool or a lock, and who holds it.

The object is the innermost `self` among the library's frames that keeps the task's future in its
line of waiters, and that some task holds. `leases` finds those tasks.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from types import FrameType, MethodType
from typing import Any, NamedTuple

from tracer.classes import module_of
from tracer.findings.leases import Leases, is_library, reachable, referents
from tracer.findings.run import RunView
from tracer.findings.source import code_of
from tracer.findings.source_queries import acquired_at
from tracer.findings.wording import Words
from tracer.loop.clock import package_of
from tracer.recording.asyncio_adapter.endpoints import endpoint_in, library_frames, variables
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of
from tracer.recording.places import Place

_MAY_BE_QUEUED = ("future", "event", "condition", "get", "task")
_ENTERING = ("__aenter__", "acquire")
_MOST_LINES = 3
_FREE_TASKS, _TASKS_PER_LOOK, _STEPS_PER_TASK = 1_000, 10, 500


class Contention(NamedTuple):
    """A library's object that tasks queue for. `holds` has each holder, and since which line."""

    key: int
    name: str
    holds: list[tuple[TaskRecord, Place | None]]
    is_exclusive: bool
    """Whether every holder came in as the waiters try to, so that only its leaving can help."""

    def text(self, words: Words) -> str:
        by_line = defaultdict[str, list[TaskRecord]](list)
        for task, since in self.holds:
            by_line[f" since {since}" if since else ""].append(task)
        parts = [words.names(tasks) + since for since, tasks in by_line.items()]
        more = ["others"] if len(parts) > _MOST_LINES else []
        return f"{self.name}, held by {', and by '.join([*parts[:_MOST_LINES], *more])}"


class Budget:
    """Limits how often a run that goes on looks for holders, as each look visits every task."""

    def __init__(self, run: RunView) -> None:
        self._run, self._spent = run, 0

    def allows(self) -> bool:
        tasks = self._run.tasks
        cost = _TASKS_PER_LOOK + (len(tasks.live) if tasks else 0)
        if is_allowed := self._spent <= _FREE_TASKS + self._run.step // _STEPS_PER_TASK:
            self._spent += cost
        return is_allowed


class _Call(NamedTuple):
    """A task's wait inside a library. `objects` are the frames' `self`, innermost first."""

    frames: list[FrameType]
    objects: list[Any]
    future: object


class LibraryWaits:
    """The waits of one moment. It keeps the program's objects alive, so it must not be kept."""

    def __init__(self, run: RunView, tasks: Collection[TaskRecord]) -> None:
        self._run = run
        self._tasks = tasks
        self._calls: dict[TaskRecord, _Call] = {}
        self._queued: dict[TaskRecord, bool] = {}
        self._contentions: dict[int, Contention | None] = {}

    def frames(self, task: TaskRecord) -> list[FrameType]:
        """The library frames in which a task waits, innermost first."""
        return self._call(task).frames

    def name_of(self, task: TaskRecord) -> str | None:
        """The library's object or function that a task has called, and still waits in."""
        if not self.is_queued(task):
            return None
        frame = next(each for each in self.frames(task)[::-1] if _is_installed(each))
        if is_library(owner := variables(frame).get("self"), self._run.files):
            return _class_name(owner)
        return f"{package_of(frame)}.{frame.f_code.co_qualname} to return"

    def is_queued(self, task: TaskRecord) -> bool:
        """Whether a task waits inside an installed library, and not for I/O."""
        if task not in self._queued:
            frames = self._call(task).frames if task.reason in _MAY_BE_QUEUED else []
            self._queued[task] = any(map(_is_installed, frames)) and endpoint_in(frames) is None
        return self._queued[task]

    def is_in_library(self, task: TaskRecord) -> bool:
        return task.reason != "timer" and any(map(_is_installed, self._call(task).frames))

    def is_entering(self, task: TaskRecord) -> bool:
        """Whether a task waits to acquire something of a library's."""
        return self.is_queued(task) and bool(self._entering(task))

    def contention(self, task: TaskRecord) -> Contention | None:
        for obj in self._call(task).objects if self.is_queued(task) else ():
            if id(obj) not in self._contentions:
                self._contentions[id(obj)] = self._examine(obj)
            if found := self._contentions[id(obj)]:
                return found
        return None

    def _entering(self, task: TaskRecord) -> list[object]:
        """The library's objects whose `__aenter__` or `acquire` a task is in."""
        frames = (f for f in self.frames(task) if f.f_code.co_name in _ENTERING)
        return [variables(frame).get("self") for frame in frames if _is_installed(frame)]

    def _call(self, task: TaskRecord) -> _Call:
        if task not in self._calls:
            live, files = task.task(), self._run.files
            frames = library_frames(task.coroutine, files)
            # Before Python 3.12, the library's `wait_for` waits in a task of its own.
            helper = task.children[0] if task.reason == "task" and task.children else None
            if helper and helper.is_librarys and any(map(_is_installed, frames)):
                coroutine = helper.coroutine
                if not self._run.places.innermost(coroutine):  # A server's handler is no helper.
                    live, frames = helper.task(), library_frames(coroutine, files) + frames
            owners = (variables(frame).get("self") for frame in frames if _is_installed(frame))
            objects = {id(each): each for each in owners if is_library(each, files)}
            self._calls[task] = _Call(
                frames, [*objects.values()], getattr(live, "_fut_waiter", None)
            )
        return self._calls[task]

    @cached_property
    def _leases(self) -> Leases:
        return Leases(self._run.places, code_of(self._run.sources), self._tasks)

    @cached_property
    def _callers(self) -> dict[int, list[TaskRecord]]:
        """The tasks that are in a method of each library object."""
        callers = defaultdict(list)
        for task in self._tasks:
            for obj in self._call(task).objects:
                callers[id(obj)].append(task)
        return callers

    def _examine(self, pool: object) -> Contention | None:
        callers = self._callers[id(pool)]
        if not (len(callers) > 1 or self._leases.leads_to(pool) or any(_owners(pool))):
            return None
        if not (waiters := self._waiters(pool, callers)):
            return None
        fence = {id(obj) for task in waiters for obj in self._call(task).objects}
        entries = [each for task in waiters for each in self._entering(task)]
        is_lock = any(each is pool for each in entries)
        roots = self._leases.on(pool, fence, waiters, is_lock=is_lock)
        holds = [(root.task, root.since) for root in roots]
        known = waiters | {task for task, _ in holds}
        if is_lock:
            holds += [(t, self._since(t)) for t in dict.fromkeys(_owners(pool)) if t not in known]
        else:
            inside = [task for task in callers if task not in known and task.is_blocked]
            holds += [(task, self._place(task)) for task in inside]
        if not holds:
            return None
        blocks = (root for root in roots if type(root.value) is MethodType)
        alike = {(r.task, r.since) for r in blocks if type(r.value.__self__) in map(type, entries)}
        is_exclusive = is_lock or alike == set(holds)
        is_exclusive &= waiters.issuperset(callers)  # Or it is changing hands.
        holds = sorted(dict.fromkeys(holds), key=lambda hold: hold[0].number)
        return Contention(id(pool), _class_name(pool), holds, is_exclusive)

    def _waiters(self, pool: object, callers: list[TaskRecord]) -> set[TaskRecord]:
        """Those of an object's callers whose futures it keeps, in order to wake them."""
        wanted = {id(self._call(task).future): task for task in callers if self.is_queued(task)}
        waiters = set()
        for obj, _ in reachable([pool]):
            if task := wanted.pop(id(obj), None):
                waiters.add(task)
            if not wanted:
                break
        return waiters

    def _place(self, task: TaskRecord) -> Place | None:
        return self._run.places.innermost(task.coroutine) or task.origin

    def _since(self, task: TaskRecord) -> Place | None:
        """The line of the `acquire` that a task called last, as far as its source tells."""
        code = code_of(self._run.sources)
        stack = self._run.places.of_coroutine(task.coroutine)
        return next(filter(None, (acquired_at(code, place) for place in reversed(stack))), None)


def _class_name(obj: object) -> str:
    """An object's class with its package, as in "an anyio.Lock"."""
    name = f"{module_of(type(obj)).partition('.')[0]}.{type(obj).__name__}"
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def _is_installed(frame: FrameType) -> bool:
    """Whether a frame that is not the user's is an installed library's."""
    package = package_of(frame)
    return package not in sys.stdlib_module_names and package != "tracer"


def _owners(lock: object) -> Iterator[TaskRecord]:
    """The tasks that a lock refers to, itself or in a set, as its owner or its borrowers."""
    for value in referents(lock):
        yield from filter(None, map(record_of, value if type(value) is set else [value]))
