"""`lost-exception`: a task, a future or a callback failed, and nobody looked."""

from __future__ import annotations

from functools import cache, partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from tracer.findings import source_queries
from tracer.findings.detector import Covered, Deferred, Detector, Results
from tracer.findings.error import origin_of
from tracer.findings.run import RunView
from tracer.findings.wording import Words, headline, shown, some
from tracer.loop.asyncio_internals import running_loop
from tracer.recording.asyncio_adapter.records import FAILED_AT, Failure, TaskRecord, record_of
from tracer.recording.jobs import name_of
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_DEEPEST = 6
_KEPT = 100
"""A long run keeps this many of its first and of its latest failures, for use as evidence."""


class LostExceptions(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._scheduling_lines = cache(partial(source_queries.scheduling_lines, run.sources))
        self._next_sweep = 3 * _KEPT

    def exception_reported(self, context: dict[str, Any]) -> Results:
        run, error = self._run, context.get("exception")
        source = context.get("future") or context.get("task")
        if "asyncgen" in context and not running_loop().get_exception_handler():
            # At shutdown asyncio closes the open generators, in tasks whose errors it only logs.
            closers = (task.task() for task in reversed(self._tasks.failed))
            source = next((t for t in closers if t and t._exception is error), None)
        loop = getattr(source or context.get("handle"), "_loop", None)
        if loop is None or loop.get_exception_handler() or not isinstance(error, BaseException):
            return  # The program has its own way with these, or it is a transport's affair.
        if task := record_of(source):
            task.lost = task.lost or failure_of(run, error)
            yield Covered.ELSEWHERE
            return
        failure = failure_of(run, error)
        set_at, step = getattr(source, FAILED_AT, (None, run.step))
        if not (place := failure.path[-1] if failure.path else set_at or self._origin(context)):
            return
        what = "a future got" if source else "a callback raised"
        end = "nothing ever retrieved it" if source else "the event loop only logs that"
        lines = [f"{what} {failure.text}, and {end}", *map(shown, failure.path or [place])]
        yield Deferred("lost-exception", place, step, lambda _: lines, failure.variety)

    def _origin(self, context: dict[str, Any]) -> Place | None:
        """The line that asked for some work, which has failed outside the user's code."""
        if future := context.get("future"):
            children = map(record_of, getattr(future, "_children", ()))
            return next((child.origin for child in children if child), None)
        if (timer := self._tasks.ringing) and timer.place:
            return timer.place
        callback = getattr(context.get("handle"), "_callback", None)
        if len(places := self._scheduling_lines(name_of(callback))) == 1:
            return places[0]
        function = callback.__func__ if type(callback) is MethodType else callback
        if type(function) is FunctionType:
            return self._run.places.of_code(function.__code__)
        return None

    def check(self) -> Results:
        """Settle the failures in the middle of a long run, whose fate is known by now."""
        failed = self._tasks.failed
        if len(failed) < self._next_sweep:
            return
        kept: list[TaskRecord] = []
        for task in failed[:-_KEPT]:
            if task.lost and len(kept) >= _KEPT:
                yield self._lost(task, task.lost)
            elif task.lost or ((live := task.task()) and (task.note or live._log_traceback)):
                kept.append(task)
        failed[:-_KEPT] = kept
        self._next_sweep = 2 * len(failed) + _KEPT

    def run_ended(self) -> Results:
        for task, failure in _unseen_failures(self._run, self._tasks):
            if not task.is_explained:
                yield self._lost(task, failure)
            if live := task.task():
                live._log_traceback = False

    def _lost(self, task: TaskRecord, failure: Failure) -> Deferred:
        def wording(words: Words) -> list[str]:
            created = f"was created at {task.origin}, and " if task.origin else ""
            return [
                f"{words.name(task)} raised {failure.text}, and nothing ever retrieved it",
                *map(shown, failure.path),
                f"the task {created}failed at {words.time(task.now)}",
                *([task.note.wording(words)] if task.note else []),
            ]

        place = failure.path[-1] if failure.path else task.origin or self._run.places.top
        return Deferred("lost-exception", place, task.step, wording, failure.variety)


def failure_of(run: RunView, error: BaseException) -> Failure:
    inner = origin_of(error)
    text = headline(error) if inner is error else f"{headline(inner)} (in a group)"
    return Failure(text, (run.places.of_error(inner) or run.places.of_error(error))[-_DEEPEST:])


def earlier_deaths(run: RunView, tasks: Tasks, words: Words) -> list[str]:
    """Evidence for a hang: the tasks that failed unseen. They get no finding of their own."""
    lines = []
    for task, failure in _unseen_failures(run, tasks):
        task.is_explained = True
        where = f" at {failure.path[-1]}" if failure.path else ""
        when, who = words.time(task.now), words.name(task)
        lines.append(f"earlier, at {when}, {who} died{where}: {failure.text}")
    return some(lines)


def _unseen_failures(run: RunView, tasks: Tasks) -> list[tuple[TaskRecord, Failure]]:
    """The tasks whose exception nobody has retrieved so far."""
    unseen = []
    for task in tasks.failed:
        if task.lost:
            unseen.append((task, task.lost))
        elif (live := task.task()) and live._log_traceback:
            is_handled = live._loop.get_exception_handler() is not None
            if isinstance(live._exception, Exception) and not is_handled:
                unseen.append((task, failure_of(run, live._exception)))
    return unseen
