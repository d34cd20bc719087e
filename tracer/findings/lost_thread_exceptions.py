"""`lost-exception` for the futures of `concurrent.futures`, which log nothing when nobody looks."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial, wraps
from traceback import walk_stack
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tracer.findings.collection import Collection
from tracer.findings.lost_exceptions import failure_of
from tracer.findings.wording import shown
from tracer.loop.clock import package_of
from tracer.loop.event_loop import EventLoop
from tracer.loop.patches.patching import Patch
from tracer.recording.asyncio_adapter.records import FAILED_AT
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import Failure
    from tracer.runner.session import Session

_MAKERS = ("submit", "run_coroutine_threadsafe")
_LOOKS = ("result", "exception", "cancel")


@dataclass
class _Errand:
    """A future that the program asked for, so that it is the program's to look at."""

    maker: str
    place: Place
    is_seen: bool = False


class _Look:
    """A method that notes its use. A wrapper would show in the traceback that `result` raises."""

    def __init__(self, name: str, errands: WeakKeyDictionary[Future[Any], _Errand]) -> None:
        self._method = getattr(Future, name)
        self._errands = errands

    def __get__(self, future: Future[Any] | None, owner: type) -> Any:
        if future is None:
            return self
        if package_of(sys._getframe(1)) != "tracer":
            self._note(future)
        return self._method.__get__(future, owner)

    def __call__(self, future: Future[Any], *args: object, **options: object) -> object:
        """As in `map(Future.result, futures)`."""
        self._note(future)
        return self._method(future, *args, **options)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (Future, self._method.__name__)

    def _note(self, future: Future[Any]) -> None:
        if type(future) is Future and (errand := self._errands.get(future)):
            errand.is_seen = True


class LossesInThreads:
    def __init__(self, session: Session, collection: Collection) -> None:
        self._session = session
        self._collection = collection
        self._errands: WeakKeyDictionary[Future[Any], _Errand] = WeakKeyDictionary()
        self._failures: list[tuple[_Errand, Failure, int]] = []

    def patches(self) -> Iterator[Patch]:
        session, initialise, run = self._session, Future.__init__, EventLoop.run_in_executor

        def __init__(future: Future[Any]) -> None:
            initialise(future)
            if errand := self._errand():
                self._errands[future] = errand
                future.add_done_callback(partial(self._ended, errand))

        @wraps(run)
        def run_in_executor(*args: Any, **options: Any) -> object:
            """A library's function fails with none of the user's lines in its traceback."""
            future = run(*args, **options)
            setattr(future, FAILED_AT, (session.places.here(), session.journal.step))
            return future

        yield Future, "__init__", __init__
        yield EventLoop, "run_in_executor", run_in_executor
        for name in _LOOKS:
            yield Future, name, _Look(name, self._errands)

    def sweep(self) -> None:
        for errand, failure, step in self._failures:
            if not errand.is_seen:
                self._report(errand, failure, step)

    def _errand(self) -> _Errand | None:
        """For the future that is being made, if the user's own code called its maker."""
        maker = sys._getframe(2)
        is_maker = maker.f_code.co_name in _MAKERS and not self._session.places.of_frame(maker)
        if not (is_maker and maker.f_back):
            return None
        caller, line = next(f for f in walk_stack(maker.f_back) if package_of(f[0]) != "tracer")
        place = self._session.places.at(caller.f_code.co_filename, line, caller.f_code.co_name)
        return place and _Errand(maker.f_code.co_name, place)

    def _ended(self, errand: _Errand, future: Any) -> None:
        session = self._session
        if isinstance(future._exception, Exception) and not session.journal.closed:
            failure = failure_of(session, future._exception)
            self._failures.append((errand, failure, session.journal.step))

    def _report(self, errand: _Errand, failure: Failure, step: int) -> None:
        lines = [
            f"a future got {failure.text}, and nothing ever retrieved it",
            *map(shown, failure.path),
            f"{errand.maker} gave that future at {errand.place}, and nothing called its result()",
        ]
        place = failure.path[-1] if failure.path else errand.place
        self._collection.add("lost-exception", place, step, lambda _: lines, failure.variety)
