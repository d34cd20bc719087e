"""The table as a sequence of rows. A row is a range of steps; the rest is made when asked for."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain, islice
from operator import attrgetter
from typing import TYPE_CHECKING, cast, get_args, overload

from msgspec.structs import replace

from tracer import progress
from tracer.table.cells import Cell, Cells
from tracer.table.columns import Column, ColumnChooser
from tracer.table.comments import find_comments
from tracer.table.grouping import Detail, RowSpan, by_line, by_tick, folded_turns, spread_out
from tracer.table.moment import Moment
from tracer.table.name_resolution import NameResolver
from tracer.table.overwrites import find_overwrites
from tracer.table.plumbing import Plumbing, plumbing_of
from tracer.table.row_text import RowText
from tracer.table.sentence import RowContext
from tracer.table.story import Story
from tracer.table.variables import Variables
from tracer.trace import events as ev
from tracer.trace.caching import lazy
from tracer.trace.display import count, safe
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.index import Spot

if TYPE_CHECKING:
    from tracer.trace.model import Trace

DETAILS: tuple[Detail, ...] = get_args(Detail)

_LAST = attrgetter("last")
_MOST_WRITES = 20
_SMALLEST_BATCH, _MOST_BATCHES = 256, 200


class Row:
    """The steps from `first` to `last`. `who` and `what` are safe to print."""

    def __init__(self, table: Table, position: int, first: int, span: RowSpan) -> None:
        self._table, self._trace = table, table.trace
        self.position = position
        self.first, self.last = first, span.last
        self.span = span

    @lazy
    def _text(self) -> RowText:
        return RowText(self._table.context, self.span)

    def __repr__(self) -> str:
        return f"<Row {self.position}, steps {self.first}-{self.last}: {self.who} {self.what}>"

    @lazy
    def resolver(self) -> NameResolver:
        return NameResolver(self._trace, self._text.anchor)

    @lazy
    def who(self) -> str:
        return self._text.who()

    @lazy
    def what(self) -> str:
        return self._text.what()

    @lazy
    def moment(self) -> Moment:
        """The run as this row leaves it. Every view takes its line, tasks and queues from here."""
        return self._table.moment(self.last, self._text.spot())

    @property
    def step(self) -> int:
        """The step that the row's words point at, which is one of its task's."""
        return self._text.step

    @property
    def task(self) -> int | None:
        return self._text.task

    @property
    def file(self) -> str:
        return self._trace.header.sources[self.moment.spot.file].path

    @property
    def line(self) -> int:
        """The line to mark, or 0 if no line of the user's has to do with the row."""
        return self.moment.spot.line

    @property
    def tick(self) -> int:
        return self._trace.state_at(self.span.start).tick

    @property
    def nanoseconds(self) -> int:
        return self._trace.state_at(self.last).nanoseconds

    @property
    def folded(self) -> bool:
        """Whether it stands for repeats, which `Table.unfold` spreads out."""
        return self.span.fold not in ("", "tail", "dropped")

    @property
    def findings(self) -> list[Finding]:
        trace = self._trace
        return [f for f in trace.header.findings if self.first <= trace.step_of(f) <= self.last]


class Table(Sequence[Row]):
    """The rows of a run, each step in exactly one. `watch` replaces the default columns."""

    def __init__(self, trace: Trace, detail: Detail = "story", watch: Sequence[str] = ()) -> None:
        self.trace = trace
        self.comments = find_comments(trace)
        self._variables = Variables(trace)
        self._chooser = ColumnChooser(self._variables, self.comments)
        self.detail = detail
        self._watch(self._chooser.named(watch, {}) if watch else self._chooser.default())

    def with_detail(self, detail: Detail) -> Table:
        """The same columns at another level of detail."""
        table = copy(self)
        table.detail = detail
        table._fold()
        return table

    def watching(self, names: Sequence[str]) -> Table:
        """The same level of detail with just these columns, which may be none.

        Those that it has already stay as they are, and so do the rows that they lead to.
        """
        table, kept = copy(self), {column.name: column for column in self.columns}
        table._watch(self._chooser.named(names, kept))
        return table

    def also_showing(self, names: Sequence[str]) -> Table:
        """The same rows in the same words, with a column for each of these that the run has."""
        missing = [name for name in names if all(name != each.name for each in self.columns)]
        known = set(self.watchable()) if missing else ()
        table = copy(self)
        added = self._chooser.named([name for name in missing if name in known], {})
        table.columns = [*self.columns, *added]
        return table

    def watchable(self) -> list[str]:
        return self._chooser.watchable()

    def __len__(self) -> int:
        return len(self._spans)

    @overload
    def __getitem__(self, position: int) -> Row: ...
    @overload
    def __getitem__(self, position: slice) -> list[Row]: ...
    def __getitem__(self, position: int | slice) -> Row | list[Row]:
        spans = self._spans
        if isinstance(position, slice):
            return [self[each] for each in range(len(spans))[position]]
        span, position = spans[position], position % len(spans)
        return Row(self, position, spans[position - 1].last + 1 if position else 0, span)

    def __iter__(self) -> Iterator[Row]:
        spans = self._spans
        for position, span in enumerate(spans):
            yield Row(self, position, spans[position - 1].last + 1 if position else 0, span)

    def rows(self, doing: str) -> Iterable[Row]:
        """Every row with its words ready, for long work that shows its progress as `doing`."""
        return chain.from_iterable(self.batches(doing))

    def batches(self, doing: str) -> Iterator[list[Row]]:
        """The same rows many at a time, so that the processor's caches keep to one job.

        The cells of each batch go back to its start, which may copy a large container, so the
        number of batches is bounded.
        """
        rows = iter(progress.tracked(self, len(self), doing))
        size = max(_SMALLEST_BATCH, len(self) // _MOST_BATCHES)
        while batch := [*islice(rows, size)]:
            for row in batch:
                text = row._text = RowText(self.context, row.span)
                row.who, row.what = text.who(), text.what()
            yield batch

    @property
    def ends(self) -> list[int]:
        """The last step of each row."""
        return [*map(_LAST, self._spans)]

    def row_at(self, step: int) -> Row:
        return self[bisect_left(self._spans, step, key=_LAST)]

    def moment(self, step: int, spot: Spot) -> Moment:
        """The run after a step, in which a folded loop of turns counts down as its row does."""
        if self.detail not in self._turns:
            self._turns[self.detail] = folded_turns(self.trace, self._folded[self.detail])
        return Moment(self.trace, step, spot, self._turns[self.detail])

    def unfold(self, row: Row) -> int:
        """Put the rows that a row stands for in its place: a loop's passes, else ticks, else lines.

        The answer is one more than the table has grown by. The turns of a repeated wait appear
        where they happened, between the rows that follow.
        """
        spans: list[RowSpan] = []
        rows = [row]
        if row.span.fold == "waits":
            rows = self[row.position : bisect_left(self._spans, row.span.until, key=_LAST) + 1]
            for each in rows:
                span = replace(row.span, fold="", times=1) if each is rows[0] else each.span
                spans += spread_out(self.trace, each.first, span)
        elif row.span.fold == "dropped":
            return 1
        elif row.span.inner:
            spans = row.span.inner
        elif row.span.fold == "computation":
            spans = self._story().computation(row.span)
        elif len(spans := by_tick(self.trace, row.first, row.last)) == 1:
            spans = by_line(self.trace, row.first, row.last)
        self._spans[row.position : row.position + len(rows)] = spans
        return len(spans) - len(rows) + 1

    @property
    def timed(self) -> bool:
        """Whether the clock ever moves."""
        return bool(self.trace.index.clocks)

    @property
    def notes(self) -> list[str]:
        """What a reader of the table should know about the run."""
        header = self.trace.header
        notes = [*map(safe, header.caveats)]
        if header.missing:
            notes.append(f"The file was cut short, by {count(header.missing, 'step')}.")
        return notes

    def cells(self, row: Row, width: int = 40) -> list[Cell]:
        """Each watched value after a row, in at most `width` cells."""
        return [self.cell(row, column, width) for column in self.columns]

    def cell(self, row: Row, column: Column, width: int) -> Cell:
        """One watched value after a row. It is cheapest in order, and after the row's words."""
        return self.cells_of(column, width).after(row)

    def cells_of(self, column: Column, width: int) -> Cells:
        """What gives a column's cell for any row, in at most `width` cells."""
        if (cells := self._cells.get((column, width))) is None:
            cells = self._cells[column, width] = Cells(self._variables, column, width)
        return cells

    def output(self, row: Row, *, brief: bool = False) -> str:
        """What a row wrote to standard output and standard error; if `brief`, only its start."""
        steps = self.trace.index.outputs
        low, high = bisect_left(steps, row.first), bisect_right(steps, row.last)
        if low == high:
            return ""
        end = min(high, low + _MOST_WRITES) if brief else high
        texts = (cast(ev.Output, self.trace.events[step]).text for step in steps[low:end])
        return "".join(texts) + "…" * (end < high)

    def _watch(self, columns: list[Column]) -> None:
        self.columns = columns
        self._overwrites = find_overwrites(self.trace, columns)
        self._cells: dict[tuple[Column, int], Cells] = {}
        self._folded: dict[Detail, list[RowSpan]] = {}
        """The rows before any unfolding, shared by the tables that have these columns."""
        self._turns: dict[Detail, Callable[[int], dict[int, int]]] = {}
        self._fold()

    def _fold(self) -> None:
        hidden = plumbing_of(self.trace.index) if self.detail == "story" else Plumbing()
        self.context = RowContext(self.trace, self.columns, self.comments, hidden, self._overwrites)
        if self.detail not in self._folded:
            self._folded[self.detail] = self._group()
        self._spans = self._folded[self.detail].copy()

    def _story(self) -> Story:
        return Story(self.context, plumbing=self.detail == "plumbing")

    def _group(self) -> list[RowSpan]:
        if self.detail not in DETAILS:
            raise TracerError(f"there is no detail {self.detail!r}; there are {', '.join(DETAILS)}")
        first, last = self.trace.header.checkpoint, len(self.trace) - 1
        spins = (f.step for f in self.trace.header.findings if f.is_spin)
        spin = min((step for step in spins if first < step <= last), default=last + 1)
        told = min(first, last + 1) - 1  # A file may have been cut short within its checkpoint.
        spans = [RowSpan(told, told, told, fold="dropped")] if told >= 0 else []
        if first > last:
            return spans
        if self.detail in ("story", "plumbing"):
            spans += self._story().spans(first, spin - 1)
        else:
            spans += (by_tick if self.detail == "tick" else by_line)(self.trace, first, spin - 1)
        return spans if spin > last else [*spans, RowSpan(spin, last, last, "story", "spin")]
