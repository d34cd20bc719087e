"""`lost-exception`: a task, a future or a callback failed, and nobody looked."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from tracer.findings import reading
from tracer.findings.collection import Collection
from tracer.findings.error import origin_of
from tracer.findings.wording import Words, headline, shown, some
from tracer.recording.asyncio_adapter.records import FAILED_AT, Failure, TaskRecord, record_of
from tracer.recording.jobs import name_of
from tracer.recording.places import Place
from tracer.trace.display import seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session

_DEEPEST = 6


class Losses:
    def __init__(
        self,
        session: Session,
        tasks: Tasks,
        collection: Collection,
        destroyed: Callable[[Any], bool],
    ) -> None:
        self._session = session
        self._tasks = tasks
        self._collection = collection
        self._destroyed = destroyed
        self._hand_overs = cache(partial(reading.hand_overs, session.sources))

    def reported(self, context: dict[str, Any]) -> bool:
        """Whether a finding takes the place of asyncio's log entry."""
        session, error = self._session, context.get("exception")
        source = context.get("future") or context.get("task")
        loop = getattr(source or context.get("handle"), "_loop", None)
        if session.journal.closed:
            return True
        if loop is None or loop.get_exception_handler():
            return False  # The program has its own way with these, or it is a transport's affair.
        if not isinstance(error, BaseException):
            return self._destroyed(source)
        if task := record_of(source):
            task.lost = task.lost or failure_of(session, error)
            return True
        failure = failure_of(session, error)
        set_at, step = getattr(source, FAILED_AT, (None, session.journal.step))
        if not (place := failure.path[-1] if failure.path else set_at or self._origin(context)):
            return False
        what = "a future got" if source else "a callback raised"
        end = "nothing ever retrieved it" if source else "the event loop only logs that"
        lines = [f"{what} {failure.text}, and {end}", *map(shown, failure.path or [place])]
        self._collection.add("lost-exception", place, step, lambda _: lines, failure.variety)
        return True

    def _origin(self, context: dict[str, Any]) -> Place | None:
        """The line that asked for some work, which has failed outside the user's code."""
        if future := context.get("future"):
            children = map(record_of, getattr(future, "_children", ()))
            return next((child.origin for child in children if child), None)
        if (timer := self._tasks.ringing) and timer.place:
            return timer.place
        callback = getattr(context.get("handle"), "_callback", None)
        if len(places := self._hand_overs(name_of(callback))) == 1:
            return places[0]
        function = callback.__func__ if type(callback) is MethodType else callback
        if type(function) is FunctionType:
            return self._session.places.of_code(function.__code__)
        return None

    def keeps_failure(self, task: Any) -> bool:
        """Cancelling a task that has died makes asyncio forget that nobody saw its exception."""
        is_users = sys._getframe(2).f_code.co_filename in self._session.files
        return is_users and task._loop.get_exception_handler() is None

    def sweep(self) -> None:
        for task, failure in _unseen_failures(self._session, self._tasks):
            if not task.is_explained:
                self._report(task, failure)
            if live := task.task():
                live._log_traceback = False

    def _report(self, task: TaskRecord, failure: Failure) -> None:
        def wording(words: Words) -> list[str]:
            created = f"was created at {task.origin}, and " if task.origin else ""
            return [
                f"{words.name(task)} raised {failure.text}, and nothing ever retrieved it",
                *map(shown, failure.path),
                f"the task {created}failed at {seconds(task.now)}",
            ]

        place = failure.path[-1] if failure.path else task.origin or self._session.places.top
        self._collection.add("lost-exception", place, task.step, wording, failure.variety)


def failure_of(session: Session, error: BaseException) -> Failure:
    inner = origin_of(error)
    text = headline(error) if inner is error else f"{headline(inner)} (in a group)"
    return Failure(
        text, (session.places.of_error(inner) or session.places.of_error(error))[-_DEEPEST:]
    )


def earlier_deaths(session: Session, tasks: Tasks, words: Words) -> list[str]:
    """Evidence for a hang. The tasks that it names get no finding of their own."""
    lines = []
    for task, failure in _unseen_failures(session, tasks):
        task.is_explained = True
        where = f" at {failure.path[-1]}" if failure.path else ""
        when, who = seconds(task.now), words.name(task)
        lines.append(f"earlier, at {when}, {who} died{where}: {failure.text}")
    return some(lines)


def _unseen_failures(session: Session, tasks: Tasks) -> list[tuple[TaskRecord, Failure]]:
    """The tasks whose exception nobody has retrieved so far."""
    unseen = []
    for task in tasks.failed:
        if task.lost:
            unseen.append((task, task.lost))
        elif (live := task.task()) and live._log_traceback:
            is_handled = live._loop.get_exception_handler() is not None
            if isinstance(live._exception, Exception) and not is_handled:
                unseen.append((task, failure_of(session, live._exception)))
    return unseen
