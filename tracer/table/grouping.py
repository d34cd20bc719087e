"""Where rows begin and end, by tick and by line. Nothing is put into words here."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from tracer.trace import events as ev

if TYPE_CHECKING:
    from tracer.trace.model import Trace

Detail: TypeAlias = Literal["story", "tick", "line"]


class RowSpan(Struct, gc=False):
    """A row tells of the steps from `start` to `end`, and holds all since the last row's `last`.

    What lies around the told steps is the scheduler's bookkeeping, or repeats.
    """

    start: int
    end: int
    last: int
    detail: Detail = "story"
    fold: Literal["", "waits", "silence", "loop", "spin"] = ""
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
    for step in range(first, last + 1):
        spot, kind = spots[step], type(events[step])
        if (spot is not current and spot.line) or kind is ev.Tick:
            is_first_call = (
                kind is ev.Call and current is spot.caller and not (current and current.line)
            )
            if current is not None and not is_first_call:
                end = step - 1
                while end > start and type(events[end]) in (ev.Clock, ev.Run):
                    end -= 1
                spans.append(RowSpan(start, end, end, "line"))
                start = step
            current = spot
    return [*spans, RowSpan(start, last, last, "line")]


def spread_out(trace: Trace, first: int, span: RowSpan) -> list[RowSpan]:
    """A row that begins at step `first`, with a row for each quiet tick before and after it."""
    ticks = trace.index.ticks
    low, high = bisect_right(ticks, span.start), bisect_right(ticks, span.end)
    before, after = [], []
    if bisect_left(ticks, first) < low - 1:
        before = by_tick(trace, ticks[bisect_left(ticks, first)], span.start)[:-1]
    if high < len(ticks) and ticks[high] <= span.last:
        after = by_tick(trace, ticks[high], span.last)
        span = replace(span, last=ticks[high] - 1)
    return [*before, span, *after]
