"""Asks whether a timer fires, just before the row that decides it."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, TypeAlias

from tracer.navigation import causes
from tracer.navigation.predict.question import Question
from tracer.table import Row, Table
from tracer.table.callbacks import is_sleep, is_slept_on
from tracer.table.queues import queues_of
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.display import seconds
from tracer.trace.index import Index
from tracer.trace.model import Trace

Fate: TypeAlias = Literal["on time", "late", "cancelled", "starved"]

_CHOICES: dict[Fate, str] = {
    "on time": "Yes, at {due}",
    "late": "Yes, but later",
    "cancelled": "No: it is cancelled first",
    "starved": "No: the event loop never gets another turn",
}
_MOST_JOBS = 200
_SLACK = 10_000_000
"""A timer that fires within this many nanoseconds of its due time is on time."""


def timer_question(table: Table, row: Row, *, fires_on_time: bool) -> Question | None:
    """Ask about a timer that fires on time, or about one that does not.

    The first kind is asked only in a run that has the second, so that neither answer is a safe bet.
    """
    trace, index = table.trace, table.trace.index
    if trace.header.live or (fires_on_time and not _has_lost_timer(index)):
        return None
    for queued, fate, step in _fates(trace, row, table[row.position + 1]):
        if queued <= row.last and (fate == "on time") == fires_on_time:
            spot, due = index.spots[queued], seconds(index.job(queued).due or 0)
            set_in = table.row_at(queued).position + 1
            return Question(
                row.last,
                f"The timer from row {set_in} is due at {due}. Does it fire?",
                [choice.format(due=due) for choice in _CHOICES.values()],
                list(_CHOICES).index(fate),
                _reason(trace, fate, step),
                lesson=fate,
                subject="" if fires_on_time else f"{spot.file}:{spot.line}",
            )
    return None


def _fates(trace: Trace, row: Row, following: Row) -> Iterator[tuple[int, Fate, int]]:
    """Find each timer that a row decides: its `Enqueue`, its fate, and the deciding step."""
    index, timers = trace.index, queues_of(trace.index).get("timers")
    if timers is None:
        return
    if following.span.fold == "spin":
        yield from ((queued, "starved", following.step) for queued in timers.first(len(trace), 1))
        return
    start = bisect_right(timers.steps, row.last)
    for step in timers.steps[start : start + _MOST_JOBS]:
        event = trace.events[step]
        if step <= following.last and isinstance(event, ev.Tick | ev.Drop):
            job = index.job(queued := index.enqueued[event.job])
            if job.due is None or _is_plain_sleep(index, queued):
                continue
            if isinstance(event, ev.Tick):
                is_late = trace.state_at(step).nanoseconds > job.due + _SLACK
                yield queued, "late" if is_late else "on time", step
            elif index.spots[step].line:
                yield queued, "cancelled", step


def _reason(trace: Trace, fate: Fate, step: int) -> str:
    who, line = causes.actor(trace, step), trace.index.spots[step].line
    now = seconds(trace.state_at(step).nanoseconds)
    return {
        "on time": "No timer is due before it, and nothing keeps the event loop busy until then.",
        "late": f"A timer cannot interrupt running code, and the loop was not free until {now}.",
        "cancelled": f"{who} runs first, at {now}, and cancels it at line {line}.",
        "starved": f"A timer fires only when the loop is free. {who} repeats line {line} for ever,"
        " and never lets the loop reach its timers.",
    }[fate]


def _is_plain_sleep(index: Index, queued: int) -> bool:
    """Whether no row says that a timer is set. `setTimeout(resolve)` may also be a deadline."""
    job = index.job(queued)
    return is_sleep(job) and (job.label == "sleep" or is_slept_on(index, queued))


@once_per_run
def _has_lost_timer(index: Index) -> bool:
    timers = queues_of(index).get("timers")
    events = (index.events[step] for step in (timers.steps if timers else ()))
    dropped = (index.enqueued[event.job] for event in events if isinstance(event, ev.Drop))
    is_starved = any(finding.is_spin for finding in index.header.findings)
    return is_starved or any(not _is_plain_sleep(index, queued) for queued in dropped)
