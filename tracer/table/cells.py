"""A column's value after a row, as text that fits a width."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import Protocol

from msgspec import Struct

from tracer.table.columns import Column
from tracer.table.grouping import RowSpan
from tracer.table.name_resolution import NameResolver
from tracer.table.queues import queues_of
from tracer.table.variables import UNBOUND, Variables
from tracer.table.wording import queued_words
from tracer.trace import events as ev
from tracer.trace.abridging import show_list
from tracer.trace.history import references
from tracer.trace.kinds import is_primitive
from tracer.trace.show import Series
from tracer.trace.values import Ref

_MOST_JOBS = 6


class Cell(Struct, frozen=True, gc=False):
    """A watched value after a row. The text is empty where the row's task has no such variable."""

    text: str
    changed: bool
    jobs: tuple[str, ...] = ()
    """For a queue, its first jobs and a count of the others, for a view that can list them."""


_EMPTY = Cell("", False)


class _Row(Protocol):
    first: int
    last: int
    span: RowSpan

    @property
    def resolver(self) -> NameResolver: ...


class Cells:
    """One column's cells at one width. Most rows leave a value alone, and get the last cell."""

    def __init__(self, variables: Variables, column: Column, width: int) -> None:
        self._variables, self._column, self._width = variables, column, width
        self._trace, self._index = variables.trace, variables.trace.index
        self._series = Series(self._trace, width, bare=True)
        self._is_common = len(column.families) == 1 and not column.is_private
        """Whether every task sees the same variable."""
        ends = (variables.end_of(family, holder) for holder, family in column.families.items())
        self._end = next(ends, 0)
        """The first step at which that common variable is gone."""
        self._unchanged, self._since, self._until = _EMPTY, 0, 0
        """The cell of any row that lies between two steps."""
        self._waiter_changes: dict[int, Sequence[int]] = {}

    def after(self, row: _Row) -> Cell:
        if self._since < row.first and row.last < self._until:
            return self._unchanged
        column = self._column
        if column.queue:
            return self._of_queue(row, column.queue)
        steps, first, last = column.steps, row.first, row.last
        if not (position := bisect_right(steps, last)):
            return _EMPTY
        change = steps[position - 1]
        holder = latest = column.holders[change]
        # A change before the row's start is that of another task, in a wait that was folded.
        if change < (row.span.start if column.is_private else first):
            if (visible := self._visible_holder(row, latest)) is None:
                return _EMPTY
            holder = visible
        is_touched = holder == latest and change >= first
        value = self._variables.value(column.families[holder], holder, last)
        if value is UNBOUND:
            return Cell("", is_touched)
        text = self._series.show(value, last, change if holder == latest else None)
        waits = self._changes_of_waiters(value) if type(value) is Ref else ()
        if self._is_common:
            self._keep(text, position)
        if waits:
            past = bisect_right(waits, last)
            is_touched = is_touched or bisect_left(waits, first) < past
            self._since = max(self._since, waits[past - 1] if past else 0)
            self._until = min(self._until, waits[past]) if past < len(waits) else self._until
        return Cell(text, is_touched)

    def _keep(self, text: str, changes: int) -> None:
        """Note how long a text holds that was read after so many of the column's changes."""
        steps, same = self._column.steps, self._series.steps
        since, until = steps[changes - 1], self._end
        if changes < len(steps) and steps[changes] < until:
            until = steps[changes]
        self._since = since if since > same.start else same.start
        self._until = until if until < same.stop else same.stop
        self._unchanged = Cell(text, False)

    def _visible_holder(self, row: _Row, latest: int) -> int | None:
        families = self._column.families
        if self._is_common:
            return latest if row.first < self._end else None
        resolver = row.resolver
        for holder in (
            resolver.objects if families[latest].reach == "attribute" else resolver.scopes
        ):
            if holder in families:
                return holder
        return None

    def _changes_of_waiters(self, ref: Ref) -> Sequence[int]:
        """Where the waiters of a lock or the like change. That is no news, but marks the cell."""
        birth = self._index.object_of(ref)
        if birth is None or not is_primitive(birth):
            return ()
        if (steps := self._waiter_changes.get(ref.id)) is None:
            parts = (self._index.changes.get(part, ()) for part in references(birth.items))
            steps = self._waiter_changes[ref.id] = sorted(chain.from_iterable(parts))
        return steps

    def _of_queue(self, row: _Row, name: ev.QueueName) -> Cell:
        if (queue := queues_of(self._index).get(name)) is None:
            return Cell("[]", False)
        was_empty = not queue.size(row.first - 1)
        size, jobs = queue.size(row.last), map(self._index.job, queue.first(row.last, _MOST_JOBS))
        words = [queued_words(self._trace, job, self._width - 2) for job in jobs]
        listed = words if len(words) == size else [*words[:-1], f"…+{size - len(words) + 1:,}"]
        is_changed = queue.is_changed(row.first, row.last) and not (was_empty and not size)
        return Cell(show_list(words, size, self._width), is_changed, tuple(listed))
