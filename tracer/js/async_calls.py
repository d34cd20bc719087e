"""A call of an `async function`: it starts at once, and each `await` costs a turn."""

from __future__ import annotations

import sys
from types import CoroutineType, FrameType
from typing import Any

from tracer.js.errors import as_exception, as_reason
from tracer.js.promise import Promise, pending
from tracer.js.realm import Job, current_realm


def tick(times: int = 1) -> Promise[None]:
    """Let `times` microtask turns pass: an async function that does `await null` that often."""
    return Ticks(times).start()


class AsyncCall(Job):
    """One call of an async function. It is also the job that resumes it, after each `await`."""

    __slots__ = ("awaited", "coroutine", "is_top_level", "promise")

    def __init__(self, coroutine: CoroutineType[Any, Any, Any]) -> None:
        super().__init__(current_realm())
        self.coroutine = coroutine
        self.promise = pending(self)
        self.awaited: Promise[Any] | None = None
        self.is_top_level = False
        self.realm.calls[self] = None

    def start(self) -> Promise[Any]:
        realm = self.realm
        self.is_top_level, realm.is_at_top_level = realm.is_at_top_level, False
        realm.observer.started(self)
        try:
            self.perform()
        finally:
            realm.is_at_top_level = self.is_top_level
        return self.promise

    def perform(self) -> None:
        awaited, self.awaited = self.awaited, None
        try:
            if awaited and awaited.state == "rejected":
                yielded = self.coroutine.throw(as_exception(awaited.result))
            else:
                yielded = self.coroutine.send(awaited.result if awaited else None)
        except StopIteration as stop:
            self._end(stop.value, raised=False)
        except Exception as error:
            self._end(as_reason(error), raised=True)
        else:
            self.awaited = Promise.resolve(yielded)
            self.realm.observer.suspended(self, self.awaited)
            self.awaited._subscribe(self)

    def _end(self, value: object, raised: bool) -> None:
        self.realm.calls.pop(self, None)
        self.realm.observer.ended(self, value, raised)
        if raised:
            self.promise._reject(value)
        else:
            self.promise._resolve(value)
            if self.is_top_level and self.promise.state == "pending":
                self.realm.adopting[self.promise] = self


def is_in_async_call() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not AsyncCall.perform.__code__:
        frame = frame.f_back
    return frame is not None


class Ticks(Job):
    """One call of `tick`: a microtask that queues itself again until its turns are used up."""

    __slots__ = ("left", "promise")

    def __init__(self, times: int) -> None:
        super().__init__(current_realm())
        self.left = len(range(times))
        self.promise = pending(self)

    def start(self) -> Promise[None]:
        self.perform()
        return self.promise

    def perform(self) -> None:
        if self.left:
            self.left -= 1
            self.realm.scheduler.enqueue("microtasks", self)
        else:
            self.promise._settle("fulfilled", None)
