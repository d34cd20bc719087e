"""Where rows begin and end, by tick and by line. Nothing is put into words here."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.settlement import ADOPT

if TYPE_CHECKING:
    from tracer.trace.model import Trace

Detail: TypeAlias = Literal["story", "plumbing", "tick", "line"]
"""How much a row holds. `plumbing` is the story with the tasks and waits of libraries left in."""


class RowSpan(Struct, gc=False):
    """A row tells of the steps from `start` to `last`, and shows the run as it stood after them.

    Its task stops at `end`, and the steps after that queue whoever goes on as a result. The steps
    since the row before, up to `start`, are the scheduler's bookkeeping or repeated waits.
    """

    start: int
    end: int
    last: int
    detail: Detail = "story"
    fold: Literal["", "waits", "silence", "tail", "computation", "loop", "spin", "dropped"] = ""
    times: int = 1
    """How often in a row its task makes the wait that ends it."""
    until: int = 0
    """Where the last of those waits is over."""
    inner: list[RowSpan] | None = None
    """The rows that a folded loop stands for."""


def by_tick(trace: Trace, first: int, last: int) -> list[RowSpan]:
    ticks = trace.index.ticks
    spans, start = [], first
    for tick in ticks[bisect_right(ticks, first) : bisect_right(ticks, last)]:
        if (end := trace.index.before_clock(start - 1, tick - 1)) >= start:
            spans.append(RowSpan(start, end, end, "tick"))
        start = tick
    return [*spans, RowSpan(start, last, last, "tick")]


def by_line(trace: Trace, first: int, last: int) -> list[RowSpan]:
    """A row for each line that starts or is taken up again, and for each tick that runs none."""
    spots, events = trace.index.spots, trace.events
    spans, start, current = [], first, None
    told = -1
    for step in range(first, last + 1):
        spot, kind = spots[step], type(events[step])
        if kind is ev.Wait or kind is ev.End:
            told = with_consequences(trace, step)
        elif step > told and ((spot is not current and spot.line) or kind is ev.Tick):
            is_first_call = (
                kind is ev.Call and current is spot.caller and not (current and current.line)
            )
            if current is not None and not is_first_call:
                end = step - 1
                while end > start and type(events[end]) in (ev.Clock, ev.Run):
                    end -= 1
                if end > start and type(events[end]) is ev.Spawn:
                    end -= not trace.index.is_creation(end)
                spans.append(RowSpan(start, end, end, "line"))
                start = step
            current = spot
    return [*spans, RowSpan(start, last, last, "line")]


def with_consequences(trace: Trace, step: int) -> int:
    """The last step that belongs to a task's `Wait` or `End`: it may queue jobs by stopping."""
    events, spots, stop = trace.events, trace.index.spots, trace.events[step]
    while step + 1 < len(events) and type(job := events[step + 1]) is ev.Enqueue:
        if type(stop) is ev.Wait:
            is_caused = job.task == stop.task and not job.label
        else:
            is_caused = job.label == ADOPT
        # Back in the caller of an async function, any other job is the caller's doing.
        if not is_caused and (spots[step + 1].line or spots[step + 1].task is not None):
            break
        step += 1
    return step


def folded_turns(trace: Trace, spans: list[RowSpan]) -> Callable[[int], dict[int, int]]:
    """Given a task: for each of its folded waits for a turn, how many are left, itself included."""
    events, lives = trace.events, trace.index.lives
    folds: defaultdict[int, list[RowSpan]] = defaultdict(list)
    for span in spans:
        if span.times > 1 and type(wait := events[span.end]) is ev.Wait and wait.reason == "turn":
            folds[wait.task].append(span)

    @cache
    def of_task(task: int) -> dict[int, int]:
        steps, left = lives[task].steps, dict[int, int]()
        for span in folds.get(task, ()):
            folded = steps[bisect_left(steps, span.end) : bisect_right(steps, span.until)]
            waits = [step for step in folded if events[step] == events[span.end]]
            left.update(zip(waits, range(len(waits), 0, -1), strict=True))
        return left

    return of_task


def spread_out(trace: Trace, first: int, span: RowSpan) -> list[RowSpan]:
    """A row that begins at step `first`, with a row for each quiet tick before it."""
    ticks = trace.index.ticks
    low, high = bisect_left(ticks, first), bisect_right(ticks, span.start)
    before = by_tick(trace, ticks[low], span.start)[:-1] if low < high - 1 else []
    return [*before, span]
