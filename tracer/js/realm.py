"""The state of one JavaScript-style run, and the base of its jobs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from typing import TYPE_CHECKING, Any

from tracer.js.observer import PromiseObserver
from tracer.loop.scheduler import Scheduler

if TYPE_CHECKING:
    from tracer.js.async_functions import AsyncCall
    from tracer.js.promise import Promise

_current: Realm | None = None


class Realm:
    def __init__(self, scheduler: Scheduler, observer: PromiseObserver) -> None:
        self.scheduler = scheduler
        self.observer = observer
        self.calls: dict[AsyncCall, None] = {}
        """Unfinished calls. Were one collected, Python would run its `finally` blocks."""
        self.rejected: dict[Promise[Any], None] = {}
        """Rejected since the microtasks last drained, and so far without a handler."""
        self.constructing: Promise[Any] | None = None
        """The promise whose executor is running."""

    def run(self) -> None:
        """Do what the script's top level has left to do, until no work is left."""
        self.judge_rejections()
        self.scheduler.run()

    def judge_rejections(self) -> None:
        """A handler is in time if it comes before the next-ticks and microtasks run out."""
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
        from tracer.js.standalone import realm_that_runs_at_exit

        _current = realm_that_runs_at_exit()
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
