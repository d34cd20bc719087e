"""An unhandled rejection is a `lost-exception`, at the line where the reason first came up."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.wording import rejection_words, shown
from tracer.js.async_calls import AsyncCall
from tracer.js.combinations import Arrival
from tracer.js.errors import as_reason
from tracer.js.promise import Promise, settles
from tracer.js.reactions import Reaction
from tracer.js.realm import Job
from tracer.js.timers import Callback
from tracer.recording.heap.constants import brief
from tracer.recording.places import Place

_LONGEST_PATH = 10


class _History(NamedTuple):
    """The step of a first rejection, and the user's lines that its reason has passed since."""

    step: int
    path: tuple[Place, ...]


class UnhandledRejections(Detector):
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._unhandled: list[Deferred] = []
        self._histories: WeakKeyDictionary[Promise[Any] | Job, _History] = WeakKeyDictionary()
        self._cause: ref[Promise[Any] | Job] | None = None
        """What the running job passes on: a rejected promise, or the `reject` that it calls."""
        self._latest: WeakValueDictionary[int, Promise[Any]] = WeakValueDictionary()
        """The promise last rejected with each reason, by its `id`, for `finally_` to pass on."""

    def queued(self, job: Callback) -> None:
        # `set_timeout(reject, 10)` will reject with none of the user's code on the stack.
        if settles(job.function) is not None and job.function.__name__ == "reject":
            self._histories[job] = _History(self._run.step, self._here())

    def running(self, job: Job) -> None:
        if self._histories:
            self._cause = ref(_input_of(job) or job)

    def rejected(self, promise: Promise[Any]) -> None:
        error = sys.exception()
        path: tuple[Place, ...] = ()
        if isinstance(error, Exception) and as_reason(error) is promise.result:
            path = tuple(reversed(self._run.places.of_error(error)))
        history = _History(self._run.step, path or self._here())
        cause = self._cause and self._cause()
        if not (history.path or (cause and cause in self._histories)):
            cause = self._latest.get(id(promise.result))
        self._latest[id(promise.result)] = promise
        if cause and (earlier := self._histories.get(cause)):
            if isinstance(cause, Promise) and cause.result is promise.result:
                passed = tuple(dict.fromkeys(earlier.path + history.path))
                history = _History(earlier.step, passed[:_LONGEST_PATH])
            elif not history.path:
                history = _History(history.step, earlier.path)
        self._histories[promise] = history

    def check(self) -> Results:
        found, self._unhandled = self._unhandled, []
        return found

    run_ended = check

    def unhandled(self, promise: Promise[Any]) -> None:
        run = self._run
        if run.is_over:
            return
        step, path = self._histories[promise]
        name = call.coroutine.__name__ if isinstance(call := promise.source, AsyncCall) else None
        places = map(shown, reversed(path[:_LONGEST_PATH]))
        message = (lines := rejection_words(brief(promise.result), places, name))[0]
        start = path[0] if path else run.places.top
        self._unhandled.append(Deferred("lost-exception", start, step, lambda _: lines, message))

    def _here(self) -> tuple[Place, ...]:
        place = self._run.places.here()
        return (place,) if place else ()


def _input_of(job: Job) -> Any:
    if isinstance(job, AsyncCall):
        return job.awaited
    if isinstance(job, Arrival):
        return job.settled
    return job.promise if isinstance(job, Reaction) else None
