"""Finds the steps that decide a run though they change no variable, and says what each decided.

They are a catch, the arrival of a cancellation, the end of a race, and an order that Node leaves
open. None is recorded as such: each follows from the steps around it.
"""

from bisect import bisect_right
from typing import Any, cast

from tracer.table.name_resolution import NameResolver
from tracer.table.plumbing import next_run
from tracer.table.queues import queues_of
from tracer.table.source import exception_handlers, mentions
from tracer.table.wording import exception_words, job_words, task_name
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.index import Index
from tracer.trace.model import Trace
from tracer.trace.settlement import settlement_of
from tracer.trace.show import show
from tracer.trace.values import Ref, TaskRef

COMBINATORS = ("Promise.race", "Promise.any", "Promise.all", "wait", "gather")
"""The labels of the jobs that may end a wait for several things before all have settled."""

_MILLISECOND = 1_000_000
_MOST_TICKS_SEARCHED = 200
_VALUE = 40


@once_per_run
def catches(index: Index) -> dict[int, str]:
    """Each step that enters an exception handler, with the classes that the handler names."""
    handlers, spots = exception_handlers(index.header), index.spots
    if not handlers:
        return {}
    found: dict[int, str] = {}
    for step in index.runs_of(handlers):
        event = index.events[step]
        # The body of `except Error: pass` is a second statement on the same line.
        if type(event) is ev.Line and (event.file, event.line) in handlers:
            before = spots[step - 1]
            if (before.line, before.scope) != (event.line, spots[step].scope):
                found[step] = handlers[event.file, event.line]
    return found


def caught_binding(index: Index, step: int) -> int | None:
    """The `Set` by which the handler that is entered at a step names its exception."""
    for later in range(step + 1, min(step + 4, len(index.events))):
        if index.spots[later] is index.spots[step] and type(index.events[later]) is ev.Set:
            return later
    return None


def catch_words(trace: Trace, step: int) -> str:
    binding, before = caught_binding(trace.index, step), trace.events[step - 1]
    if binding is not None:
        caught = exception_words(trace, cast(ev.Set, trace.events[binding]).value, binding)
    elif type(before) is ev.Return and before.raised:
        caught = exception_words(trace, before.value, step)
    else:
        classes = catches(trace.index)[step].replace("asyncio.", "").replace(", ", " or ")
        caught = "an exception" if classes in ("", "Exception", "BaseException") else classes
    return f"catches {caught}"


@once_per_run
def cancellation_arrivals(index: Index) -> set[int]:
    """The ticks in which a task that was asked to stop resumes with `CancelledError`."""
    return {
        resumed
        for task, cancels in index.cancels.items()
        if task != ev.SCRIPT and task in index.lives
        for cancel in cancels
        if (resumed := next_run(index, task, cancel)) and _arrives(index, task, cancel, resumed)
    }


def _arrives(index: Index, task: int, cancel: int, resumed: int) -> bool:
    """A task passes the request on to the tasks that it awaits, and they may refuse it."""
    wait, following = _wait_before(index, task, resumed), index.events[cancel + 1]
    if wait is None:  # It is cancelled before it starts.
        return False
    if not (type(following) is ev.Cancel and TaskRef(following.task) in wait[1].on):
        return True
    children = (index.lives.get(each.id) for each in wait[1].on if type(each) is TaskRef)
    outcomes = [life.statuses[-1] for life in children if life and life.steps[-1] < resumed]
    return "cancelled" in outcomes or (wait[1].reason == "gather" and "raised" not in outcomes)


def is_timed_out(index: Index, task: int, tick: int) -> bool:
    """Whether a task resumes because `asyncio.wait` has timed out, which raises nothing."""
    wait = _wait_before(index, task, tick)
    if wait is None or wait[1].reason != "wait" or not wait[1].on:
        return False
    cause = index.queued_at(queued := index.queued_for(tick))
    is_kept = queued >= index.header.checkpoint
    return is_kept and cause is not None and index.job(cause).label == "timeout"


def _wait_before(index: Index, task: int, step: int) -> tuple[int, ev.Wait] | None:
    """A task's latest wait that began before a step."""
    steps = index.lives[task].steps
    after = bisect_right(steps, step - 1)
    for at in reversed(steps[after - 2 if after > 2 else 0 : after]):
        if type(event := index.events[at]) is ev.Wait:
            return at, event
    return None


def race_words(trace: Trace, tick: int) -> str | None:
    """What ends a race, or another wait for several things early, if it ends in this tick."""
    index = trace.index
    queued = index.queued_for(tick)
    label = index.job(queued).label
    end = index.end_of_tick(bisect_right(index.ticks, tick), tick)
    if label not in COMBINATORS or end == tick:
        return None
    is_race = label in COMBINATORS[:2]
    for step in range(tick + 1, end + 1):
        job = trace.events[step]
        if type(job) is ev.Enqueue and job.task is not None and not job.label:
            wait = _wait_before(index, job.task, step)
            if wait and wait[1].reason == label.removeprefix("Promise."):
                return _first_of(trace, *wait, tick, is_race)
    return f"{_settled_before(trace, queued)} wins the race" if is_race else None


def _first_of(trace: Trace, since: int, wait: ev.Wait, tick: int, is_race: bool) -> str | None:
    found = ((settlement_of(trace.index, each), at) for at, each in enumerate(wait.on))
    settled = [(end, at) for end, at in found if end and end.step < tick]
    if not settled or (len(settled) == len(wait.on) and not is_race):
        return None
    if wait.reason != "race":
        wants_failure = wait.reason != "any"
        deciding = [(end, at) for end, at in settled if end.has_failed == wants_failure]
        if not deciding and wait.reason != "wait":
            return "finds that all have failed" if wait.reason == "any" else None
        settled = deciding or settled
    # Of those that had settled before the wait began, the first in the list is heard first.
    end, at = min(settled, key=lambda each: (max(each[0].step, since), each[1]))
    winner, spot = wait.on[at], trace.index.spots[since]
    if isinstance(winner, TaskRef):
        name = task_name(trace, winner.id)
    else:
        known = isinstance(winner, Ref) and NameResolver(trace, tick, spot).name_of(winner.id)
        name = known or f"promise {at + 1} of {len(wait.on)}"
    if end.has_failed:
        return f"{name} wins the race, by failing" if is_race else f"stops, as {name} has failed"
    result = "" if end.value is None else f", with {show(trace, end.value, tick, _VALUE)}"
    return f"{name} wins the race{result}"


def _settled_before(trace: Trace, queued: int) -> str:
    """Names an input of a race that no task awaits, by what settled it."""
    index, before = trace.index, queued
    while type(event := trace.events[before]) is ev.Enqueue:
        before -= 1
    if mentions(index.header, index.spots[queued], r"Promise\.(race|any)"):
        return "a promise that had already settled"
    if type(event) is ev.End:
        return task_name(trace, event.task)
    if (cause := index.queued_at(queued)) is None:
        return f"the promise settled at line {index.spots[queued].line}"
    return f"the promise settled by {job_words(trace, index.job(cause))}"


def open_order_words(trace: Trace, tick: int) -> str | None:
    """A warning where a zero timer and an immediate are both due, and Node may take either."""
    index = trace.index
    queued = index.queued_for(tick)
    rival = {"timers": "immediates", "immediates": "timers"}.get(index.job(queued).queue)
    if rival is None or not _has_immediates(index):
        return None
    queues: Any = queues_of(index)
    for other in queues[rival].first(tick, 1) if rival in queues else ():
        timer = other if rival == "timers" else queued
        delay = (index.job(timer).due or 0) - trace.state_at(timer).nanoseconds
        phase = _phase_of(index, queued)
        is_open = phase is None or index.job(index.queued_for(phase)).queue == "immediates"
        if delay <= _MILLISECOND and is_open and phase == _phase_of(index, other):
            return f"Node may run {job_words(trace, index.job(other), with_time=False)} first"
    return None


@once_per_run
def _has_immediates(index: Index) -> bool:
    return any(index.job(queued).queue == "immediates" for queued in index.enqueued.values())


def _phase_of(index: Index, step: int) -> int | None:
    """The latest tick before a step that is no microtask. None stands for the top level."""
    after = bisect_right(index.ticks, step)
    for tick in reversed(index.ticks[max(after - _MOST_TICKS_SEARCHED, 0) : after]):
        if index.job(index.queued_for(tick)).queue not in ("microtasks", "next-tick"):
            return tick
    return None if after <= _MOST_TICKS_SEARCHED else index.ticks[after - 1]
