"""Finds when and how a task, a promise or a future settles."""

from bisect import bisect_right
from typing import cast

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.index import Index
from tracer.trace.kinds import is_promise
from tracer.trace.values import TaskRef, Value

ADOPT = "adopt"
"""The label of the two jobs by which a promise takes on the outcome of another."""


class Settlement(Struct, frozen=True):
    """From `step` on, something that can be awaited has its result or its exception."""

    step: int
    has_failed: bool
    value: Value


def settlement_of(index: Index, awaited: Value) -> Settlement | None:
    """How an awaitable settles, if it ever does.

    An async function that returns a promise settles only when it has adopted that promise.
    """
    known = _of_tasks(index)
    if type(awaited) is TaskRef and awaited.id in known:
        return known[awaited.id]
    adopters: dict[int, int] = {}
    while isinstance(awaited, TaskRef) and awaited.id not in known:
        task, life = awaited.id, index.lives.get(awaited.id)
        known[task] = None
        if life and isinstance(end := index.events[step := life.steps[-1]], ev.End):
            if returns_promise(index, step):
                adopters[task], awaited = step + 1, end.value
            else:
                known[task] = Settlement(step, end.outcome != "returned", end.value)
    found = known[awaited.id] if isinstance(awaited, TaskRef) else _of_promise(index, awaited)
    for task, queued in reversed(adopters.items()):
        found = known[task] = found and _after_adoption(index, queued, found)
    return found


def is_settled(index: Index, awaited: Value, step: int) -> bool:
    settlement = settlement_of(index, awaited)
    return settlement is not None and settlement.step <= step


def returns_promise(index: Index, step: int) -> bool:
    """Whether a task or a callback ends at a step with a promise, which is then adopted."""
    end = index.events[step]
    if not _is_adoption(index, step + 1) or not isinstance(end, ev.End | ev.Return):
        return False
    # Otherwise that job is the second turn of a promise which has adopted this one.
    if (birth := index.object_of(end.value)) is None:
        return isinstance(end.value, TaskRef)
    if is_promise(birth):
        return True
    return birth.shape != "list" and (
        "then" in index.fields(birth.target, step) or _has_then_method(index)
    )


@once_per_run
def _has_then_method(index: Index) -> bool:
    return any(each.name.rpartition(".")[2] == "then" for each in index.header.functions)


def _is_adoption(index: Index, step: int) -> bool:
    """Whether a step queues a turn for adopting a promise."""
    event = index.events[step] if step < len(index.events) else None
    return type(event) is ev.Enqueue and event.label == ADOPT


def is_async_call(index: Index, task: int) -> bool:
    """Whether a task is the call of a JavaScript async function, and so stands for a promise."""
    life, script = index.lives.get(task), index.lives.get(ev.SCRIPT)
    if life is None or script is None or life is script or index.is_creation(life.spawned):
        return False
    # An eager task of asyncio's starts at once too, but while the script runs an event loop.
    latest = index.events[script.steps[bisect_right(script.steps, life.spawned) - 1]]
    return not (isinstance(latest, ev.Wait) and latest.reason == "loop")


def tick_of(index: Index, queued: int) -> int | None:
    """The `Tick` that runs the job of an `Enqueue`, if that job ever runs."""
    return _ticks_by_job(index).get(index.job(queued).job)


@once_per_run
def _ticks_by_job(index: Index) -> dict[int, int]:
    return {cast(ev.Tick, index.events[tick]).job: tick for tick in index.ticks}


@once_per_run
def _of_tasks(_: Index) -> dict[int, Settlement | None]:
    """The settlements that have been asked for so far."""
    return {}


def _of_promise(index: Index, promise: Value) -> Settlement | None:
    birth = index.object_of(promise)
    if birth is None or not is_promise(birth):
        return None
    for step in (index.births[birth.target], *index.changes.get(birth.target, ())):
        fields = index.fields(birth.target, step)
        if (state := fields.get("state")) != "pending":
            value = next((item for key, item in fields.items() if key != "state"), None)
            return Settlement(step, state not in ("fulfilled", "done"), value)
    return None


def _after_adoption(index: Index, queued: int, inner: Settlement) -> Settlement | None:
    """The first turn subscribes to the inner promise. The second comes once that has settled."""
    if (first := tick_of(index, queued)) is None:
        return None
    since = max(first, inner.step)
    later = range(since + 1, index.end_of_tick(bisect_right(index.ticks, since), since) + 1)
    second = next((step for step in later if _is_adoption(index, step)), None)
    tick = since if second is None else tick_of(index, second)
    return None if tick is None else Settlement(tick, inner.has_failed, inner.value)
