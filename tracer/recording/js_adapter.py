"""Records `tracer.js`: each call of an async function is a task, and promises read as states."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from tracer.js.async_calls import AsyncCall, Ticks
from tracer.js.combinations import Arrival, Combination
from tracer.js.observer import PromiseObserver
from tracer.js.promise import Promise
from tracer.js.reactions import Reaction
from tracer.js.realm import Job, Realm, running_on
from tracer.js.timers import Callback, Immediate, Timeout
from tracer.recording.callback_sites import Site
from tracer.recording.heap.compare import refresh
from tracer.recording.heap.constants import encodable
from tracer.recording.jobs import JobRecorder, name_of
from tracer.recording.recorder import Recorder
from tracer.trace.events import End, Run, Spawn, Wait
from tracer.trace.values import TaskRef, Value


class RejectionListener(Protocol):
    """Follows a rejection from where its reason came up to where nothing handled it."""

    def queued(self, job: Callback) -> None: ...
    def running(self, job: Job) -> None: ...
    def rejected(self, promise: Promise[Any]) -> None: ...
    def unhandled(self, promise: Promise[Any]) -> None: ...


def recording_js(
    recorder: Recorder, jobs: JobRecorder, listener: RejectionListener
) -> AbstractContextManager[Realm]:
    """Run `tracer.js` on the recorder's scheduler, and record it."""
    adapter = _Adapter(recorder, listener)
    jobs.adapters[Job] = lambda job, queue, due: jobs.enqueue(
        job, queue, due, *adapter.describe(job), adapter.site(job), adapter.run
    )
    recorder.heap.stand_in(Promise, adapter.task_of)
    recorder.heap.view(Promise, _fields)
    return running_on(recorder.scheduler, adapter)


class _Adapter(PromiseObserver):
    def __init__(self, recorder: Recorder, listener: RejectionListener) -> None:
        self._add = recorder.journal.add
        self._heap = recorder.heap
        self._numbers = recorder.task_numbers
        self._rejections = listener
        self._tasks: WeakKeyDictionary[Job, int | None] = WeakKeyDictionary()
        """For a call its own task, and for a `tick(n)` the task that waits for it."""
        self._running = recorder.js_tasks
        self._places, self._records_state = recorder.places, recorder.records_state
        self._site_of = recorder.callback_sites.of
        self._chained_at: WeakKeyDictionary[Job, Site] = WeakKeyDictionary()

    def describe(self, job: Job) -> tuple[int | None, str]:
        if isinstance(job, AsyncCall):
            return self._tasks[job], ""
        if isinstance(job, Ticks):
            return self._tasks.setdefault(job, self._running[-1]), "tick"
        if isinstance(job, Callback):
            self._rejections.queued(job)
            promise = job.realm.constructing
            owner = self._running[-1] if promise and promise.source is job else None
            return owner, name_of(job.function)
        if isinstance(job, Arrival):
            return None, job.combination.name
        if isinstance(job, Reaction):
            named = job.kind in ("then", "catch") and job.handler
            return None, f"{job.kind} {name_of(job.handler)}" if named else job.kind
        return None, "adopt"

    def site(self, job: Job) -> Site:
        if isinstance(job, Reaction):
            return self._site_of(job.handler) or self._chained_at.pop(job, ())
        return self._site_of(job.function) if isinstance(job, Callback) else ()

    def chained(self, reaction: Reaction) -> None:
        """A handler such as `print` has no line of its own, so it goes by the line of `.then`."""
        if self._records_state and (place := self._places.here()):
            self._chained_at[reaction] = self._places.sources.index(place.source), place.line

    def run(self, job: Job) -> None:
        self._rejections.running(job)
        if isinstance(job, AsyncCall):
            self._running.append(self._tasks[job])
        job._run()

    def started(self, call: AsyncCall) -> None:
        task = self._tasks[call] = next(self._numbers)
        self._running.append(task)
        self._add(Spawn(task, encodable(call.coroutine.__name__)))
        self._add(Run(task))

    def suspended(self, call: AsyncCall, awaited: Promise[Any]) -> None:
        task = self._running.pop()
        assert task is not None
        if isinstance(awaited.source, Ticks):
            self._tasks[awaited.source] = task
        # A finding says where a call waits, even if no other lines are recorded.
        if not self._records_state:
            self._add(self._places.line_of(call.coroutine))
        self._add(Wait(task, *self._wait_for(awaited)))

    def ended(self, call: AsyncCall, value: object, raised: bool) -> None:
        task = self._running.pop()
        assert task is not None
        self._add(End(task, "raised" if raised else "returned", self._heap.value(value)))

    def settled(self, promise: Promise[Any]) -> None:
        refresh(self._heap, promise)
        if promise.state == "rejected":
            self._rejections.rejected(promise)

    def unhandled(self, promise: Promise[Any]) -> None:
        self._rejections.unhandled(promise)

    def task_of(self, promise: Promise[Any]) -> TaskRef | None:
        # A subclass's `__init__` is recorded before the promise has any field.
        call = getattr(promise, "source", None)
        task = self._tasks.get(call) if isinstance(call, AsyncCall) else None
        return None if task is None else TaskRef(task)

    def _wait_for(self, promise: Promise[Any]) -> tuple[str, tuple[Value, ...]]:
        source = promise.source
        if isinstance(source, AsyncCall) and source in self._tasks:
            return "task", (self._heap.value(promise),)
        if promise.state != "pending":
            return "turn", ()
        if isinstance(source, Ticks):
            return "ticks", (source.left + 1,)
        if isinstance(source, Timeout):
            return "timer", (source.delay,)
        if isinstance(source, Immediate):
            return "immediate", ()
        if isinstance(source, Combination):
            return source.name.removeprefix("Promise."), tuple(map(self._heap.value, source.inputs))
        return "promise", (self._heap.value(promise),)


def _fields(promise: Promise[Any]) -> dict[str, object]:
    state = getattr(promise, "state", "pending")
    if state == "pending":
        return {"state": state}
    return {"state": state, "value" if state == "fulfilled" else "reason": promise.result}
