"""The state of one JavaScript-style run, and the base of its jobs."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from itertools import count
from operator import itemgetter
from typing import Any

from tracer.js.observer import PromiseObserver
from tracer.js.standalone import RejectionPrinter, run_at_exit
from tracer.loop.node_order import grouped_by_duration
from tracer.loop.scheduler import MILLISECOND, Scheduler
from tracer.loop.spins.origin import Origin, origin_of

_current: Realm | None = None


class Serial:
    """A promise's hash. As an object of this module, it is no part of a program's state."""

    __slots__ = ("number",)

    def __init__(self, number: int) -> None:
        self.number = number


class Realm:
    def __init__(self, scheduler: Scheduler, observer: PromiseObserver) -> None:
        self.scheduler = scheduler
        self.observer = observer
        self.calls: dict[Any, None] = {}
        """Unfinished async calls, kept so that the collector does not run its `finally` blocks."""
        self.adopting: dict[Any, Any] = {}
        """The top-level calls that have returned a promise which is pending, by their own."""
        self.is_at_top_level = True
        """Whether the script itself is running, and not an async call or a job."""
        self.rejected: dict[Any, None] = {}
        """The promises rejected since the microtasks last drained, which have no handler yet."""
        self.serials = map(Serial, count())
        self.constructing: Any = None
        """The promise whose executor is running."""

    def run(self) -> None:
        """Do what the script's top level has left to do, until no work is left."""
        self.is_at_top_level = False
        self.judge_rejections()
        scheduler = self.scheduler
        scheduler.finish_turn()
        while self._begin_turn():
            if len(scheduler.batch) > 1:
                timers = grouped_by_duration(scheduler.batch, _duration)
                scheduler.batch.clear()
                scheduler.batch.extend(timers)
            scheduler.finish_turn()

    def _begin_turn(self) -> bool:
        """On Node, a zero timer comes before an immediate if the turn starts a millisecond late.
        Here it never does, unless a search says so."""
        scheduler = self.scheduler
        if scheduler.control and not all(job._cancelled for job in scheduler.queues["immediates"]):
            timers = [timer for timer in scheduler.timers if not timer[2]._cancelled]
            zero = [timer for timer in timers if getattr(timer[2], "delay", 0) == MILLISECOND]
            if zero and min(timers)[0] > scheduler.now:
                oldest = min(zero, key=itemgetter(1))[2]
                if scheduler.control.is_turn_late(oldest):
                    scheduler.advance(min(timers)[0])
        return scheduler.begin_turn()

    def is_main_line_waiting(self) -> bool:
        """Whether the promise of a call that the script started is still pending."""
        return bool(self.adopting) or any(call.is_top_level for call in self.calls)

    def judge_rejections(self) -> None:
        """Report the rejections without a handler, once the next-ticks and microtasks run out."""
        queues = self.scheduler.queues
        if not (queues["next-tick"] or queues["microtasks"]):
            rejected, self.rejected = self.rejected, {}
            for promise in rejected:
                self.observer.unhandled(promise)

    def warn_of_generator(self, generator: Any) -> None:
        """Python's hook for the first use of an async generator that no promise drives."""
        user = sys._getframe(1).f_globals.get("__name__")
        if self.calls and origin_of(user) is Origin.USER:
            message = (
                f"{generator.__name__}() takes none of JavaScript's turns here."
                " Put @async_function on it"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def abandon_calls(self) -> None:
        """Node never resumes a call that waits at the end, so what closing it prints is dropped."""
        calls, self.calls, self.adopting = self.calls, {}, {}
        self.scheduler, self.observer = Scheduler(), PromiseObserver()
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            for call in calls:
                with suppress(BaseException):
                    call.coroutine.close()


def _duration(job: object) -> int | None:
    return getattr(job, "duration", None)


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
        if not sys.get_asyncgen_hooks().firstiter:
            sys.set_asyncgen_hooks(_current.warn_of_generator)
    return _current


@contextmanager
def running_on(scheduler: Scheduler, observer: PromiseObserver) -> Iterator[Realm]:
    """Inside, `tracer.js` queues its work on `scheduler`. Run the script, then `Realm.run`."""
    global _current
    outer, realm = _current, Realm(scheduler, observer)
    _current, hooks = realm, sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(realm.warn_of_generator, None)
    try:
        yield realm
    finally:
        realm.abandon_calls()
        _current = outer
        sys.set_asyncgen_hooks(*hooks)
