"""Tasks, queued jobs and waits in words. A phrase has the task as its subject: `waits for a`."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from tracer.table.callbacks import TURN, callback_name, callback_title, is_sleep
from tracer.table.name_resolution import NameResolver
from tracer.table.plumbing import is_library_wait, next_run
from tracer.table.source import awaited_code, line_of
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.display import clip, count, indefinite, safe, seconds
from tracer.trace.history import references
from tracer.trace.index import Index, Spot
from tracer.trace.settlement import is_settled, settlement_of
from tracer.trace.show import show
from tracer.trace.values import TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_VALUE = 40
_EXCEPTION = 240
_NEAR = 20
"""Within this many steps before a sleep, its timer is set."""
MOST_NAMES = 3
_MOST_SCANNED = 50
RESULT_OF = "waits for the result of "
ON_THREAD = "runs on its thread"
_IN_LIBRARY = ("io", "turn", "future", "event", "get", "task", "gather", "wait", "group")
_PRINTING = re.compile(r"^(?:print|console\.log)\((.+?)\)?$")
_WAITS = {
    "yield": "yields {}",
    ev.PREEMPTED: ON_THREAD,
    "immediate": "waits for an immediate",
    "thread": "waits for a thread",
    "io": "waits for I/O",
    "loop": "runs {}",
    "race": "waits for the first of {}",
    "any": "waits for any of {}",
    "get": "waits for an item from {}",
    "put": "waits for room in {}",
    "join": "waits for {}.join()",
    "barrier": "waits at {}",
}


def task_name(trace: Trace, task: int) -> str:
    return _short(trace.index.task_names.get(task, "?"))


@lru_cache(maxsize=1024)
def _short(name: str) -> str:
    """anyio names a task by its function's qualified name, of which the end says enough."""
    return clip(safe(name.rpartition("<locals>.")[2]), _VALUE)


def listed(names: Sequence[str], total: int | None = None) -> str:
    """`a`, `a and b`, `a, b and 7 more`. `names` may be just the first few of `total`."""
    total = len(names) if total is None else total
    if total == len(names) == 1:
        return names[0]
    if total > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{total - MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def clock_words(trace: Trace, nanoseconds: int) -> str:
    """A time of a run. One that was read from the real clock is rounded."""
    if trace.header.live or trace.header.outside:
        nanoseconds = round(nanoseconds, -6 if nanoseconds >= 10**7 else -3)
    return seconds(nanoseconds)


def code_at(trace: Trace, file: int, line: int) -> str:
    return line_of(trace.header, file, line)


def who_at(trace: Trace, step: int) -> str:
    """The task or callback that a step belongs to."""
    if (task := trace.index.spots[step].task) is not None:
        return task_name(trace, task)
    queued = trace.index.queued_at(step)
    if queued is None or isinstance(trace.events[step], ev.Clock):
        return "loop"
    job = trace.index.job(queued)
    if job.task is not None and job.label in (TURN, "sleep", ""):
        return task_name(trace, job.task)
    if job.task is not None and is_sleep(job):
        return f"{task_name(trace, job.task)}'s timer"
    return callback_title(trace.index, queued)


def job_words(trace: Trace, job: ev.Enqueue, *, with_time: bool = True) -> str:
    """A queued job: `a` for a task's wake-up, `report`, `print(1)`, `sleep of a at 3s`."""
    if is_sleep(job):
        words = "sleep"
    else:
        words = job.label and callback_name(trace.index, trace.index.enqueued[job.job])
    if job.task is not None:
        name = task_name(trace, job.task)
        words = f"{words} of {name}" if words else name
    return (
        f"{words} at {clock_words(trace, job.due)}" if job.due is not None and with_time else words
    )


def queued_words(trace: Trace, job: ev.Enqueue, room: int) -> str:
    """A job in a queue's cell. A timer's time comes first, so that it is not the part cut.

    Callbacks that print all start alike, so in too little room only what they print is kept.
    """
    is_wake_up = job.task is not None and is_sleep(job)
    name = task_name(trace, job.task or 0) if is_wake_up else job_words(trace, job, with_time=False)
    due = "" if job.due is None else f"{clock_words(trace, job.due)}: "
    return due + (name if len(due + name) <= room else _PRINTING.sub(r"\1", name))


def exception_words(trace: Trace, error: Value, step: int) -> str:
    """An exception gets far more room than another value, since its message is the point."""
    return show(trace, error, step, _EXCEPTION)


def wait_words(trace: Trace, wait: ev.Wait, step: int, times: int = 1) -> str:
    """What a task still waits for at a step of its wait, by the names that it has for things."""
    amount = wait.on[0] if wait.on and isinstance(wait.on[0], int) else 1
    if wait.reason == "loop" and not wait.on:
        return "runs the event loop"
    since, spot = _stop_of(trace, wait, step)
    call = awaited_code(trace.header, spot) if spot and wait.reason in _IN_LIBRARY else None
    if wait.on and isinstance(wait.on[0], str):
        words = f"waits{f' in {call}' if call else ''} for {_described(trace, wait.on)}"
    elif call and not call.endswith("sleep()") and is_library_wait(trace, wait, step, spot):
        words = f"{_WAITS['io'] if wait.reason == 'io' else 'waits'} in {call}"
    elif wait.reason == "turn":
        return f"waits {count(times, 'turn')}"
    elif wait.reason == "ticks":
        return f"waits {count(turns_left(trace, wait, step) + amount * (times - 1), 'turn')}"
    elif wait.reason == "timer":
        words = f"sleeps {seconds(amount)}"
        if trace.header.schedule and (length := sleep_length(trace, since)) not in (None, amount):
            words = f"sleeps {seconds(length or 0)} instead of {seconds(amount)}"
    else:
        words = _awaiting(trace, wait, step, since, spot)
    return words if times == 1 else f"{words}, {times:,} times"


def _stop_of(trace: Trace, wait: ev.Wait, step: int) -> tuple[int, Spot | None]:
    """Since when a waiting task has had its status at a step, and where it stands."""
    spot = trace.index.spots[step]
    if trace.events[step] is wait and spot.task == wait.task:
        return step, spot
    if wait.task not in trace.index.lives:
        return step, None
    task = trace.state_at(step).task(wait.task)
    return task.since, task.spot


def wait_reads_alike_until(index: Index, wait: ev.Wait, step: int) -> int:
    """A step before which `wait_words` gives what it gives at `step`, if the wait goes on."""
    # An object's name may change at any step, and so may a count of turns.
    if wait.reason == "ticks" or len(wait.on) > _MOST_SCANNED or [*references(wait.on)]:
        return step + 1
    ends = (end.step for each in wait.on if (end := settlement_of(index, each)))
    return min((end for end in ends if end > step), default=len(index.events))


def _described(trace: Trace, on: Sequence[Value]) -> str:
    """A socket or a library's object, with the tasks that held it when the wait began."""
    by_line: dict[str, list[str]] = {}
    for task, line in zip(on[2::2], on[3::2], strict=False):
        if isinstance(task, TaskRef):
            since = f" since {safe(line)}" if isinstance(line, str) else ""
            by_line.setdefault(since, []).append(task_name(trace, task.id))
    parts = [listed(names) + since for since, names in by_line.items()]
    parts += [f"{on[1]} more"] if parts and on[1] else []
    return safe(str(on[0])) + (f", held by {', and by '.join(parts)}" if parts else "")


def turns_left(trace: Trace, wait: ev.Wait, step: int) -> int:
    """Count the turns that a task which awaits `tick(n)` still has to wait after a step."""
    amount = wait.on[0] if wait.on and isinstance(wait.on[0], int) else 1
    since, _ = _stop_of(trace, wait, step)
    turns = _turns_by_task(trace.index).get(wait.task, ())
    if since < trace.header.checkpoint and (resumed := next_run(trace.index, wait.task, since)):
        # Some of its turns passed in dropped steps, so count those that are still to come.
        amount = bisect_right(turns, resumed) - bisect_right(turns, since)
    return max(amount - (bisect_right(turns, step) - bisect_right(turns, since)), 1)


def _awaiting(trace: Trace, wait: ev.Wait, step: int, since: int, spot: Spot | None) -> str:
    """A wait for tasks or objects names those that have not settled."""
    pattern = _WAITS.get(wait.reason, "waits for {}")
    if not wait.on:
        return pattern.format("the next task to finish" if wait.reason == "wait" else "something")
    shown, total = _unsettled(trace.index, wait.on, step, since)
    if not total:
        shown, total = wait.on[:MOST_NAMES], len(wait.on)
        pattern = pattern if wait.reason == "loop" else RESULT_OF + "{}"
    names = [_name_of(trace, each, step, spot) for each in shown]
    if len(names) > 1 and set(names) in ({"a promise"}, {"a future"}):
        return pattern.format(count(total, names[0].removeprefix("a ")))
    return pattern.format(listed(names, total))


def _unsettled(
    index: Index, awaited: Sequence[Value], step: int, since: int
) -> tuple[Sequence[Value], int]:
    """The first few things of a wait that have not settled, and how many there are."""
    if len(awaited) <= _MOST_SCANNED:
        pending = [each for each in awaited if not is_settled(index, each, step)]
        return pending[:MOST_NAMES], len(pending)
    # Each row of a long wait would scan them all, so they are sorted once.
    orders = _settling_orders(index)
    if since not in orders:
        found = ((settlement_of(index, each), at) for at, each in enumerate(awaited))
        orders[since] = sorted((end.step if end else len(index.events), at) for end, at in found)
    order = orders[since]
    done = bisect_right(order, (step, len(awaited)))
    return [awaited[at] for _, at in order[done : done + MOST_NAMES]], len(order) - done


@once_per_run
def _settling_orders(_: Index) -> dict[int, list[tuple[int, int]]]:
    """For each wait for many things, when each of them settles, and its position."""
    return {}


@once_per_run
def _turns_by_task(index: Index) -> dict[int | None, list[int]]:
    """The ticks that pass while a task awaits `tick(n)`."""
    turns: dict[int | None, list[int]] = {}
    for tick in index.ticks:
        if (job := index.job(index.queued_for(tick))).label == TURN:
            turns.setdefault(job.task, []).append(tick)
    return turns


def sleep_length(trace: Trace, step: int) -> int | None:
    """How long the sleep that begins at a step will last: a schedule may have stretched it."""
    task = trace.index.spots[step].task
    for event in reversed(trace.events[max(step - _NEAR, 0) : step]):
        if isinstance(event, ev.Enqueue) and event.task == task and event.due is not None:
            return event.due - trace.state_at(step).nanoseconds
    return None


def _name_of(trace: Trace, value: Value, step: int, spot: Spot | None) -> str:
    if isinstance(value, TaskRef):
        return task_name(trace, value.id)
    if birth := trace.index.object_of(value):
        return NameResolver(trace, step, spot).name_of(birth.target) or indefinite(
            safe(birth.type.lower())
        )
    return show(trace, value, step, _VALUE)


def outcome_words(trace: Trace, end: ev.End, step: int) -> str:
    """How a task has ended: `returned 'A'`, `raised KeyError()`, `cancelled`."""
    value = "" if end.value is None else show(trace, end.value, step, _EXCEPTION)
    return f"{end.outcome} {value}".rstrip()
