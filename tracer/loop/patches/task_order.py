"""Replacements that make the order of asyncio's tasks independent of memory addresses.

They import `tasks`, and with it asyncio, only once the program has imported asyncio itself.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from types import ModuleType
from typing import Any


def _tasks() -> ModuleType:
    from tracer.loop import tasks

    return tasks


def stand_in(original: Any) -> object:
    return getattr(_tasks(), original.__name__, original)


def task(_: object) -> object:
    return _tasks().Task


def gathering_future(_: object) -> object:
    return _tasks().GatheringFuture


def task_set(_: object) -> object:
    return _tasks().TaskSet


def set_in_given_order(_: object) -> object:
    return _without_repeats


def _without_repeats(items: Iterable[object] | None = None) -> Collection[object]:
    return set() if items is None else dict.fromkeys(items)


def announcing_shutdown(cancel_all_tasks: Callable[[Any], None]) -> object:
    def begin_shutdown(loop: Any) -> None:
        if hasattr(loop, "serials"):
            if loop.halt:
                raise loop.halt
            if observer := loop.listener():
                observer.shutdown_began(loop)
        cancel_all_tasks(loop)

    return begin_shutdown
