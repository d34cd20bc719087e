"""`lost-exception` for the futures of `concurrent.futures`, which log nothing when nobody looks."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from traceback import walk_stack
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, ref

from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.lost_exceptions import failure_of
from tracer.findings.run import RunView
from tracer.findings.wording import shown
from tracer.loop.clock import package_of
from tracer.loop.event_loop import EventLoop
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch
from tracer.recording.asyncio_adapter.records import FAILED_AT
from tracer.recording.journal import CHECK_EVERY
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import Failure

_MAKERS = ("submit", "run_coroutine_threadsafe")
_RETRIEVALS = ("result", "exception", "cancel")


@dataclass
class _Submission:
    """A future that the program asked for, so that it is the program's to look at."""

    maker: str
    place: Place
    is_seen: bool = False


class _NotingMethod:
    """A method that notes its use. A wrapper would show in the traceback that `result` raises."""

    def __init__(
        self, submissions: WeakKeyDictionary[Future[Any], _Submission], method: Any
    ) -> None:
        self._method = method
        self._submissions = submissions

    def __get__(self, future: Future[Any] | None, owner: type) -> Any:
        if future is None:
            return self
        if package_of(sys._getframe(1)) != "tracer":
            self._note(future)
        return self._method.__get__(future, owner)

    def __call__(self, future: Future[Any], *args: object, **options: object) -> object:
        """Call the method through its class, as `map(Future.result, futures)` does."""
        self._note(future)
        return self._method(future, *args, **options)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (Future, self._method.__name__)

    def _note(self, future: Future[Any]) -> None:
        if type(future) is Future and (submission := self._submissions.get(future)):
            submission.is_seen = True


class LostThreadExceptions(Detector):
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._submissions: WeakKeyDictionary[Future[Any], _Submission] = WeakKeyDictionary()
        self._failures: deque[tuple[ref[Any], _Submission, Failure, int]] = deque()

    def patches(self) -> Iterator[Patch]:
        run, initialise, original = self._run, Future.__init__, EventLoop.run_in_executor

        def __init__(future: Future[Any]) -> None:
            initialise(future)
            if submission := self._submission():
                self._submissions[future] = submission
                future.add_done_callback(partial(self._ended, submission))

        def run_in_executor(*args: Any, **options: Any) -> object:
            future = original(*args, **options)
            setattr(future, FAILED_AT, (run.places.here(), run.step))
            return future

        yield table.THREAD_FUTURES.using(lambda _: __init__, "Future.__init__")
        yield table.EXECUTOR.using(lambda _: run_in_executor)
        noting = partial(_NotingMethod, self._submissions)
        for name in _RETRIEVALS:
            yield table.THREAD_FUTURES.using(noting, f"Future.{name}")

    def check(self) -> Results:
        return self._collect(min(len(self._failures), CHECK_EVERY), is_final=False)

    def run_ended(self) -> Results:
        return self._collect(len(self._failures), is_final=True)

    def _collect(self, most: int, *, is_final: bool) -> Results:
        """A failure stays in line while the program has its future, and may yet look at it."""
        for _ in range(most):
            future, submission, failure, step = entry = self._failures.popleft()
            if submission.is_seen:
                continue
            if is_final or future() is None:
                yield self._lost(submission, failure, step)
            else:
                self._failures.append(entry)

    def _submission(self) -> _Submission | None:
        """Describe the future that is being made, if the user's own code asked for it."""
        maker = sys._getframe(2)
        is_maker = maker.f_code.co_name in _MAKERS and not self._run.places.of_frame(maker)
        if not (is_maker and maker.f_back):
            return None
        caller, line = next(f for f in walk_stack(maker.f_back) if package_of(f[0]) != "tracer")
        place = self._run.places.at(caller.f_code.co_filename, line, caller.f_code.co_name)
        return place and _Submission(maker.f_code.co_name, place)

    def _ended(self, submission: _Submission, future: Any) -> None:
        run = self._run
        if isinstance(future._exception, Exception) and not run.is_over:
            failure = failure_of(run, future._exception)
            self._failures.append((ref(future), submission, failure, run.step))

    def _lost(self, submission: _Submission, failure: Failure, step: int) -> Deferred:
        lines = [
            f"a future got {failure.text}, and nothing ever retrieved it",
            *map(shown, failure.path),
            f"{submission.maker} gave that future at {submission.place},"
            " and nothing called its result()",
        ]
        place = failure.path[-1] if failure.path else submission.place
        return Deferred("lost-exception", place, step, lambda _: lines, failure.variety)
