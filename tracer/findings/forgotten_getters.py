"""`abandoned-task` for a task that takes an item from a queue after everyone has stopped waiting.

`asyncio.wait` does not cancel its tasks at a timeout. A forgotten `queue.get()` stays first in
line, takes the next item, and ends with a result that nobody reads.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from itertools import takewhile
from types import BuiltinFunctionType, FunctionType
from typing import Any

from tracer.findings import source_queries
from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.source import code_of
from tracer.findings.wording import Words, shown
from tracer.loop.asyncio_internals import SHIELD_CALLBACKS
from tracer.loop.clock import package_of
from tracer.loop.tasks import Task
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of

_BOOKKEEPING = ("set.discard", "set.remove", "list.remove", *SHIELD_CALLBACKS)
"""Callbacks that do not read a task's result."""


class _Unread(Task):
    """The class of such a task until something looks at it. Other tasks pay nothing for this."""

    __slots__ = ()

    def result(self) -> Any:
        return _read(self).result()

    def add_done_callback(self, callback: Callable[..., object], /, **options: Any) -> None:
        _read(self).add_done_callback(callback, **options)

    def __await__(self) -> Generator[Any, None, Any]:
        return _read(self).__await__()

    def done(self) -> bool:
        """To a program that uses its queue as a signal, `done` says all there is to know."""
        if package_of(sys._getframe(1)) not in ("asyncio", "tracer"):
            _read(self)
        return True


_Unread.__name__ = _Unread.__qualname__ = "Task"


def _read(task: Task) -> Task:
    task.__class__ = Task
    if record := record_of(task):
        record.is_unread = False
    return task


class ForgottenGetters(Detector):
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._unread: list[TaskRecord] = []

    def item_returned(self, task: TaskRecord) -> Results:
        live: Any = task.task()
        if task.origin and type(live) is Task and not self._is_awaited(live):
            coroutine: Any = live.get_coro()
            place = self._run.places.of_code(coroutine.cr_code)
            if place is None or source_queries.only_receives(code_of(self._run.sources), place):
                live.__class__, task.is_unread = _Unread, True
                self._unread.append(task)
        return ()

    def check(self) -> Results:
        return self._collect(is_final=False)

    def run_ended(self) -> Results:
        """If the run was cut short, a task that the program still holds might have been read."""
        run = self._run
        was_cut_short = run.error or any(each.kind != "deadlock" for each in run.findings)
        return self._collect(is_final=not was_cut_short)

    def _is_awaited(self, task: Task) -> bool:
        """Whether the task's end has just queued a callback that may read its result."""
        ready: Any = self._run.scheduler.queues["ready"]
        jobs = takewhile(lambda job: job._args and job._args[0] is task, reversed(ready))
        return any(not _is_bookkeeping(job._callback) for job in jobs)

    def _collect(self, *, is_final: bool) -> Results:
        unread = [task for task in self._unread if task.is_unread]
        self._unread = [task for task in unread if task.task() and not is_final]
        return [_finding(task) for task in unread if is_final or not task.task()]


def _is_bookkeeping(callback: Any) -> bool:
    is_named = type(callback) is BuiltinFunctionType or type(callback) is FunctionType
    return is_named and callback.__qualname__ in _BOOKKEEPING


def _finding(task: TaskRecord) -> Deferred:
    origin = task.origin
    assert origin

    def wording(words: Words) -> list[str]:
        return [
            f"{words.name(task)} took an item from a queue, and nothing ever read its result",
            shown(origin),
            f"it took the item at {words.time(task.now)}, when nothing waited for it any more",
            "cancel the task when the wait for it ends, or keep it for the next wait",
        ]

    return Deferred("abandoned-task", origin, task.step, wording, "unread")
