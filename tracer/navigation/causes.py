"""Finds the step that caused another: a task's wake-up, creation or cancellation."""

from bisect import bisect_right
from typing import cast

from tracer.navigation.jump import Jump, NavigationError
from tracer.table.callbacks import TURN
from tracer.table.changes import coordination_words
from tracer.table.grouping import with_consequences
from tracer.table.wording import clock_words, job_words, who_at
from tracer.trace import events as ev
from tracer.trace.display import seconds
from tracer.trace.index import is_on_thread
from tracer.trace.model import Trace
from tracer.trace.settlement import ADOPT, returns_promise

_UNCAUSED = "This is the script's top level: nothing caused it."


def cause_of(trace: Trace, step: int) -> Jump:
    """Find what made a step's code run. Asking again from there goes one cause further back."""
    task = task_at(trace, step)
    if task is not None:
        return cause_of_run(trace, task, step)
    if (queued := trace.index.queued_at(step)) is None:
        raise NavigationError(_UNCAUSED)
    job = trace.index.job(queued)
    if job.due is not None:
        return Jump(queued, f"{actor(trace, queued)} set this timer, due at {seconds(job.due)}.")
    origin, action = _origin(trace, queued)
    return Jump(origin, f"{job_words(trace, job)} was queued when {action}.")


def cause_of_run(trace: Trace, task: int, step: int) -> Jump:
    """Find what began a task's latest run, at or before this step."""
    life, name = trace.index.lives[task], trace.task_names[task]
    if task < 0:
        return creation_of(trace, task)
    position = bisect_right(life.steps, step) - 1
    while position > 0 and life.statuses[position] != "running":
        position -= 1
    if position <= 1:
        return creation_of(trace, task)
    start = life.steps[position]
    stopped = life.steps[position - 1]
    if isinstance(trace.events[stopped], ev.Enqueue):
        stopped = life.steps[position - 2]
    for cancel in trace.index.cancels.get(task, ()):
        if stopped < cancel < start:
            return _cancellation(trace, task, cancel)
    if not isinstance(trace.events[start], ev.Tick):
        return Jump(start - 1, f"{name} went on when the loop stopped.")
    wait = trace.events[stopped]
    reason = wait.reason if isinstance(wait, ev.Wait) else ""
    if reason not in ("turn", "ticks", "immediate", "timer"):
        origin, action = _origin(trace, trace.index.queued_for(start))
        return Jump(origin, f"{name} woke because {action}.")
    if reason != "timer":
        return Jump(stopped, f"{name} gave way{_place(trace, stopped)}, and its turn came round.")
    now = clock_words(trace, trace.state_at(start).nanoseconds)
    return Jump(stopped, f"{name} began to wait{_place(trace, stopped)}, and that ended at {now}.")


def cause_of_status(trace: Trace, task: int, step: int) -> Jump:
    """Find why a task is running, ready, waiting or over at this step."""
    now = trace.state_at(step).task(task)
    event = trace.events[now.since]
    if now.status == "running" or is_on_thread(task, now.status):
        return cause_of_run(trace, task, step)
    if now.status == "cancelled" and task in trace.index.cancels:
        return cancellation_of(trace, task, step)
    if isinstance(event, ev.Spawn):
        return creation_of(trace, task)
    if isinstance(event, ev.Enqueue):
        origin, action = _origin(trace, now.since)
        return Jump(min(origin, step), f"{now.name} is ready because {action}.")
    if isinstance(event, ev.Wait):
        return Jump(now.since, f"{now.name} began to wait{_place(trace, now.since)}.")
    return Jump(now.since, f"{_action_words(trace, now.since)} here.")


def creation_of(trace: Trace, task: int) -> Jump:
    if task == ev.SCRIPT:
        raise NavigationError(_UNCAUSED)
    step = trace.index.lives[task].spawned
    name = trace.task_names[task]
    if task < 0:  # The step that follows is the thread's own.
        return Jump(step + 1, f"{name} began here on a thread, which runs beside the event loop.")
    return Jump(step, f"{actor(trace, step)} created {name}{_place(trace, step)}.")


def cancellation_of(trace: Trace, task: int, step: int) -> Jump:
    """The latest request to cancel a task before this step, or else the first one."""
    cancels = trace.index.cancels.get(task)
    if not cancels:
        where = " in the steps that were kept" * bool(trace.header.dropped)
        raise NavigationError(f"Nothing cancels {trace.task_names[task]}{where}.")
    return _cancellation(trace, task, cancels[max(bisect_right(cancels, step - 1) - 1, 0)])


def task_at(trace: Trace, step: int) -> int | None:
    """The task that a step belongs to. The wake-ups that follow a task's end are its doing."""
    while (spot := trace.index.spots[step]).task is None and not spot.line and step > 0:
        if not isinstance(trace.events[step], ev.Enqueue | ev.Drop | ev.New | ev.Change):
            break
        step -= 1
    return trace.index.spots[step].task


def actor(trace: Trace, step: int) -> str:
    """The name of the task or the callback that a step belongs to."""
    task = task_at(trace, step)
    return who_at(trace, step) if task is None else trace.task_names[task]


def _cancellation(trace: Trace, task: int, step: int) -> Jump:
    reason = cast(ev.Cancel, trace.events[step]).reason
    causes = {"timeout": "A timeout", "shutdown": "The loop's shutdown", "interrupt": "Ctrl-C"}
    who = causes.get(reason)
    name = trace.task_names[task]
    return Jump(step, f"{who or actor(trace, step)} cancelled {name}{_place(trace, step)}.")


def _origin(trace: Trace, queued: int) -> tuple[int, str]:
    """The step behind an `Enqueue`, and what it did, past jobs that only pass a result on."""
    index, adopted = trace.index, ""
    while (origin := _direct_origin(trace, queued)) is None:
        earlier = cast(int, index.queued_at(queued))
        job = index.job(earlier)
        if job.label == ADOPT:
            adopted = ", and adopting a promise took further turns"
        if job.label == TURN and index.spots[earlier].line:
            waited = f"the turns that {actor(trace, earlier)} began{_place(trace, earlier)} ran out"
            return earlier, waited + adopted
        queued = earlier
    return origin, _action_words(trace, origin) + adopted


def _direct_origin(trace: Trace, queued: int) -> int | None:
    """The step of the same tick that caused an `Enqueue`, if it did more than pass a result on."""
    index, before = trace.index, queued
    while isinstance(event := trace.events[before], ev.Enqueue):
        before -= 1
    if isinstance(event, ev.Wait | ev.End) and queued <= with_consequences(trace, before):
        return before
    if index.spots[queued].line:
        return queued
    if (task := task_at(trace, queued)) is not None:
        # An asyncio task's end is recorded just after the wake-ups that it causes.
        steps = index.lives[task].steps
        is_last_run = isinstance(trace.events[steps[-1]], ev.End) and queued >= steps[-2]
        return steps[-1] if is_last_run else queued
    if isinstance(event, ev.Return):
        return before
    earlier = index.queued_at(queued)
    return queued if earlier is None or index.job(earlier).due is not None else None


def _action_words(trace: Trace, step: int) -> str:
    event, who = trace.events[step], actor(trace, step)
    if isinstance(event, ev.Wait):
        return f"{who} awaited what had already settled{_place(trace, step)}"
    if returns_promise(trace.index, step):
        return f"{who} returned a promise"
    if isinstance(event, ev.Return):
        return f"{who} {'raised' if event.raised else 'returned'}"
    if isinstance(event, ev.End):
        return f"{who} {'was cancelled' if event.outcome == 'cancelled' else event.outcome}"
    if (spot := trace.index.spots[step]).line:
        before = trace.events[step - 1]
        is_change = isinstance(before, ev.Change) and trace.index.spots[step - 1] is spot
        deed = is_change and coordination_words(trace, cast(ev.Change, before), step - 1, None)
        who = "a callback" if who.startswith(f"line {spot.line}: ") else who
        return f"{who} ran line {spot.line}" + (f", which {deed}" if deed else "")
    if spot.task is not None:
        return f"{who} ran library code"
    queued = trace.index.queued_at(step)
    if queued is not None and (due := trace.index.job(queued).due) is not None:
        return f"a timer came due at {seconds(due)}"
    return "something outside the loop answered"


def _place(trace: Trace, step: int) -> str:
    line = trace.index.spots[step].line
    return f" at line {line}" if line else ""
