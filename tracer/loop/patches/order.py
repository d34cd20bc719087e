"""Takes the memory addresses out of asyncio's order of events."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from tracer.loop.patches.patching import Patch, Patches, Rebinding


def _set_in_given_order(items: Iterable[object] | None = None) -> Collection[object]:
    """`wait` and `as_completed` make a set of their argument only to drop repeats."""
    return set() if items is None else dict.fromkeys(items)


@cache
def _earlier_imports() -> Rebinding:
    from tracer.loop import tasks

    return Rebinding(
        [
            (tasks.NativeTask, tasks.Task),
            (tasks.NativeFuture, tasks.Future),
            (tasks.native_all_tasks, tasks.all_tasks),
        ]
    )


def _patches() -> Iterator[Patch]:
    import asyncio

    from tracer.loop.tasks import Future, GatheringFuture, Task, TaskSet, all_tasks

    cancel_all_tasks = vars(asyncio.runners)["_cancel_all_tasks"]

    def begin_shutdown(loop: Any) -> None:
        if hasattr(loop, "serials"):
            if loop.halt:
                raise loop.halt
            if observer := loop.listener():
                observer.shutdown_began(loop)
        cancel_all_tasks(loop)

    yield from _earlier_imports()()
    for owner in (asyncio, asyncio.tasks):
        yield owner, "Task", Task
        yield owner, "all_tasks", all_tasks
    yield asyncio, "Future", Future
    yield asyncio.tasks, "_GatheringFuture", GatheringFuture
    yield asyncio.tasks, "set", _set_in_given_order
    yield asyncio.taskgroups, "set", TaskSet
    yield asyncio.runners, "_cancel_all_tasks", begin_shutdown
    if sys.version_info >= (3, 12):
        factory: Any = asyncio.eager_task_factory
        yield factory.__closure__[0], "cell_contents", Task


ASYNCIO_PATCHES = Patches("asyncio", _patches)
