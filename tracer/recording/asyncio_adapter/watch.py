"""Hears what happens to asyncio's locks and queues, while asyncio's own code does all the work.

Their coroutines are not wrapped, which would show in tracebacks. The few attributes that hold
their state get a descriptor with only `__set__`, so reading one costs nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from sys import _getframe
from threading import get_ident
from typing import TYPE_CHECKING, Any

from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch
from tracer.loop.tasks import NativeFuture
from tracer.recording.asyncio_adapter.objects import KINDS, SharedObjects
from tracer.recording.asyncio_adapter.records import FAILED_AT
from tracer.recording.heap import operations
from tracer.recording.heap.compare import refresh
from tracer.recording.heap.tracebacks import hide_frame
from tracer.recording.recorder import Recorder

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_QUEUE_OPERATIONS = {
    asyncio.Queue: ("append", "popleft"),
    asyncio.LifoQueue: ("append", "pop"),
    asyncio.PriorityQueue: ("heappush", "heappop"),
}
_ACQUIRE = asyncio.Semaphore.acquire.__code__


class _Attribute:
    def __init__(self, name: str, watch: Watch, _original: object) -> None:
        self._name = name
        self._thread = get_ident()
        self._known = watch.objects.known
        self._objects = watch.objects
        self._tasks = watch.tasks
        self._here = watch.recorder.places.here

    def __set__(self, obj: object, value: object) -> None:
        obj.__dict__[self._name] = value
        if (shared := self._known.get(id(obj))) and get_ident() == self._thread:
            shared.mirror(self._name, value)


class _Locked(_Attribute):
    def __set__(self, lock: object, locked: object) -> None:
        fields = lock.__dict__
        was_locked, fields["_locked"] = fields.get("_locked"), locked
        if (locked or was_locked) and get_ident() == self._thread:
            shared = self._known.get(id(lock)) or self._objects.state(lock)
            if locked:
                shared.take(self._tasks.current, self._here(1))
            else:
                shared.release(self._tasks.current)


class _Permits(_Attribute):
    def __set__(self, semaphore: object, value: Any) -> None:
        fields = semaphore.__dict__
        old, fields["_value"] = fields.get("_value", value), value
        if get_ident() == self._thread:
            shared = self._known.get(id(semaphore)) or self._objects.state(semaphore)
            task = self._tasks.current
            if value > old:
                shared.release(task)
            elif value < old and task and _getframe(1).f_code is _ACQUIRE:
                shared.take(task, self._here(1))
            shared.count(old, value)


class _Unfinished(_Attribute):
    def __set__(self, queue: object, count: Any) -> None:
        fell = count < queue.__dict__.get(self._name, 0)
        super().__set__(queue, count)
        if fell and get_ident() == self._thread:
            self._objects.state(queue).finished(self._tasks.current)


_SPECIAL = {
    (asyncio.Lock, "_locked"): _Locked,
    (asyncio.Semaphore, "_value"): _Permits,
    (asyncio.Queue, "_unfinished_tasks"): _Unfinished,
}
_MIRRORED = {(cls, name): _Attribute for cls, kind in KINDS.items() for name in kind.mirrored}


class Watch:
    def __init__(self, recorder: Recorder, tasks: Tasks, objects: SharedObjects) -> None:
        self.recorder = recorder
        self.tasks = tasks
        self.objects = objects
        self._thread = get_ident()

    def patches(self) -> Iterator[Patch]:
        attributes = _MIRRORED | _SPECIAL if self.recorder.records_state else _SPECIAL
        for (cls, name), kind in attributes.items():
            yield table.SHARED_STATE.using(partial(kind, name, self), f"{cls.__name__}.{name}")
        for queue, (adds, removes) in _QUEUE_OPERATIONS.items():
            yield table.QUEUE_ITEMS.using(partial(self._heard, removes), f"{queue.__name__}._get")
            if self.recorder.records_state:
                yield table.QUEUE_ITEMS.using(partial(self._heard, adds), f"{queue.__name__}._put")
        only = None if self.recorder.records_state else "Future.set_exception"
        yield table.SETTLING.using(self._settling, only)

    def _settling(self, method: Callable[..., object]) -> Callable[..., object]:
        """A method of futures, which also records the new state."""
        name, recorder = method.__name__, self.recorder

        def settle(future: NativeFuture, /, *args: object, **options: object) -> object:
            try:
                result = method(future, *args, **options)
            except BaseException as error:
                hide_frame(error)
                raise
            if get_ident() == self._thread:
                refresh(recorder.heap, future)
                if name == "set_exception" and (place := recorder.places.here()):
                    setattr(future, FAILED_AT, (place, recorder.journal.step))
            return result

        return settle

    def _heard(self, operation: str, method: Callable[..., object]) -> Callable[..., object]:
        """A queue's `_put` or `_get`, which also records what it did to the items."""
        heap, on_other_thread = self.recorder.heap, self.recorder.on_other_thread

        def heard(queue: Any, *item: object) -> object:
            try:
                result = method(queue, *item)
            except BaseException as error:  # Items that cannot be ordered.
                hide_frame(error)
                refresh(heap, queue._queue)
                raise
            is_home = get_ident() == self._thread
            if shadow := heap.find(queue._queue):
                if not is_home:
                    on_other_thread()
                operations.record(heap, shadow, queue._queue, operation, item, result)
            if is_home and not item and (task := self.tasks.current):
                self.objects.state(queue).taken(task)
            return result

        return heard
