"""Lists the tasks and callbacks that might run next, each with the fact that decides its place."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from tracer.table import Row, Table
from tracer.table.queues import queues_of
from tracer.table.wording import job_words, sleep_length, task_name, turns_left, wait_words
from tracer.trace import events as ev
from tracer.trace.display import count, seconds
from tracer.trace.model import Trace
from tracer.trace.settlement import is_settled, tick_of

Kind: TypeAlias = ev.QueueName | Literal["turns", "outside", "blocked"]
"""A contender is in a queue, or is a task that waits for turns, for the outside or for a task."""

_MOST_CONSIDERED = 12
_MOST_AWAITED = 50
_STEPS_READ = 50
_IN_QUEUE = {
    "next-tick": "a next-tick callback",
    "microtasks": "a microtask",
    "ready": "a callback",
    "immediates": "an immediate",
}


class Contender(Struct, frozen=True):
    """A task or a queued callback. `clue` is all that a reader is told about it."""

    name: str
    clue: str
    kind: Kind
    amount: int = 0
    """The turns that it still waits, or the time at which its timer is due."""
    queued: int | None = None
    """The step at which it joined its queue, if the clue tells when that was."""
    is_just_woken: bool = False
    """Whether the present row woke it, which the reader has to infer from what it waited for."""
    is_announced: bool = False
    """Whether the present row woke it and says so."""

    def __str__(self) -> str:
        return f"{self.name} ({self.clue})"


def runs_program(trace: Trace, tick: int) -> bool:
    """Tell whether a tick runs the user's code or prints, as opposed to passing a result on."""
    index = trace.index
    last = min(index.end_of_tick(bisect_right(index.ticks, tick), tick), tick + _STEPS_READ)
    steps = range(tick, last + 1)
    return any(index.spots[at].line or type(trace.events[at]) is ev.Output for at in steps)


def is_predictable(trace: Trace, row: Row, task: int) -> bool:
    """Tell whether a task takes turns on the loop, and began its wait in a step that was kept."""
    return task > ev.SCRIPT and row.moment.state.task(task).since >= trace.header.checkpoint


def contenders(table: Table, row: Row) -> Iterator[Contender]:
    """List the first few tasks and callbacks of the user's, as a row leaves them."""
    trace, index = table.trace, table.trace.index
    for task in row.moment.task_ids(_MOST_CONSIDERED):
        is_users = is_predictable(trace, row, task) and index.lives[task].scope is not None
        if is_users and not _is_being_woken(trace, row, task):
            yield task_contender(table, row, task)
    for queue in queues_of(index).values():
        for queued in queue.first(row.last, _MOST_CONSIDERED):
            tick = tick_of(index, queued)
            is_callback = index.job(queued).task is None and queued >= trace.header.checkpoint
            if is_callback and (tick is None or runs_program(trace, tick)):
                yield callback_contender(table, queued)


def callback_contender(table: Table, queued: int) -> Contender:
    trace, job = table.trace, table.trace.index.job(queued)
    name = job_words(trace, job, with_time=False)
    if job.due is None:
        clue = f"{_IN_QUEUE.get(job.queue, 'a timer')}, queued in {_row_of(table, queued)}"
        return Contender(name, clue, job.queue, queued=queued)
    start = trace.state_at(queued).nanoseconds
    clue = f"a timer of {seconds(max(job.due - start, 0))}, set at {seconds(start)}"
    return Contender(name, clue, "timers", job.due, queued)


def task_contender(table: Table, row: Row, task: int) -> Contender:
    trace, now = table.trace, row.moment.state.task(task)
    name, wait = task_name(trace, task), now.wait
    if now.status == "ready":
        return _ready(table, row, task)
    if wait and wait.reason == "ticks":
        turns = turns_left(trace, wait, row.last)
        return Contender(name, f"{count(turns, 'turn')} left to wait", "turns", turns)
    if wait and wait.reason == "timer" and wait.on and isinstance(length := wait.on[0], int):
        start = trace.state_at(now.since).nanoseconds
        length = sleep_length(trace, now.since) or length
        clue = f"sleeps {seconds(length)} from {seconds(start)}"
        return Contender(name, clue, "timers", start + length)
    is_outside = wait is not None and wait.reason in ("thread", "io", "immediate")
    clue = f"{row.moment.task(task).words}, since {_row_of(table, now.since)}"
    return Contender(name, clue, "outside" if is_outside else "blocked")


def _is_being_woken(trace: Trace, row: Row, task: int) -> bool:
    """Tell whether a task still waits only because a result takes some turns to reach it.

    No clue says how many, so such a task would be a wrong choice that looks right.
    """
    now = row.moment.state.task(task)
    if now.status != "waiting" or not now.wait:
        return False
    settled = [is_settled(trace.index, each, row.last) for each in now.wait.on[:_MOST_AWAITED]]
    if not now.wait.on and now.wait.reason not in ("turn", "thread", "io", "immediate"):
        return type(trace.events[row.span.end]) is ev.End
    return any(settled) and (all(settled) or now.wait.reason in ("race", "any"))


def _ready(table: Table, row: Row, task: int) -> Contender:
    """Describe a task that is in a queue, by how it got there."""
    trace, now = table.trace, row.moment.state.task(task)
    name, event = task_name(trace, task), trace.events[now.since]
    if not isinstance(event, ev.Enqueue):
        verb = "gave way" if now.wait else "created"
        return Contender(name, f"{verb} in {_row_of(table, now.since)}", "ready", queued=now.since)
    is_woken = now.since >= row.first and task != row.task
    if is_woken and re.search(rf"(?<![\w#'\"]){re.escape(name)}(?![\w#'\"])", row.what):
        clue = f"woken in {_row_of(table, now.since)}"
        return Contender(name, clue, event.queue, queued=now.since, is_announced=True)
    if is_woken and now.wait and now.wait.reason not in ("turn", "ticks", "timer"):
        steps = trace.index.lives[task].steps
        stopped = steps[bisect_right(steps, now.since) - 2]
        clue = f"{wait_words(trace, now.wait, stopped)}, since {_row_of(table, stopped)}"
        return Contender(name, clue, event.queue, queued=now.since, is_just_woken=True)
    clue = f"queued in {_row_of(table, now.since)}"
    return Contender(name, clue, event.queue, queued=now.since)


def _row_of(table: Table, step: int) -> str:
    return f"row {table.row_at(step).position + 1}"
