"""asyncio's locks, queues and the like, as people think of them.

Each writes its own steps, at a cost that does not grow with its waiters or items. Who holds what
is kept whether or not the trace shows the object, since the findings need it.
"""

from __future__ import annotations

import asyncio
import weakref
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar

from tracer.loop.tasks import NativeFuture
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import classify
from tracer.recording.heap.shadows import Held, value_of
from tracer.recording.places import Place
from tracer.recording.recorder import Recorder
from tracer.trace.events import Batch, New, Set, Splice
from tracer.trace.values import Ref, Value

_MOST_DEBTORS = 10_000


class Roster:
    """Tasks in the order in which they came."""

    def __init__(self, heap: Heap) -> None:
        self.tasks: deque[TaskRecord] = deque()
        self._heap = heap
        self._id: int | None = None
        self._first_leaves: Splice | None = None

    def show(self) -> Ref:
        self._id = next(self._heap.numbers)
        self._first_leaves = Splice(self._id, 0, 1, ())
        self._heap.add(New(self._id, "list", "list", tuple(task.value for task in self.tasks)))
        return Ref(self._id)

    def add(self, task: TaskRecord) -> None:
        if self._id is not None:
            self._heap.add(Splice(self._id, len(self.tasks), 0, (task.value,)))
        self.tasks.append(task)

    def remove(self, task: TaskRecord) -> None:
        index = 0 if self.tasks[0] is task else self.tasks.index(task)
        del self.tasks[index]
        if self._id is not None:
            self._heap.add(Splice(self._id, index, 1, ()) if index else self._first_leaves)


class Shared:
    """What is known of one object that tasks wait on."""

    mirrored: ClassVar[dict[str, str]] = {}
    """The attributes that are shown as they are, each with its field's name."""

    def __init__(self, recorder: Recorder, obj: weakref.ref[Any]) -> None:
        self.object = obj
        self.waiters = Roster(recorder.heap)
        self.id: int | None = None
        """Its number in the trace, once it is shown."""
        self.on: tuple[Value, ...] = ()
        self._heap = recorder.heap
        self._add = recorder.journal.add
        self._held: dict[str, Held] = {}

    def show(self, obj: object) -> Ref:
        heap = self._heap
        if self.id is None:
            # The shadow is for attributes that the program adds, in a subclass or not.
            kind = replace(classify(type(obj), ()), is_view=True)
            shadow = heap.adopt(obj, kind)
            self.id, self.on = shadow.id, (shadow.value,)
            known = vars(obj)
            for attribute, field in self.mirrored.items():
                if attribute in known and (field != "maxsize" or known[attribute]):
                    self._held[field] = heap.capture(known[attribute])
            fields = self._fields({name: value_of(held) for name, held in self._held.items()})
            heap.add(New(self.id, "object", kind.name, tuple(chain(*fields.items()))))
        return Ref(self.id)

    def mirror(self, attribute: str, value: object) -> None:
        if self.id is not None:
            field, held = self.mirrored[attribute], self._heap.capture(value)
            if self._held.get(field, self) is not held and (field != "maxsize" or value):
                self._held[field] = held
                self._heap.add(Set(self.id, field, value_of(held)))

    def join(self, task: TaskRecord) -> None:
        self.waiters.add(task)

    def leave(self, task: TaskRecord, live: Any, wake_up: Any) -> None:
        """The task is about to go on, with what it waited for or with an exception."""
        self.waiters.remove(task)

    def _fields(self, mirrored: dict[str, Value]) -> dict[str, Value]:
        return {**mirrored, "waiters": self.waiters.show()}


class SharedEvent(Shared):
    mirrored: ClassVar = {"_value": "set"}


class SharedCondition(Shared):
    mirrored: ClassVar = {"_lock": "lock"}


class SharedBarrier(Shared):
    mirrored: ClassVar = {"_parties": "parties"}

    @property
    def parties(self) -> int:
        return int(getattr(self.object(), "_parties", 0))


class Holdable(Shared):
    passed_on = False
    """Whether any task but a holder has released it, so that holding it proves nothing."""

    @property
    def is_changing_hands(self) -> bool:
        """Whether a waiter has been woken, and is yet to run."""
        return not all(task.is_blocked for task in self.waiters.tasks)

    def holds(self) -> list[tuple[TaskRecord, Place | None]]:
        """Each holder, with the line at which it acquired."""
        raise NotImplementedError


class SharedLock(Holdable):
    holder: TaskRecord | None = None
    since: Place | None = None
    _freed: Batch | None = None

    def take(self, task: TaskRecord | None, place: Place | None) -> None:
        if task is not None and task.principal is not None:
            task, place = task.principal, task.origin
        self.holder, self.since = task, place
        if (target := self.id) is not None:
            takings = {} if task is None or task.takings is None else task.takings
            if (step := takings.get(place)) is None or step.target != target:
                step = takings[place] = _holding(target, task, place)
                if task is not None:
                    task.takings = takings
            self._add(step)

    def release(self, task: TaskRecord | None) -> None:
        if task is not self.holder:
            self.passed_on = True
        self.holder = self.since = None
        if self.id is not None:
            if self._freed is None:
                self._freed = _holding(self.id, None, None)
            self._add(self._freed)

    def holds(self) -> list[tuple[TaskRecord, Place | None]]:
        return [(self.holder, self.since)] if self.holder else []

    def _fields(self, mirrored: dict[str, Value]) -> dict[str, Value]:
        holder, since = self.holder and self.holder.value, self.since and str(self.since)
        return super()._fields({"holder": holder, "since": since})


def _holding(lock: int, task: TaskRecord | None, place: Place | None) -> Batch:
    holder, since = task and task.value, place and place.text
    return Batch(lock, (Set(lock, "holder", holder), Set(lock, "since", since)))


class SharedSemaphore(Holdable):
    mirrored: ClassVar = {"_value": "value"}

    def __init__(self, recorder: Recorder, obj: weakref.ref[Any]) -> None:
        super().__init__(recorder, obj)
        heap = recorder.heap
        self._holders = Roster(heap)
        self._events = recorder.journal.events
        self._counted: Set | None = None
        self._before = 0
        self._innermost = recorder.places.innermost
        self._since: dict[TaskRecord, list[Place | None]] = {}

    def count(self, old: int, value: int) -> None:
        """A permit that goes straight to a waiter is no change, so it takes back its own step."""
        if self.id is None:
            return
        if value == self._before < old and self._events[-1] is self._counted:
            self._events.pop()
        else:
            self._counted = Set(self.id, "value", value)
            self._before = old
            self._add(self._counted)

    def leave(self, task: TaskRecord, live: Any, wake_up: Any) -> None:
        """A permit that went straight to a waiter counts as held once that task wakes."""
        self.waiters.remove(task)
        if not wake_up._args[0].cancelled():
            self.take(task, self._innermost(live._coro))

    def take(self, task: TaskRecord, place: Place | None) -> None:
        if task.principal:
            task, place = task.principal, task.origin
        self._holders.add(task)
        self._since.setdefault(task, []).append(place)

    def release(self, task: TaskRecord | None) -> None:
        """A task that holds no permit gives back the oldest, if there is one."""
        if task is None or task not in self._since:
            self.passed_on = True
            if not self._since:
                return
            task = self._holders.tasks[0]
        self._holders.remove(task)
        self._since[task].pop()
        if not self._since[task]:
            del self._since[task]

    def holds(self) -> list[tuple[TaskRecord, Place | None]]:
        return [(task, place) for task, places in self._since.items() for place in places]

    def _fields(self, mirrored: dict[str, Value]) -> dict[str, Value]:
        return super()._fields({**mirrored, "holders": self._holders.show()})


class SharedQueue(Shared):
    mirrored: ClassVar = {
        "_queue": "items",
        "_unfinished_tasks": "unfinished",
        "_maxsize": "maxsize",
    }

    def __init__(self, recorder: Recorder, obj: weakref.ref[Any]) -> None:
        super().__init__(recorder, obj)
        heap = recorder.heap
        self._rosters = {"get": Roster(heap), "put": Roster(heap), "join": self.waiters}
        self.owed: dict[TaskRecord, int] = {}
        """How many items each task has taken without calling `task_done`."""
        self.owed_by_others = 0
        """The same for the earlier tasks, which a long run has forgotten."""

    @property
    def size(self) -> int:
        return len(getattr(self.object(), "_queue", ()))

    @property
    def unfinished(self) -> int:
        return int(getattr(self.object(), "_unfinished_tasks", 0))

    def join(self, task: TaskRecord) -> None:
        self._rosters[task.reason].add(task)
        if task.reason == "get":
            (task.principal or task).has_item = False

    def leave(self, task: TaskRecord, live: Any, wake_up: Any) -> None:
        self._rosters[task.reason].remove(task)

    def taken(self, task: TaskRecord) -> None:
        task = task.principal or task
        task.inbox, task.has_item = self, True
        self.owed[task] = self.owed.get(task, 0) + 1
        if len(self.owed) > _MOST_DEBTORS:  # Many programs never call `task_done`.
            self.owed_by_others += self.owed.pop(next(iter(self.owed)))

    def finished(self, task: TaskRecord | None) -> None:
        """A task that has taken nothing finishes the oldest item."""
        if task not in self.owed and self.owed_by_others:
            self.owed_by_others -= 1
        elif debtor := task if task in self.owed else next(iter(self.owed), None):
            debtor.has_item = False
            self.owed[debtor] -= 1
            if not self.owed[debtor]:
                del self.owed[debtor]

    def _fields(self, mirrored: dict[str, Value]) -> dict[str, Value]:
        getters, putters = self._rosters["get"].show(), self._rosters["put"].show()
        return {"items": None, "getters": getters, "putters": putters, **mirrored}


KINDS: dict[type, type[Shared]] = {
    asyncio.Lock: SharedLock,
    asyncio.Semaphore: SharedSemaphore,
    asyncio.Event: SharedEvent,
    asyncio.Condition: SharedCondition,
    asyncio.Barrier: SharedBarrier,
    asyncio.Queue: SharedQueue,
}


class SharedObjects:
    def __init__(self, recorder: Recorder) -> None:
        self.known: dict[int, Any] = {}
        """The `Shared` of each object that has one, by the object's `id`."""
        self._heap = recorder.heap
        self._recorder = recorder
        for cls in KINDS:
            self._heap.stand_in(cls, lambda obj: self.state(obj).show(obj))
        self._heap.view(NativeFuture, _future_fields)

    def state(self, obj: object) -> Any:
        if not (shared := self.known.get(id(obj))):
            kind = next(KINDS[cls] for cls in type(obj).__mro__ if cls in KINDS)
            reference = weakref.ref(obj, partial(self.known.pop, id(obj)))
            shared = self.known[id(obj)] = kind(self._recorder, reference)
        return shared


def _future_fields(future: Any) -> dict[str, object]:
    """Its methods would mark an exception as retrieved."""
    try:
        state = future._state.lower()
    except RuntimeError:  # A subclass's `__init__` has only just begun.
        state = "pending"
    if state != "finished":
        return {"state": state}
    if future._exception is None:
        return {"state": "done", "result": future._result}
    return {"state": "failed", "exception": future._exception}
