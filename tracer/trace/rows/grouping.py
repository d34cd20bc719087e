"""Where rows begin and end, at each level of detail. Nothing is put into words here."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse, groupby
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from tracer.trace import events as ev
from tracer.trace.rows.columns import Column
from tracer.trace.rows.comments import Comments
from tracer.trace.rows.wording import sleep_length

if TYPE_CHECKING:
    from tracer.trace.model import Trace

Detail: TypeAlias = Literal["story", "tick", "line"]

_TASK_EVENTS = {ev.Tick, ev.Run, ev.Wait, ev.End, ev.Spawn, ev.Cancel}
_OTHER, _OUTPUT, _COLUMN = 1, 2, 4
_LONG_SILENCE = 8
"""This many ticks in which nothing happens get a row of their own."""
_FAMILIAR = 12
"""Once a task has had this many rows at one line, its further rows there are repeats."""
_FEWEST_FOLDED = 10
_LAST_UNFOLDED = 2


class Span(Struct, gc=False):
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
    inner: list[Span] | None = None
    """The rows that a folded loop stands for."""


def by_tick(trace: Trace, first: int, last: int) -> list[Span]:
    ticks, events = trace.index.ticks, trace.events
    spans, start = [], first
    for tick in ticks[bisect_right(ticks, first) : bisect_right(ticks, last)]:
        end = tick - 1
        while end >= start and type(events[end]) is ev.Clock:
            end -= 1
        if end >= start:
            spans.append(Span(start, end, end, "tick"))
        start = tick
    return [*spans, Span(start, last, last, "tick")]


def by_line(trace: Trace, first: int, last: int) -> list[Span]:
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
                spans.append(Span(start, end, end, "line"))
                start = step
            current = spot
    return [*spans, Span(start, last, last, "line")]


def spread_out(trace: Trace, first: int, span: Span) -> list[Span]:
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


class Story:
    """A row for what a task does between two waits, if that is news.

    It is split wherever a watched variable changes again, so that no value goes unseen, and before
    each line that has a `# trace:` comment.
    """

    def __init__(self, trace: Trace, columns: Sequence[Column], comments: Comments) -> None:
        self._trace, self._events, self._spots = trace, trace.events, trace.index.spots
        self._comments = comments
        self._marks = _marks(trace, columns, comments)

        self._counters = sum(
            _COLUMN << at for at, column in enumerate(columns) if column.is_private
        )
        """The bits of the columns whose changes alone do not make another turn's wait news."""

        names = {name for comment in set(comments.values()) for name in comment.names}
        named = sum(_COLUMN << at for at, column in enumerate(columns) if column.name in names)
        self._preludes = named | self._counters
        """Those whose changes may share a row with a comment that follows."""

        self._spans: list[Span] = []
        self._waits: dict[int, tuple[ev.Wait, int, Span]] = {}
        """For each task, the wait that ended its last row, with its line and that row."""
        self._repeats = 0
        """How many waits were repeated since the last row."""

    def spans(self, last: int) -> list[Span]:
        events: Any = self._events
        marks, spots = self._marks, self._spots
        start = bits = 0  # The row so far: where it starts, and the marks of its news.
        latest = 0  # Its last step that is news.
        for step, event, mark in zip(range(last + 1), events, marks, strict=False):
            kind = type(event)
            if not mark and kind not in _TASK_EVENTS:
                continue
            if kind is ev.Tick or kind is ev.Run:
                if bits:
                    self._add(start, self._before_clock(start, step - 1))
                start, latest, bits = step, step, mark
                continue
            # A task that starts at once tells of that itself.
            if kind is ev.Cancel or (
                kind is ev.Spawn and (step == last or type(events[step + 1]) is not ev.Run)
            ):
                mark |= _OTHER
            if mark:
                if bits and self._needs_new_row(step, mark, bits, latest):
                    cut = step
                    while cut - 1 > latest and spots[cut - 1] is spots[step]:
                        cut -= 1  # The new row takes its whole statement.
                    self._add(start, cut - 1)
                    start, bits = cut, 0
                latest, bits = step, bits | mark
            if kind is ev.Wait:
                self._wait(event, start, step, bits)
                start, bits = step + 1, 0
            elif kind is ev.End:
                if bits or event.task != ev.SCRIPT or event.outcome != "returned":
                    self._add(start, step)
                start, bits = step + 1, 0
        if bits or not self._spans:
            self._add(start if bits else 0, last)
        elif self._spans[-1].last < last:
            self._bridge(last + 1)
            self._spans[-1].last = last
        return _fold_loops(self._trace, self._spans)

    def _needs_new_row(self, step: int, mark: int, bits: int, latest: int) -> bool:
        if mark & bits & ~_OTHER or (step in self._comments and bits & ~self._preludes):
            return True
        # The next item of a loop must not stand beside what was done with the one before.
        here, before = self._spots[step], self._spots[latest]
        is_next_pass = (
            here.line <= before.line and here.scope == before.scope and here is not before
        )
        return is_next_pass and mark >= _COLUMN

    def _before_clock(self, start: int, end: int) -> int:
        while end > start and type(self._events[end]) is ev.Clock:
            end -= 1
        return end

    def _wait(self, wait: ev.Wait, start: int, step: int, bits: int) -> None:
        line = self._spots[step].line
        if not bits and wait.reason == "task" and type(self._events[step - 1]) is ev.Wait:
            # `await f()` in JavaScript: the row in which `f` starts has said it.
            self._waits.pop(wait.task, None)
            return
        if not bits or (wait.reason == "turn" and not bits & ~self._counters):
            told = self._waits.get(wait.task)
            if told and told[1] == line and self._is_alike(told[0], told[2].end, wait, step):
                span = told[2]
                span.fold, span.until = "waits", step
                span.times += 1
                self._repeats += 1
                return
        span = self._add(start, step)
        self._waits[wait.task] = wait, line, span
        if wait.reason == "ticks" and wait.on != (1,):
            steps = self._trace.index.lives[wait.task].steps
            after = bisect_right(steps, step)
            span.fold, span.until = (
                "waits",
                steps[after] if after < len(steps) else len(self._events),
            )

    def _is_alike(self, first: ev.Wait, first_step: int, wait: ev.Wait, step: int) -> bool:
        """Each pass of a loop may wait for a new promise; a sleep of another length is news."""
        if wait.reason == "timer" and self._trace.header.schedule:
            lengths = {sleep_length(self._trace, at) for at in (first_step, step)}
            return first == wait and len(lengths) == 1
        return first == wait or (
            first.reason == wait.reason and wait.reason in ("promise", "future")
        )

    def _add(self, start: int, end: int) -> Span:
        if self._spans and self._spans[-1].last + 1 < start:
            self._bridge(start)
        self._repeats = 0
        span = Span(start, end, end)
        self._spans.append(span)
        return span

    def _bridge(self, start: int) -> None:
        """Find a home for the quiet ticks between the last row and the one at `start`."""
        before, index = self._spans[-1], self._trace.index
        if before.fold != "waits" and not self._repeats:
            return
        low = bisect_right(index.ticks, before.last)
        high = bisect_right(index.ticks, start) - 1  # The tick that the next row is in.
        if start == len(self._events):
            high += 1
        if high - low < 2:
            return
        move = bisect_right(index.clocks, before.last)
        moves_at = index.clocks[move] if move < len(index.clocks) else start
        if before.fold == "waits":
            same_time = min(high, bisect_right(index.ticks, moves_at))
            if same_time - low >= 2:
                low = same_time
                before.last = self._before_tick(low, before.last)
        if high - low >= _LONG_SILENCE and self._repeats:
            end = self._before_tick(high, before.last)
            self._spans.append(Span(index.ticks[low], end, end, "story", "silence"))

    def _before_tick(self, tick: int, earliest: int) -> int:
        ticks = self._trace.index.ticks
        end = ticks[tick] - 1 if tick < len(ticks) else len(self._events) - 1
        return self._before_clock(earliest, end)


def _marks(trace: Trace, columns: Sequence[Column], comments: Comments) -> list[int]:
    """For each step, a bit for every reason to tell it, such as each column that it changes."""
    marks = [0] * len(trace)
    findings = (f.step for f in trace.header.findings if 0 <= f.step < len(trace))
    reasons: dict[int, Iterable[int]] = {
        _OTHER: chain(comments, findings),
        _OUTPUT: trace.index.outputs,
    }
    for position, column in enumerate(columns):
        reasons[_COLUMN << position] = filterfalse(column.births.__contains__, column.holders)
    for bit, steps in reasons.items():
        for step in steps:
            marks[step] |= bit
    return marks


def _fold_loops(trace: Trace, spans: list[Span]) -> list[Span]:
    """Long runs of familiar rows become one. A row that prints, or has a finding, stays."""
    spots = trace.index.spots
    seen: dict[tuple[int | None, int], int] = {}
    kept = [*trace.index.outputs, *(finding.step for finding in trace.header.findings)]
    kept.sort(reverse=True)

    def is_familiar(span: Span) -> bool:
        spot = spots[span.end]
        place = spot.task, spot.line
        seen[place] = times = seen.get(place, 0) + 1
        while kept and kept[-1] <= span.last:
            kept.pop()
            times = 0
        return times > _FAMILIAR

    folded: list[Span] = []
    for are_familiar, group in groupby(spans, is_familiar):
        run = list(group)
        if are_familiar and len(inner := run[:-_LAST_UNFOLDED]) >= _FEWEST_FOLDED:
            loop = Span(inner[0].start, inner[-1].end, inner[-1].last, fold="loop", inner=inner)
            run[: len(inner)] = [loop]
        folded += run
    return folded
