"""Marks the steps that the story has to tell, each with a bit for every reason."""

from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import Any

from tracer.table.callbacks import TURN, is_own
from tracer.table.decisions import COMBINATORS, cancellation_arrivals, catches, race_words
from tracer.table.sentence import RowContext
from tracer.trace import events as ev
from tracer.trace.index import Index
from tracer.trace.model import Trace
from tracer.trace.settlement import ADOPT, tick_of

TASK = 1
"""A step that begins a tick or is about a task. Whether it is news depends on what is around it."""
CALLBACK = 2
"""A callback begins. If it only starts an async function, that function's row says enough."""
START = 4
"""An async function starts. It has a row even if all that it does is to call another."""
EVENT = 8
REMARK = 16
"""A catch, or a line with a `# trace:` comment. Unlike an event, it can be part of computing."""
OUTPUT, QUEUE, COLUMN = 32, 64, 128
"""A row has each of these once. Every column has a bit of its own, from the last upward."""


def marks_of(context: RowContext) -> list[int]:
    """For each step, its bits."""
    trace, columns, hidden = context.trace, context.columns, context.hidden
    index, marks = trace.index, list(trace.index.task_events)
    cancels = cancellation_arrivals(index).union(*index.cancels.values()) - hidden.steps
    reasons: dict[int, Iterable[int]] = {
        EVENT: chain(map(trace.step_of, trace.findings), cancels),
        REMARK: chain(context.comments, catches(index)),
        OUTPUT: index.outputs,
    }
    for position, column in enumerate(columns):
        reasons[COLUMN << position] = filterfalse(column.silent.__contains__, column.holders)
    for bit, steps in reasons.items():
        for step in steps:
            marks[step] |= bit
    for step, overwrite in context.overwrites.items():
        marks[step] |= COLUMN << overwrite.column
    for step, bit in _callback_news(trace, {column.queue for column in columns}):
        marks[step] |= bit
    return marks


def _callback_news(trace: Trace, watched: set[str | None]) -> Iterator[tuple[int, int]]:
    """Where the program's callbacks are queued, run and cancelled, and the ticks that decide."""
    index = trace.index
    events: Any = trace.events
    ticks: set[int] = set()
    dropped: set[int] = set()
    # Backward, since the first turn of an adoption is news only if the second is.
    for queued in reversed(index.enqueued.values()):
        job = events[queued]
        label = job.label
        if not label or label == "sleep" or label == TURN:
            continue
        if label == "gather" and not _follows_failure(index, queued):
            continue
        is_watched = job.queue in watched
        is_told = (is_watched and job.queue == "microtasks") or is_own(index, queued)
        if not (is_told or label == ADOPT or label in COMBINATORS):
            continue
        tick = tick_of(index, queued)
        if tick is None and is_told:
            dropped.add(job.job)
        if job.task is not None:  # A task's own timer is told as its sleep.
            continue
        if is_told:
            yield queued, QUEUE if is_watched else EVENT
        if tick is not None and (is_told or _decides(trace, tick, label, ticks)):
            ticks.add(tick)
            yield tick, CALLBACK
    for step in index.job_steps if dropped else ():
        if type(events[step]) is ev.Drop and events[step].job in dropped:
            yield step, EVENT


def _follows_failure(index: Index, queued: int) -> bool:
    """Whether a job was queued by anything but a task that returns."""
    task = index.spots[queued].task
    return task is None or index.lives[task].statuses[-1] != "returned"


def _decides(trace: Trace, tick: int, label: str, news: set[int]) -> bool:
    """Whether a race ends in a tick, or an adoption moves toward something that is news."""
    events, index, step = trace.events, trace.index, tick + 1
    if step == len(events) or type(events[step]) in (ev.Tick, ev.Clock):
        return False
    if label != ADOPT:
        return race_words(trace, tick) is not None
    while step < len(events) and type(job := events[step]) is not ev.Tick:
        if type(job) is ev.Enqueue and (not job.label or tick_of(index, step) in news):
            return True
        step += 1
    return False
