"""Futures and tasks that are hashed by their order of creation, so that sets of them repeat."""

from __future__ import annotations

import asyncio
from abc import ABCMeta
from collections.abc import Callable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

from tracer.loop import asyncio_internals
from tracer.loop.observer import Observer

if TYPE_CHECKING:
    NativeFuture: TypeAlias = asyncio.Future[Any]
    NativeTask: TypeAlias = asyncio.Task[Any]
else:
    from _asyncio import Future as NativeFuture
    from _asyncio import Task as NativeTask


class Serials:
    """The counters of one run. Tasks have their own, as Pythons differ in how many futures they
    make."""

    def __init__(self) -> None:
        self.futures, self.tasks, self.names = count(1), count(1), count(1)


class _StandIn(ABCMeta):
    """A class that has taken the name of asyncio's own must still match all that it matched."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(_STANDS_FOR.get(cls, cls), instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(_STANDS_FOR.get(cls, cls), subclass)


def _hash(future: Future | Task) -> int:
    return getattr(future, "_serial", 0) or object.__hash__(future)


class Future(NativeFuture, metaclass=_StandIn):
    __slots__ = ("_serial",)
    __hash__ = _hash

    def __init__(self, *, loop: asyncio.AbstractEventLoop | None = None) -> None:
        super().__init__(loop=asyncio.get_event_loop() if loop is None else loop)
        if serials := getattr(self._loop, "serials", None):
            self._serial: int = next(serials.futures)


class _GatheringFuture(asyncio_internals.GatheringFuture):  # type: ignore[misc]
    __hash__ = _hash

    def __init__(self, children: object, *, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(children, loop=loop)
        if serials := getattr(loop, "serials", None):
            self._serial = next(serials.futures)


GatheringFuture = _GatheringFuture  # It keeps asyncio's name, which shows in messages.


class Task(NativeTask, metaclass=_StandIn):
    """A task that reports to our loop's observer. On any other loop it behaves as asyncio's."""

    __slots__ = ("_serial", "_tracer_note")
    __hash__ = _hash
    _serial: int
    _tracer_note: object
    """A slot for the observer's own record of this task."""

    def __init__(self, coro: Any, *, loop: Any = None, name: Any = None, **options: Any) -> None:
        if loop is None:
            loop = asyncio.get_event_loop()
        if hasattr(loop, "serials"):
            name = loop.admit(self, coro, name)
            is_eager = options.get("eager_start") and loop.is_running()
            if is_eager and (observer := loop.listener()) and asyncio.iscoroutine(coro):
                options |= {"coro": coro, "loop": loop, "name": name}
                observer.run_eagerly(self, _EagerStart(super().__init__, options))
                del self
                return
        NativeTask.__init__(self, coro, loop=loop, name=name, **options)
        del self  # An eager task's traceback may hold this frame, which must not keep it alive.

    def cancel(self, msg: Any | None = None) -> bool:
        loop: Any = self._loop
        observer: Observer | None = loop.listener() if hasattr(loop, "serials") else None
        if observer and not self.done():
            observer.cancel_requested(self)
        elif observer and observer.keeps_failure(self):
            return False
        return super().cancel(msg)


_STANDS_FOR: dict[type, type] = {Future: NativeFuture, Task: NativeTask}


class _EagerStart:
    """A task's first step. As with the others, its callback is a method of the task."""

    _cancelled = False

    def __init__(self, initialise: Callable[..., None], arguments: dict[str, Any]) -> None:
        self._callback, self._arguments = initialise, arguments

    def _run(self) -> None:
        self._callback(**self._arguments)
        del self._callback


class TaskSet(set[Any]):
    """A set that gives its tasks in the order of their creation."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=hash))

    def __repr__(self) -> str:
        return repr({*self})


_native_all_tasks = asyncio.all_tasks


def all_tasks(loop: asyncio.AbstractEventLoop | None = None) -> set[Any]:
    return TaskSet(sorted(_native_all_tasks(loop), key=hash))
