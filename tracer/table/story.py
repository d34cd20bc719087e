"""Where the rows of the story begin and end: it keeps what is news, and folds repeats."""

from bisect import bisect_right
from itertools import compress, groupby, islice
from typing import Any

from tracer import progress
from tracer.table.grouping import RowSpan, with_consequences
from tracer.table.news import CALLBACK, COLUMN, EVENT, OUTPUT, QUEUE, REMARK, START, TASK, marks_of
from tracer.table.plumbing import is_hosted, is_library_wait
from tracer.table.sentence import RowContext
from tracer.table.source import is_with
from tracer.table.wording import sleep_length
from tracer.trace import events as ev
from tracer.trace.index import Spot
from tracer.trace.model import Trace

_LONG_SILENCE = 8
"""This many ticks in which nothing happens get a row of their own."""
_LONG_COMPUTATION = 40
"""More rows than this, in one tick and of nothing but changes, become one."""
_FAMILIAR = 12
"""Once a task has had this many rows at one line, its further rows there are repeats."""
_FEWEST_FOLDED = 10
_LAST_UNFOLDED = 2
_NOT_COMPUTING = EVENT | OUTPUT | QUEUE


class Story:
    """A row for what a task does between two waits, if that is news.

    It is split wherever a watched variable changes again, so that no value goes unseen, and before
    each line that has a `# trace:` comment. With `plumbing`, what libraries do is news too.
    """

    def __init__(self, context: RowContext, *, plumbing: bool) -> None:
        trace, columns, comments = context.trace, context.columns, context.comments
        self._trace, self._index = trace, trace.index
        self._events, self._spots = trace.events, trace.index.spots
        self._comments, self._shows_plumbing = comments, plumbing
        self._hidden = context.hidden
        self._marks = marks_of(context)

        self._counters = sum(COLUMN << at for at, column in enumerate(columns) if column.is_private)
        """The bits of the columns whose changes alone do not make another turn's wait news."""

        names = {name for comment in set(comments.values()) for name in comment.names}
        named = sum(COLUMN << at for at, column in enumerate(columns) if column.name in names)
        self._preludes = named | self._counters | CALLBACK | START
        """The bits of the news that may share a row with a comment that follows."""

        self._spans: list[RowSpan] = []
        self._waits: dict[int, tuple[ev.Wait, int, RowSpan]] = {}
        """For each task, the wait that ended its last row, with its line and that row."""
        self._stopped: dict[int, Spot] = {}
        """Where each task last waited."""
        self._repeats = 0
        """How many waits were repeated since the last row."""

    def spans(self, first: int, last: int) -> list[RowSpan]:
        """The rows of the run from one step to another."""
        self._read(first, last, _LONG_COMPUTATION)
        if not self._spans:
            self._add(first, last)
        elif self._spans[-1].last < last:
            self._close(last)
        return _fold_loops(self._trace, self._spans)

    def computation(self, span: RowSpan) -> list[RowSpan]:
        """The rows that a folded computation stands for."""
        self._read(span.start, span.last, len(self._events))
        self._spans[-1].last = span.last
        return self._spans

    def _read(self, first: int, last: int, most_splits: int) -> None:
        events: Any = self._events
        marks, spots = self._marks, self._spots
        start, bits = first, 0  # The row so far: where it starts, and the marks of its news.
        latest = first  # Its last step that is news.
        splits = 0  # How many rows before it, in this tick, have done nothing but compute.
        steps = progress.tracked(range(first, last + 1), last + 1 - first, "making rows")
        for step in compress(steps, islice(marks, first, None)):
            mark = marks[step]
            if step < start:
                continue
            if splits > most_splits and not mark & (TASK | _NOT_COMPUTING):
                latest = step
                continue
            event, mark = events[step], mark & ~TASK
            kind = type(event)
            if kind is ev.Tick or kind is ev.Run:
                if bits and (kind is ev.Tick or bits != CALLBACK):
                    # An async function starts at its call, so its `Spawn` goes with its first row.
                    is_call = kind is ev.Run and type(events[step - 1]) is ev.Spawn
                    end = self._index.before_clock(start, max(step - 1 - is_call, start))
                    self._add(start, end, splits > most_splits)
                if kind is ev.Run and event.task and type(events[step - 1]) is ev.Spawn:
                    mark |= START * (event.task not in self._hidden.tasks)
                start, latest, bits, splits = step, step, mark, 0
                continue
            if kind is ev.Spawn and step not in self._hidden.steps:
                mark |= EVENT * self._index.is_creation(step)
            if mark:
                if bits and (splits > most_splits or self._needs_row(step, mark, bits, latest)):
                    cut = step
                    while cut - 1 > latest and spots[cut - 1] is spots[step]:
                        cut -= 1  # The new row takes its whole statement.
                    self._add(start, cut - 1, splits > most_splits)
                    splits = 0 if (bits | mark) & _NOT_COMPUTING else splits + 1
                    start, bits = cut, 0
                    if splits > most_splits:
                        start = self._spans[-splits].start
                        del self._spans[-splits:]
                latest, bits = step, bits | mark
            if kind is ev.Wait or kind is ev.End:
                span: RowSpan | None
                if splits > most_splits:
                    self._waits.pop(event.task, None)
                    span = self._add(start, step, True)
                else:
                    span = (self._wait if kind is ev.Wait else self._end)(event, start, step, bits)
                start, bits, splits = step + 1, 0, 0
                if span and step < last and type(events[step + 1]) is ev.Enqueue:
                    span.last = min(with_consequences(self._trace, step), last)
                    start = span.last + 1
        if bits:
            self._add(start, last, splits > most_splits)

    def _needs_row(self, step: int, mark: int, bits: int, latest: int) -> bool:
        """Whether a step's news cannot share the row that has these bits."""
        here, before = self._spots[step], self._spots[latest]
        again = mark & bits
        if (
            again >= COLUMN
            or again & OUTPUT
            or (again & QUEUE and here.line and here is not before)
        ):
            return True
        if mark & REMARK and step in self._comments and bits & ~self._preludes:
            return True
        # The next item of a loop must not stand beside what was done with the one before.
        is_next_pass = (
            here.line <= before.line and here.scope == before.scope and here is not before
        )
        return is_next_pass and mark >= COLUMN and not is_with(self._trace.header, here)

    def _end(self, end: ev.End, start: int, step: int, bits: int) -> RowSpan | None:
        if not bits and end.task == ev.SCRIPT and end.outcome == "returned":
            return None
        is_library = end.task in self._hidden.tasks or self._is_after_own_code(
            end.task, start, step
        )
        return None if is_library and not bits else self._add(start, step)

    def _wait(self, wait: ev.Wait, start: int, step: int, bits: int) -> RowSpan | None:
        if wait.reason == ev.PREEMPTED:
            return self._add(start, step) if bits else None
        spot = self._spots[step]
        stopped, self._stopped[wait.task] = self._stopped.get(wait.task), spot
        is_elsewhere = spot.line and spot is not stopped
        if not bits and not is_elsewhere and self._is_plumbing(wait, start, step, stopped):
            return None
        if not bits and wait.reason == "task" and start == step and self._follows_a_wait(step):
            # `await f()` in JavaScript: the row in which `f` starts has said it.
            self._waits.pop(wait.task, None)
            return None
        if not bits or (wait.reason == "turn" and not bits & ~self._counters):
            told = self._waits.get(wait.task)
            if told and told[1] == spot.line and self._is_alike(told[0], told[2].end, wait, step):
                span = told[2]
                span.fold, span.until = "waits", step
                span.times += 1
                self._repeats += 1
                return None
        span = self._add(start, step)
        self._waits[wait.task] = wait, spot.line, span
        if wait.reason == "ticks" and wait.on != (1,):
            steps = self._index.lives[wait.task].steps
            after = bisect_right(steps, step)
            span.fold = "waits"
            span.until = steps[after] if after < len(steps) else len(self._events)
        return span

    def _is_plumbing(self, wait: ev.Wait, start: int, step: int, stopped: Spot | None) -> bool:
        """Whether a task has run only a library's code since its last wait, and waits for it."""
        spot = self._spots[step]
        if self._shows_plumbing or wait.task in self._hidden.tasks:
            return not self._shows_plumbing
        if not spot.line:
            if is_hosted(self._index, wait.task):
                return not self._runs_own_code(start, step)
            # A library's task that the program has created: its first wait says enough.
            return stopped is not None and self._index.lives[wait.task].scope is None
        return spot is stopped and is_library_wait(self._trace, wait, step)

    def _is_after_own_code(self, task: int, start: int, step: int) -> bool:
        """Whether a library's task, which has called the program and left it, ends unseen."""
        stopped = None if self._shows_plumbing else self._stopped.get(task)
        if stopped is None or stopped.line:
            return False
        return is_hosted(self._index, task) and not self._runs_own_code(start, step)

    def _runs_own_code(self, start: int, end: int) -> bool:
        return any(spot.line for spot in self._spots[start:end])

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

    def _add(self, start: int, end: int, is_computation: bool = False) -> RowSpan:
        if self._repeats:
            self._mark_silence(start)
            self._repeats = 0
        span = RowSpan(start, end, end, "story", "computation" if is_computation else "")
        self._spans.append(span)
        return span

    def _close(self, last: int) -> None:
        """Give the steps after the last news a row, unless they only finish that row's tick."""
        if self._repeats:
            self._mark_silence(last + 1)
        before, ticks = self._spans[-1], self._index.ticks
        has_ticks = bisect_right(ticks, before.last) < bisect_right(ticks, last)
        if not has_ticks or before.fold == "silence":
            before.last = last
        elif last + 1 == len(self._events):  # Else the row of a spin follows, and takes them.
            self._spans.append(RowSpan(before.last + 1, last, last, fold="tail"))

    def _mark_silence(self, start: int) -> None:
        """Add a row for a long run of repeated waits between the last row and step `start`."""
        before, index = self._spans[-1], self._index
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
