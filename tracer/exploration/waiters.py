"""Finds the task that waits for a reply, so that the reply has the same name in every run.

Each library wires its callbacks to its futures in its own way. But the future is always near, so
the nearest task among the objects that the callback refers to is taken. A wrong guess changes only
the reply's name.
"""

from __future__ import annotations

import asyncio
import gc
import weakref
from collections.abc import Iterable
from contextvars import Context
from itertools import islice
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from tracer.loop.tasks import NativeFuture, NativeTask
from tracer.object_graph import reachable

_FUTURE: type = NativeFuture
_TASK: type = NativeTask
_MOST_OBJECTS, _WIDEST = 600, 100
_LEAVES = (str, bytes, int, float, type(None))
_LEAD_EVERYWHERE = (asyncio.AbstractEventLoop, ModuleType, type, CodeType, FrameType, Context)


def waiter_of(reply: object) -> asyncio.Task[Any] | None:
    found = islice(reachable([reply], _parts), _MOST_OBJECTS)
    return next((each.task for each in found if type(each) is _Waiter), None)


class _Waiter:
    """Marks a task that was reached through a future which it awaits, and not merely mentioned."""

    def __init__(self, task: asyncio.Task[Any]) -> None:
        self.task = task


def _parts(obj: Any) -> Iterable[object]:
    kind = type(obj)
    if issubclass(kind, _LEAD_EVERYWHERE) or issubclass(kind, _TASK):
        return ()
    if issubclass(kind, _FUTURE):
        return [_owner(callback) for callback, _ in obj._callbacks or ()]
    if kind is FunctionType:
        return obj.__closure__ or ()
    if kind is weakref.ref:
        return [obj()]
    return [part for part in gc.get_referents(obj)[:_WIDEST] if type(part) not in _LEAVES]


def _owner(callback: Any) -> object:
    task: Any = getattr(callback, "__self__", None)
    return _Waiter(task) if issubclass(type(task), _TASK) else callback
