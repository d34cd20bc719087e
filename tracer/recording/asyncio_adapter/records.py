"""What is known of each task. A record keeps neither its task nor any of its values alive.

A task holds its record in an attribute, as a weak table would lose it before `__del__` runs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, final

from msgspec import Struct

from tracer.loop.tasks import NativeFuture, NativeTask
from tracer.recording.places import Place
from tracer.trace.events import Batch, Outcome, Wait
from tracer.trace.values import TaskRef

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.objects import Shared, SharedQueue

_FUTURE: type = NativeFuture
FAILED_AT = "_tracer_failed_at"
"""A future's attribute: the user's line that gave it its exception, and the step."""


class Cancellation(NamedTuple):
    """`reason` is the `Cancel` step's, or "group". For a timer, `by` and `place` say who set it."""

    task: TaskRecord
    by: TaskRecord | None
    place: Place | None
    reason: str
    now: int


class Timer(Struct, frozen=True):
    """A timer other than a `sleep`'s: who set it, where, and at which step."""

    owner: TaskRecord | None
    place: Place | None
    step: int
    is_timeout: bool


class Failure(NamedTuple):
    """How an exception reads, and the user's lines that it has passed, outermost first."""

    text: str
    path: list[Place]

    @property
    def variety(self) -> str:
        """The exception's class."""
        return self.text.partition(":")[0].partition("(")[0]


class Note(NamedTuple):
    """A line of evidence about an exception, which is known by its `id` and its headline."""

    error: int
    headline: str
    wording: Callable[[Any], str]


@final
@dataclass(slots=True, eq=False, repr=False)
class TaskRecord:
    task: weakref.ref[Any]
    number: int
    value: TaskRef
    spawned: int
    """The step at which it was created."""
    origin: Place | None
    turn: Wait
    """Most waits are this one, and steps can be shared."""
    function: str
    """Its coroutine's name."""
    started: bool = False
    principal: TaskRecord | None = None
    """For a task that is only a call of `acquire` or `get`, the task that it acts for."""
    is_librarys: bool = False
    """Whether its coroutine is not the user's own."""
    request: str | None = None
    """Its name, if it serves an HTTP request."""
    reason: str = ""
    """Why it last stopped."""
    delay: int = 0
    """How long its `sleep` is."""
    shared: Shared | None = None
    """The lock, queue or the like that it waits on."""
    children: Sequence[TaskRecord] = ()
    """The tasks that it waits for."""
    needs_all: bool = True
    """Whether it waits until all of them have ended."""
    step: int = 0
    now: int = 0
    """The step and the time at which it last stopped."""
    outcome: Outcome | None = None
    cancellation: Cancellation | None = None
    """The latest request that it stop, or the one whose `CancelledError` reached it."""
    lost: Failure | None = None
    """Its exception, once asyncio has said that nobody will ever retrieve it."""
    note: Note | None = None
    """What more is known about the exception that it ended with."""
    is_explained: bool = False
    """Whether the finding of a hang names its exception as a cause."""
    is_unread: bool = False
    """Whether it has returned an item from a queue, and nothing has looked at it since."""
    inbox: SharedQueue | None = None
    """The queue that it last took an item from."""
    has_item: bool = False
    """Whether it has taken an item from a queue since it last waited for one or finished one."""

    takings: dict[Place | None, Batch] | None = None
    """The step of its latest taking of a lock at each line, for when it takes that lock again."""

    @property
    def coroutine(self) -> Any:
        """None once the task is gone."""
        return getattr(self.task(), "_coro", None)

    @property
    def is_cancelling(self) -> bool:
        """Whether it has been asked to stop, and has not taken that back."""
        return (task := self.task()) is not None and NativeTask.cancelling(task) > 0

    @property
    def is_blocked(self) -> bool:
        """Whether it waits for something that has not happened yet."""
        waiter = getattr(self.task(), "_fut_waiter", None)
        return waiter is not None and not NativeFuture.done(waiter)


def record_of(task: object) -> TaskRecord | None:
    """None for anything but a task of this run's, and for asyncio's own housekeeping."""
    return getattr(task, "_tracer_note", None) if issubclass(type(task), _FUTURE) else None


def is_housekeeping(task: object) -> bool:
    return issubclass(type(task), _FUTURE) and getattr(task, "_tracer_note", True) is None
