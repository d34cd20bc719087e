"""Where the rows of the story begin and end: it keeps what is news, and folds repeats."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import chain, compress, filterfalse, groupby
from typing import TYPE_CHECKING, Any

from tracer.table.columns import Column
from tracer.table.comments import Comments
from tracer.table.grouping import RowSpan, with_consequences
from tracer.table.wording import sleep_length
from tracer.trace import events as ev

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_TASK, _OTHER, _OUTPUT, _COLUMN = 1, 2, 4, 8
"""The bits of a step's mark. Each column has its own. All but the first make the step news."""
_LONG_SILENCE = 8
"""This many ticks in which nothing happens get a row of their own."""
_FAMILIAR = 12
"""Once a task has had this many rows at one line, its further rows there are repeats."""
_FEWEST_FOLDED = 10
_LAST_UNFOLDED = 2


class Story:
    """A row for what a task does between two waits, if that is news.

    It is split wherever a watched variable changes again, so that no value goes unseen, and before
    each line that has a `# trace:` comment.
    """

    def __init__(self, trace: Trace, columns: Sequence[Column], comments: Comments) -> None:
        self._trace, self._index = trace, trace.index
        self._events, self._spots = trace.events, trace.index.spots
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

        self._spans: list[RowSpan] = []
        self._waits: dict[int, tuple[ev.Wait, int, RowSpan]] = {}
        """For each task, the wait that ended its last row, with its line and that row."""
        self._repeats = 0
        """How many waits were repeated since the last row."""

    def spans(self, last: int) -> list[RowSpan]:
        self._last = last
        events: Any = self._events
        marks, spots = self._marks, self._spots
        start = bits = 0  # The row so far: where it starts, and the marks of its news.
        latest = 0  # Its last step that is news.
        for step in compress(range(last + 1), marks):
            if step < start:
                continue
            event, mark = events[step], marks[step] & ~_TASK
            kind = type(event)
            if kind is ev.Tick or kind is ev.Run:
                if bits:
                    # An async function starts at its call, so its `Spawn` goes with its first row.
                    is_call = kind is ev.Run and type(events[step - 1]) is ev.Spawn
                    end = max(step - 1 - is_call, start)
                    self._add(start, self._index.before_clock(start, end))
                start, latest, bits = step, step, mark
                continue
            if kind is ev.Spawn and self._index.is_creation(step):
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
                start, bits = self._after(step), 0
            elif kind is ev.End:
                if bits or event.task != ev.SCRIPT or event.outcome != "returned":
                    self._add(start, step)
                start, bits = self._after(step), 0
        if bits or not self._spans:
            self._add(start if bits else 0, last)
        elif self._spans[-1].last < last:
            self._close(last)
        return _fold_loops(self._trace, self._spans)

    def _after(self, stop: int) -> int:
        """The step after a task's `Wait` or `End`, and after the jobs that this queues."""
        last = min(with_consequences(self._trace, stop), self._last)
        if self._spans and self._spans[-1].end == stop:
            self._spans[-1].last = last
        return last + 1

    def _close(self, last: int) -> None:
        """Give the steps after the last news a row, unless they only finish that row's tick."""
        self._mark_silence(last + 1)
        before, ticks = self._spans[-1], self._index.ticks
        if before.last == last:
            return
        if before.fold != "silence" and bisect_right(ticks, before.last) < bisect_right(
            ticks, last
        ):
            self._spans.append(RowSpan(before.last + 1, last, last, fold="tail"))
        else:
            before.last = last

    def _needs_new_row(self, step: int, mark: int, bits: int, latest: int) -> bool:
        if mark & bits & ~_OTHER or (step in self._comments and bits & ~self._preludes):
            return True
        # The next item of a loop must not stand beside what was done with the one before.
        here, before = self._spots[step], self._spots[latest]
        is_next_pass = (
            here.line <= before.line and here.scope == before.scope and here is not before
        )
        return is_next_pass and mark >= _COLUMN

    def _wait(self, wait: ev.Wait, start: int, step: int, bits: int) -> None:
        line = self._spots[step].line
        if not bits and wait.reason == "task" and start == step and self._follows_a_wait(step):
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
            steps = self._index.lives[wait.task].steps
            after = bisect_right(steps, step)
            span.fold = "waits"
            span.until = steps[after] if after < len(steps) else len(self._events)

    def _follows_a_wait(self, step: int) -> bool:
        return ev.Wait in map(type, self._events[step - 2 : step])

    def _is_alike(self, first: ev.Wait, first_step: int, wait: ev.Wait, step: int) -> bool:
        """Each pass of a loop may wait for a new promise; a sleep of another length is news."""
        if wait.reason == "timer" and self._trace.header.schedule:
            lengths = {sleep_length(self._trace, at) for at in (first_step, step)}
            return first == wait and len(lengths) == 1
        return first == wait or (
            first.reason == wait.reason and wait.reason in ("promise", "future")
        )

    def _add(self, start: int, end: int) -> RowSpan:
        if self._spans and self._spans[-1].last + 1 < start:
            self._mark_silence(start)
        self._repeats = 0
        span = RowSpan(start, end, end)
        self._spans.append(span)
        return span

    def _mark_silence(self, start: int) -> None:
        """Add a row for a long run of repeated waits between the last row and step `start`."""
        before, index = self._spans[-1], self._index
        if not self._repeats:
            return
        low = bisect_right(index.ticks, before.last)
        high = bisect_right(index.ticks, start) - 1  # The tick that the next row is in.
        if start == len(self._events):
            high += 1
        if before.fold == "waits":  # That row has counted the turns before the clock moves.
            move = bisect_right(index.clocks, before.last)
            moves_at = index.clocks[move] if move < len(index.clocks) else start
            low = max(low, min(high, bisect_right(index.ticks, moves_at)))
        if high - low >= _LONG_SILENCE:
            end = index.end_of_tick(high, before.last)
            self._spans.append(RowSpan(index.ticks[low], end, end, "story", "silence"))


def _marks(trace: Trace, columns: Sequence[Column], comments: Comments) -> list[int]:
    """For each step, a bit for every reason to tell it, such as each column that it changes."""
    index, marks = trace.index, list(trace.index.task_events)
    reasons: dict[int, Iterable[int]] = {
        _OTHER: chain(comments, map(trace.step_of, trace.findings), *index.cancels.values()),
        _OUTPUT: index.outputs,
    }
    for position, column in enumerate(columns):
        reasons[_COLUMN << position] = filterfalse(column.births.__contains__, column.holders)
    for bit, steps in reasons.items():
        for step in steps:
            marks[step] |= bit
    return marks


def _fold_loops(trace: Trace, spans: list[RowSpan]) -> list[RowSpan]:
    """Long runs of familiar rows become one. A row that prints, or has a finding, stays."""
    spots = trace.index.spots
    seen: dict[tuple[int | None, int], int] = {}
    kept = [*trace.index.outputs, *(finding.step for finding in trace.header.findings)]
    kept.sort(reverse=True)

    def is_familiar(span: RowSpan) -> bool:
        spot = spots[span.end]
        line = spot.task, spot.line
        seen[line] = times = seen.get(line, 0) + 1
        while kept and kept[-1] <= span.last:
            kept.pop()
            times = 0
        return times > _FAMILIAR

    folded: list[RowSpan] = []
    for are_familiar, group in groupby(spans, is_familiar):
        run = list(group)
        if are_familiar and len(inner := run[:-_LAST_UNFOLDED]) >= _FEWEST_FOLDED:
            loop = RowSpan(inner[0].start, inner[-1].end, inner[-1].last, fold="loop", inner=inner)
            run[: len(inner)] = [loop]
        folded += run
    return folded
