"""Where rows begin and end, at each level of detail. Nothing is put into words here."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct

from tracer.trace import events as ev
from tracer.trace.rows.columns import Column
from tracer.trace.rows.comments import Comments

if TYPE_CHECKING:
    from tracer.trace.model import Trace

Detail: TypeAlias = Literal["story", "tick", "line"]

_LONG_SILENCE = 8
"""This many ticks in which nothing happens get a row of their own."""
_LONG_LOOP = 10
"""After a line has made this many rows with no wait between, its further passes are one row."""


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
    """How often in a row its task makes the wait that ends it, or how many passes it folds."""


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
            if current is not None:
                end = step - 1
                while end > start and type(events[end]) in (ev.Clock, ev.Run):
                    end -= 1
                spans.append(Span(start, end, end, "line"))
                start = step
            current = spot
    return [*spans, Span(start, last, last, "line")]


class Story:
    """A row for what a task does between two waits, if that is news.

    It is split wherever a watched variable changes again, so that no value goes unseen, and before
    each line that has a `# trace:` comment.
    """

    def __init__(self, trace: Trace, columns: Sequence[Column], comments: Comments) -> None:
        self._trace, self._events, self._spots = trace, trace.events, trace.index.spots
        self._comments = comments
        self._marks: dict[int, int] = {}
        """The steps that must be told, each with a bit for every column that it changes."""
        for position, column in enumerate(columns):
            shared = {step: self._marks[step] for step in self._marks.keys() & column.holders}
            self._marks.update(dict.fromkeys(column.holders, 2 << position))
            self._marks.update({step: bits | 2 << position for step, bits in shared.items()})
        for step in trace.index.outputs:
            self._marks[step] = self._marks.get(step, 0) | 1
        for step in (*comments, *(finding.step for finding in trace.header.findings)):
            self._marks.setdefault(step, 0)

        self._spans: list[Span] = []
        self._waits: dict[int, tuple[ev.Wait, int, Span]] = {}
        """For each task, the wait that ended its last row, with its line and that row."""
        self._passes: dict[int, int] = {}
        self._loop_end = 0
        self._repeats = 0
        """How many waits were repeated since the last row."""

    def spans(self, last: int) -> list[Span]:
        events: Any = self._events
        marks = self._marks
        start = bits = 0
        is_news = False
        statement = 0  # Where the line that is running began.
        latest = -1  # The last step that is news.
        for step in range(last + 1):
            event = events[step]
            kind = type(event)
            if kind is ev.Line:
                statement = step
                if step not in marks:
                    continue
            if step in marks:
                if marks[step] & bits or (is_news and step in self._comments):
                    cut = statement if statement > latest else step
                    self._part(start, cut - 1)
                    start, bits = cut, 0
                bits |= marks[step]
                is_news, latest = True, step
            if kind not in _TASK_EVENTS:
                continue
            if kind is ev.Tick or kind is ev.Run:
                if is_news and start < step:
                    self._add(start, self._before_clock(start, step - 1))
                start = step
            elif kind is ev.Wait:
                self._wait(event, start, step, is_news)
                start = step + 1
            elif kind is ev.End:
                if is_news or self._is_worth_ending(event):
                    self._add(start, step)
                start = step + 1
            else:
                # A task that starts at once tells of that itself.
                if kind is ev.Cancel or step == last or type(events[step + 1]) is not ev.Run:
                    is_news, latest = True, step
                continue
            bits, is_news, statement = 0, False, start
            if self._passes:
                self._passes = {}
        if start <= last and (is_news or not self._spans):
            self._add(start, last)
        elif self._spans[-1].last < last:
            self._bridge(last + 1)
            self._spans[-1].last = last
        return self._spans

    def _before_clock(self, start: int, end: int) -> int:
        while end > start and type(self._events[end]) is ev.Clock:
            end -= 1
        return end

    def _is_worth_ending(self, event: ev.End) -> bool:
        return event.task != ev.SCRIPT or event.outcome != "returned"

    def _wait(self, wait: ev.Wait, start: int, step: int, is_news: bool) -> None:
        line = self._spots[step].line
        if not is_news:
            if self._follows_its_child(wait, step):
                self._waits.pop(wait.task, None)
                return
            told = self._waits.get(wait.task)
            if told and told[1] == line and _is_alike(told[0], wait):
                told[2].times += 1
                self._repeats += 1
                return
        self._waits[wait.task] = wait, line, self._add(start, step)

    def _follows_its_child(self, wait: ev.Wait, step: int) -> bool:
        """`await f()` in JavaScript: the row in which `f` starts has said it."""
        before = self._events[step - 1] if step else None
        return wait.reason == "task" and isinstance(before, ev.Wait)

    def _part(self, start: int, end: int) -> None:
        """A row that its task goes straight on from."""
        line = self._spots[end].line
        passes = self._passes[line] = self._passes.get(line, 0) + 1
        outputs = self._trace.index.outputs
        if passes <= _LONG_LOOP or bisect_left(outputs, start) < bisect_right(outputs, end):
            self._add(start, end)
        elif (loop := self._spans[-1]).fold == "loop":
            loop.end = loop.last = end
            loop.times += line == self._spots[self._loop_end].line
        else:
            self._add(start, end).fold = "loop"
            self._loop_end = end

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
        low = bisect_right(index.ticks, before.last)
        high = bisect_right(index.ticks, start) - 1  # The tick that the next row is in.
        if start == len(self._events):
            high += 1
        if high - low < 2:
            return
        move = bisect_right(index.clocks, before.last)
        moves_at = index.clocks[move] if move < len(index.clocks) else start
        wait = self._events[before.end]
        if isinstance(wait, ev.Wait) and (before.times > 1 or wait.reason == "ticks"):
            same_time = min(high, bisect_right(index.ticks, moves_at))
            if same_time - low >= 2:
                low, before.fold = same_time, "waits"
                before.last = self._before_tick(low, before.last)
        if high - low >= _LONG_SILENCE and self._repeats:
            end = self._before_tick(high, before.last)
            self._spans.append(Span(index.ticks[low], end, end, "story", "silence", high - low))

    def _before_tick(self, tick: int, earliest: int) -> int:
        ticks = self._trace.index.ticks
        end = ticks[tick] - 1 if tick < len(ticks) else len(self._events) - 1
        return self._before_clock(earliest, end)


_TASK_EVENTS = {ev.Tick, ev.Run, ev.Wait, ev.End, ev.Spawn, ev.Cancel}


def _is_alike(a: ev.Wait, b: ev.Wait) -> bool:
    """Each pass of a loop may wait for a new promise; a different sleep is news."""
    return a.reason == b.reason and (a.on == b.on or a.reason in ("promise", "future"))
