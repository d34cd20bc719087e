"""Tells what a suspended task waits for, from the coroutine of asyncio's that it stands in."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Iterable
from types import CoroutineType, FunctionType
from typing import Any

from tracer.loop.asyncio_internals import AS_COMPLETED_CODE, WAIT_CODE
from tracer.loop.await_chain import coroutine_in
from tracer.loop.clock import package_of
from tracer.loop.scheduler import SECOND
from tracer.loop.tasks import GatheringFuture, Task
from tracer.recording.asyncio_adapter.endpoints import attributes, variables
from tracer.recording.asyncio_adapter.objects import SharedObjects
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of
from tracer.recording.recorder import Recorder
from tracer.trace.events import Wait

_LONGEST_SLEEP = 9e9
"""Seconds. Stands for longer ones, such as `math.inf`, too."""
_ENTERING_CODE = asyncio.Lock.__aenter__.__code__
"""`async with lock` is the wait of whoever wrote it, and not asyncio's."""
_THREADED = "_chain_future."
_IO_MODULES = ("streams", "subprocess", "base_subprocess", "base_events", "selector_events")


class Waits:
    def __init__(self, recorder: Recorder, objects: SharedObjects) -> None:
        self._value = recorder.heap.value if recorder.records_state else None
        self._objects = objects
        self._known = objects.known
        self._files = recorder.places.files
        self.label: Callable[[TaskRecord, Wait, int], Wait] | None = None
        """Says more about a wait that a library makes, and not the user's own line."""

    def begin(self, record: TaskRecord, task: Any, waiter: Any) -> Wait:
        """Note in the record what its task waits for. `waiter` is the future that will wake it."""
        if type(waiter) is Task:
            return self._for_future(record, waiter)
        record.children, record.needs_all = (), True
        coroutine = task._coro
        innermost: Any = None
        while type(coroutine) is CoroutineType or (coroutine := coroutine_in(coroutine)):
            if (code := coroutine.cr_code) is not _ENTERING_CODE:
                if known := _KNOWN.get(id(code)):
                    wait = known[0](self, record, known[1], coroutine)
                    break
                innermost = coroutine
            coroutine = coroutine.cr_await
        else:
            wait = self._for_unknown(record, innermost, waiter)
        if self.label and innermost and innermost.cr_code.co_filename not in self._files:
            return wait if wait.reason == "timer" else self.label(record, wait, _site(task._coro))
        return wait

    def _for_unknown(self, record: TaskRecord, innermost: Any, waiter: Any) -> Wait:
        if _is_threads(waiter):
            reason = "thread"
        elif innermost and innermost.cr_frame.f_globals.get("__name__") in _IO:
            reason = "io"
        elif innermost and innermost.__name__ == "__aexit__" and (group := _group_of(innermost)):
            return self._for_several(record, "group", group)
        else:
            return self._for_future(record, waiter)
        record.reason = reason
        return Wait(record.number, reason, ())

    def _for_future(self, record: TaskRecord, future: Any) -> Wait:
        if child := record_of(future):
            record.reason, record.children, record.needs_all = "task", (child,), True
            return Wait(record.number, "task", (child.value,))
        if type(future) is GatheringFuture:
            return self._for_several(record, "gather", future._children)
        if (shielded := _shielded_by(future)) is not None:
            return self._for_future(record, shielded)
        record.reason = "future"
        return Wait(record.number, "future", (self._value(future),) if self._value else ())

    def _for_several(
        self, record: TaskRecord, reason: str, futures: Iterable[Any], *, needs_all: bool = True
    ) -> Wait:
        found = [(record_of(future), future) for future in futures]
        children = [child for child, _ in found if child]
        if reason != "gather":
            children.sort(key=lambda child: child.number)
        # Of a bare future nobody can tell who will finish it.
        is_known = needs_all or len(children) == len(found)
        record.reason, record.needs_all = reason, needs_all
        record.children = children if is_known else ()
        on = [child.value for child in children]
        others = [self._value(f) for child, f in found if not child] if self._value else []
        return Wait(record.number, reason, (*on, *others))

    def _sleep(self, record: TaskRecord, reason: str, coroutine: Any) -> Wait:
        delay = float(coroutine.cr_frame.f_locals["delay"])
        record.reason = reason
        record.delay = round((delay if delay < _LONGEST_SLEEP else _LONGEST_SLEEP) * SECOND)
        return Wait(record.number, reason, (record.delay,))

    def _on_object(self, record: TaskRecord, reason: str, coroutine: Any) -> Wait:
        obj = coroutine.cr_frame.f_locals["self"]
        shared = record.shared = self._known.get(id(obj)) or self._objects.state(obj)
        if self._value and not shared.on:
            shared.show(obj)
        record.reason = reason
        shared.join(record)
        return Wait(record.number, reason, shared.on)

    def _on_condition(self, record: TaskRecord, reason: str, coroutine: Any) -> Wait:
        """Once notified, it waits for the lock again."""
        inner = coroutine.cr_await
        if type(inner) is CoroutineType and inner.cr_code is asyncio.Lock.acquire.__code__:
            return self._on_object(record, "lock", inner)
        return self._on_object(record, reason, coroutine)

    def _in_group(self, record: TaskRecord, reason: str, coroutine: Any) -> Wait:
        return self._for_several(record, reason, coroutine.cr_frame.f_locals["self"]._tasks)

    def _in_wait(self, record: TaskRecord, reason: str, coroutine: Any) -> Wait:
        given = coroutine.cr_frame.f_locals
        needs_all = given["return_when"] != asyncio.FIRST_COMPLETED
        return self._for_several(record, reason, given["fs"], needs_all=needs_all)

    def _in_as_completed(self, record: TaskRecord, reason: str, _: Any) -> Wait:
        """Listing the tasks that are left at every wait would take quadratic time."""
        return self._for_several(record, reason, (), needs_all=False)

    def _in_wait_for(self, record: TaskRecord, _: str, coroutine: Any) -> Wait:
        return self._for_future(record, coroutine.cr_frame.f_locals["fut"])


def _site(coroutine: Any) -> int:
    """A number for the functions that a task is suspended in."""
    site = 0
    while type(coroutine) is CoroutineType or (coroutine := coroutine_in(coroutine)):
        site, coroutine = site * 3 + id(coroutine.cr_code), coroutine.cr_await
    return site


def _group_of(leaving: Any) -> set[Any] | None:
    """The tasks of anyio's task group, if this is its `__aexit__`."""
    if package_of(leaving.cr_frame) != "anyio":
        return None
    sets = (v for v in attributes(variables(leaving.cr_frame).get("self")) if type(v) is set)
    return next((each for each in sets if any(map(record_of, each))), None)


def _callbacks(future: Any) -> Iterable[Any]:
    return (callback for callback, _ in getattr(future, "_callbacks", None) or ())


def _is_threads(future: Any) -> bool:
    return any(_qualified(callback).startswith(_THREADED) for callback in _callbacks(future))


def _shielded_by(future: Any) -> object:
    for callback in _callbacks(future):
        if _qualified(callback) == "shield.<locals>._outer_done_callback":
            return _enclosed(callback)["inner"]
    return None


def _qualified(callback: Any) -> str:
    return str(callback.__qualname__) if type(callback) is FunctionType else ""


def _enclosed(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
    return {name: cell.cell_contents for name, cell in cells}


_Reader = Callable[[Waits, TaskRecord, str, Any], Wait]
_READERS: list[tuple[Any, _Reader, str]] = [
    (asyncio.sleep, Waits._sleep, "timer"),
    (asyncio.Lock.acquire, Waits._on_object, "lock"),
    (asyncio.Semaphore.acquire, Waits._on_object, "semaphore"),
    (asyncio.Event.wait, Waits._on_object, "event"),
    (asyncio.Condition.wait, Waits._on_condition, "condition"),
    (asyncio.Barrier.wait, Waits._on_object, "barrier"),
    (asyncio.Queue.get, Waits._on_object, "get"),
    (asyncio.Queue.put, Waits._on_object, "put"),
    (asyncio.Queue.join, Waits._on_object, "join"),
    (asyncio.TaskGroup.__aexit__, Waits._in_group, "group"),
]
_KNOWN = {id(function.__code__): (read, reason) for function, read, reason in _READERS}
"""By the `id` of their code, which is slow to hash."""
_KNOWN[id(WAIT_CODE)] = (Waits._in_wait, "wait")
_KNOWN[id(AS_COMPLETED_CODE)] = (Waits._in_as_completed, "wait")
if sys.version_info < (3, 12):  # Later it awaits its argument in the same task.
    _KNOWN[id(asyncio.wait_for.__code__)] = (Waits._in_wait_for, "task")
_IO = {f"asyncio.{module}" for module in _IO_MODULES}
