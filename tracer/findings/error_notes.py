"""Adds to an exception's evidence what only the moment of the failure can show.

A timeout gets the pool or the socket that was waited for. An error about a cancel scope or a
context variable gets the task that entered it.
"""

from __future__ import annotations

import gc
import re
import weakref
from collections.abc import Callable, Iterator
from contextvars import Context, Token
from functools import partial
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from tracer.findings.detector import Detector, Results
from tracer.findings.library_waits import Budget, LibraryWaits
from tracer.findings.run import RunView
from tracer.findings.wording import Words, headline
from tracer.recording.asyncio_adapter import endpoints
from tracer.recording.asyncio_adapter.records import Note, TaskRecord, record_of
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_FOREIGN_TOKEN = re.compile(r"0x([0-9a-fA-F]+)> was created in a different Context$")
_MOST_EXCEPTIONS = 10


class ErrorNotes(Detector):
    """It gives no findings. `error` and `lost-exception` show the notes that it leaves on tasks."""

    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._budget = Budget(run)
        self._timeouts: dict[TaskRecord, tuple[Place, Callable[[Words], str]]] = {}
        """What each task was waiting for when its latest timer fired, and at which line."""
        self._contexts: dict[int, tuple[weakref.ref[Context], TaskRecord]] = {}
        """The contexts that outlive their tasks, by their `id`."""

    def timer_fires(self, owner: TaskRecord) -> Results:
        self._timeouts.pop(owner, None)
        place = self._run.places.innermost(owner.coroutine)
        if place and (wait := self._wait_of(owner)):
            self._timeouts[owner] = place, wait
        return ()

    def check(self) -> Results:
        self._timeouts = {task: wait for task, wait in self._timeouts.items() if not task.outcome}
        return ()

    def context_left(self, task: TaskRecord, context: Context) -> Results:
        forget = partial(self._contexts.pop, id(context))
        self._contexts[id(context)] = weakref.ref(context, forget), task
        return ()

    def task_failed(self, task: TaskRecord, error: BaseException) -> Results:
        for each in _chain(error):
            if wording := self._wrong_task(task, each) or self._timeout(task, each):
                task.note = Note(id(each), headline(each), wording)
                break
        return ()

    def _wait_of(self, owner: TaskRecord) -> Callable[[Words], str] | None:
        tasks = [owner]
        while tasks[-1].reason == "task" and not {*tasks[-1].children} & {*tasks}:
            tasks += tasks[-1].children[:1] or [owner]
        waits = LibraryWaits(self._run, self._tasks.live.values())
        for task in tasks:
            frames = endpoints.library_frames(task.coroutine, self._run.files)
            if task.reason in endpoints.MAY_BE_IO and (io := endpoints.describe_io(frames)):
                return lambda _: io
            if waits.is_queued(task) and self._budget.allows() and (held := waits.contention(task)):
                return held.text
        return None

    def _timeout(self, task: TaskRecord, error: BaseException) -> Callable[[Words], str] | None:
        if task in self._timeouts and any("Timeout" in c.__name__ for c in type(error).__mro__):
            place, wait = self._timeouts[task]
            if any(place in self._run.places.of_error(each) for each in _chain(error)):
                return lambda words: (
                    f"when the time ran out, {words.name(task)} waited at {place} for {wait(words)}"
                )
        return None

    def _wrong_task(self, task: TaskRecord, error: BaseException) -> Callable[[Words], str] | None:
        text, owner = headline(error), None
        if type(error) is RuntimeError and "cancel scope" in text:
            entered, left, owner = "the cancel scope was entered", "leave", _scope_owner(error)
        elif type(error) is ValueError and (address := _FOREIGN_TOKEN.search(text)):
            entered, left = "the context variable was set", "reset"
            owner = self._token_owner(int(address[1], 16))
        if owner is None or owner is task:
            return None
        created = f", which was created at {owner.origin}" if owner.origin else ""
        return lambda words: (
            f"{entered} by {words.name(owner)}{created}, so {words.name(task)} cannot {left} it"
        )

    def _token_owner(self, address: int) -> TaskRecord | None:
        token = next((o for o in gc.get_objects() if id(o) == address and type(o) is Token), None)
        for context in (each for each in gc.get_referents(token) if type(each) is Context):
            for task in self._tasks.live.values():
                if any(each is context for each in gc.get_referents(task.task())):
                    return task
            return self._contexts.get(id(context), (None, None))[1]
        return None


def _scope_owner(error: BaseException) -> TaskRecord | None:
    """The task that the object which raised an exception remembers as its host."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    scope: Any = endpoints.variables(frame).get("self")
    return next(filter(None, map(record_of, endpoints.attributes(scope))), None)


def _chain(error: BaseException) -> Iterator[BaseException]:
    """An exception, then the first few of those that it wraps or came after."""
    errors = [error]
    for each in errors:
        if len(errors) < _MOST_EXCEPTIONS:
            members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
            earlier = each.__cause__ if each.__cause__ is not None else each.__context__
            errors += [*members, *([] if earlier is None else [earlier])]
        yield each
