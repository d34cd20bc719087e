"""A column's value after a row, as text that fits a width."""

from __future__ import annotations

from bisect import bisect_right
from typing import Protocol

from msgspec import Struct

from tracer.table.columns import Column
from tracer.table.grouping import RowSpan
from tracer.table.name_resolution import NameResolver
from tracer.table.queues import queues_of
from tracer.table.variables import Variables
from tracer.table.wording import queued_words
from tracer.trace import events as ev
from tracer.trace.abridging import show_list
from tracer.trace.history import references
from tracer.trace.kinds import is_primitive
from tracer.trace.show import Series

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
        self._unchanged, self._since, self._until = _EMPTY, 0, 0
        """The cell of any row that lies between two steps."""

    def after(self, row: _Row) -> Cell:
        if self._since < row.first and row.last < self._until:
            return self._unchanged
        column = self._column
        if column.queue:
            return self._of_queue(row, column.queue)
        position = bisect_right(column.steps, row.last)
        if not position:
            return _EMPTY
        change = column.steps[position - 1]
        latest = column.holders[change]
        # A change before the row's start is that of another task, in a wait that was folded.
        is_own = change >= (row.span.start if column.is_private else row.first)
        holder = latest if is_own else self._visible_holder(row, latest)
        if holder is None:
            return _EMPTY
        is_touched = holder == latest and change >= row.first
        fields = self._index.fields(holder, row.last)
        if column.key not in fields:
            return Cell("", is_touched)
        value = fields[column.key]
        text = self._series.show(value, row.last, change if holder == latest else None)
        if (birth := self._index.object_of(value)) and is_primitive(birth):
            return Cell(text, is_touched or self._waiters_change(row, birth))
        if self._is_common:
            self._keep(text, holder, position)
        return Cell(text, is_touched)

    def _keep(self, text: str, holder: int, changes: int) -> None:
        """Note how long a text holds that was read after so many of the column's changes."""
        steps, same = self._column.steps, self._series.steps
        end = self._variables.end_of(self._column.families[holder], holder)
        self._unchanged, self._since = Cell(text, False), max(steps[changes - 1], same.start)
        self._until = min(end, same.stop, *steps[changes : changes + 1])

    def _visible_holder(self, row: _Row, latest: int) -> int | None:
        families = self._column.families
        if self._is_common:
            return latest if row.first < self._variables.end_of(families[latest], latest) else None
        resolver = row.resolver
        near = resolver.objects() if families[latest].reach == "attribute" else resolver.scopes
        return next(filter(families.__contains__, near), None)

    def _waiters_change(self, row: _Row, primitive: ev.New) -> bool:
        """Whether a lock's waiters change in a row. That is no news, but it marks the cell."""
        parts = references(primitive.items)
        return any(self._index.is_changed(part, row.first, row.last) for part in parts)

    def _of_queue(self, row: _Row, name: ev.QueueName) -> Cell:
        if (queue := queues_of(self._index).get(name)) is None:
            return Cell("[]", False)
        was_empty = not queue.size(row.first - 1)
        size, jobs = queue.size(row.last), map(self._index.job, queue.first(row.last, _MOST_JOBS))
        words = [queued_words(self._trace, job, self._width - 2) for job in jobs]
        listed = words if len(words) == size else [*words[:-1], f"…+{size - len(words) + 1:,}"]
        is_changed = queue.is_changed(row.first, row.last) and not (was_empty and not size)
        return Cell(show_list(words, size, self._width), is_changed, tuple(listed))
