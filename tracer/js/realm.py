"""The state of one JavaScript-style run, and the base of its jobs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from typing import Any

from tracer.js.observer import PromiseObserver
from tracer.js.standalone import RejectionPrinter, run_at_exit
from tracer.loop.scheduler import Scheduler

_current: Realm | None = None


class Realm:
    def __init__(self, scheduler: Scheduler, observer: PromiseObserver) -> None:
        self.scheduler = scheduler
        self.observer = observer
        self.calls: dict[Any, None] = {}
        """Unfinished async calls, kept so that the collector does not run its `finally` blocks."""
        self.rejected: dict[Any, None] = {}
        """The promises rejected since the microtasks last drained, which have no handler yet."""
        self.constructing: Any = None
        """The promise whose executor is running."""

    def run(self) -> None:
        """Do what the script's top level has left to do, until no work is left."""
        self.judge_rejections()
        self.scheduler.run()

    def judge_rejections(self) -> None:
        """Report the rejections without a handler, once the next-ticks and microtasks run out."""
        queues = self.scheduler.queues
        if not (queues["next-tick"] or queues["microtasks"]):
            rejected, self.rejected = self.rejected, {}
            for promise in rejected:
                self.observer.unhandled(promise)

    def abandon_calls(self) -> None:
        """Node never resumes a call that waits at the end, so what closing it prints is dropped."""
        calls, self.calls = self.calls, {}
        self.scheduler, self.observer = Scheduler(), PromiseObserver()
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            for call in calls:
                with suppress(BaseException):
                    call.coroutine.close()


class Job:
    """One tick's work."""

    __slots__ = ("__weakref__", "_cancelled", "realm")

    def __init__(self, realm: Realm) -> None:
        self.realm = realm
        self._cancelled = False

    def _run(self) -> None:
        self.perform()
        if self.realm.rejected:
            self.realm.judge_rejections()

    def perform(self) -> None:
        raise NotImplementedError


def current_realm() -> Realm:
    global _current
    if _current is None:
        _current = Realm(Scheduler(), RejectionPrinter())
        run_at_exit(_current.run, _current.abandon_calls)
    return _current


@contextmanager
def running_on(scheduler: Scheduler, observer: PromiseObserver) -> Iterator[Realm]:
    """Inside, `tracer.js` queues its work on `scheduler`. Run the script, then `Realm.run`."""
    global _current
    outer, realm = _current, Realm(scheduler, observer)
    _current = realm
    try:
        yield realm
    finally:
        realm.abandon_calls()
        _current = outer
