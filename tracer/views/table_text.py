"""The table for a terminal. Column widths come from a sample of the rows, so that it can stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice, repeat, zip_longest
from operator import itemgetter

from tracer.table import Cell, Row, Table
from tracer.table.columns import Column
from tracer.table.wording import clock_words
from tracer.trace.display import clip, safe, width_of
from tracer.trace.header import Header
from tracer.views.terminal import Style, Terminal, wrap

_GAP = 2
_SAMPLE = 150
_WIDEST_WHO = 18
_NARROWEST_QUEUE = 9
_WHAT = (22, 32, 44, 100)
_VALUE = (12, 24, 36, 60)
_OUTPUT = (30, 30, 36, 200)
"""The widths that each kind of column is given in turn. Words can wrap, while values are cut."""

_REMEMBERED = 512
"""Rows repeat each other's cells, so this many are kept laid out for each column."""

_Stack = list[str]
"""The lines of one cell, each painted and padded."""
_FIRST = itemgetter(0)


@dataclass
class _Field:
    heading: str
    wanted: int
    width: int = 0

    @property
    def heading_lines(self) -> list[str]:
        """`queue.consumer_queue` breaks after its dot."""
        owner, dot, name = self.heading.rpartition(".")
        parts = [self.heading] if width_of(self.heading) <= self.width else [owner + dot, name]
        return [clip(part, self.width) for part in parts if part]


def printed_lines(output: str) -> list[str]:
    lines = output.removesuffix("\n").split("\n") if output else []
    return [safe(line.expandtabs()) for line in lines]


def title_of(header: Header) -> str:
    """`pool_example --limit 1`: the program, and the flags that make this run of it."""
    changed = (p for p in header.parameters if p.is_changed)
    flags = [f"{parameter.flag} {parameter.written_value}" for parameter in changed]
    return safe(" ".join([header.program, *flags]))


def position_columns(table: Table) -> dict[str, Callable[[Row], str]]:
    """The columns that say when and where a row happens, by their headings."""
    has_files = len(table.trace.header.sources) > 1
    positions: dict[str, Callable[[Row], str]] = {"#": lambda row: str(row.position + 1)}
    if table.detail in ("tick", "line"):
        positions["tick"] = lambda row: str(row.tick)
    if table.timed:
        is_long = table.trace.state_at(-1).nanoseconds >= 10**8
        digits = -6 if is_long else 0
        words = lru_cache(1)(lambda now: clock_words(table.trace, round(now, digits)))
        positions["time"] = lambda row: words(row.nanoseconds)
    if table.detail == "line":
        positions["line"] = lambda row: (
            f"{safe(row.file)}:" * has_files + str(row.line) if row.line else ""
        )
    return positions


def write_text(table: Table, terminal: Terminal) -> None:
    _Text(table, terminal).write()


class _Text:
    def __init__(self, table: Table, terminal: Terminal) -> None:
        self._table, self._terminal = table, terminal
        spread = range(len(table) - 1, -1, -max(len(table) // _SAMPLE, 1))
        rows = [table[position] for position in sorted({*range(len(table))[:_SAMPLE], *spread})]
        self._positions = [
            (_field(heading, [read(row) for row in rows]), read)
            for heading, read in position_columns(table).items()
        ]
        self._who = _field("who", [row.who for row in rows])
        self._what = _field("what happens", [row.what for row in rows])
        self._values = {
            column: _field(column.name, self._samples(rows, column)) for column in table.columns
        }
        printed = [line for row in rows for line in printed_lines(table.output(row, brief=True))]
        self._output = _field("output", printed) if table.trace.index.outputs else _Field("", 0)
        self._left_out: list[Column] = []
        self._share_out_width()
        self._margin = " " * sum(field.width + _GAP for field, _ in self._positions)
        remembered = lru_cache(_REMEMBERED)
        self._who_stack, self._what_stack = remembered(self._lay_who), remembered(self._lay_what)
        self._columns = [
            (table.cells_of(column, f.width).after, remembered(partial(self._lay_cell, f.width)))
            for column, f in self._values.items()
        ]
        widths = [field.width for field in (self._who, self._what, *self._values.values())]
        self._blanks = [*(" " * (width + _GAP) for width in widths), ""]
        steps = map(table.trace.step_of, table.trace.header.findings)
        self._with_findings = {table.row_at(step).position for step in steps if step >= 0}

    def _fields(self) -> list[_Field]:
        fields = [*(field for field, _ in self._positions), self._who, self._what]
        return [field for field in (*fields, *self._values.values(), self._output) if field.width]

    def _spare(self) -> int:
        """The last gap counts by half, as it may hold the mark of a change."""
        return self._terminal.width + 1 - sum(field.width + _GAP for field in self._fields())

    def _share_out_width(self) -> None:
        """Shared variables are served before private ones. Output can go under its row instead."""
        for field, _ in self._positions:
            field.width = field.wanted
        self._who.width = min(self._who.wanted, _WIDEST_WHO, self._terminal.width // 6)
        least = _WHAT[2 if self._table.detail in ("tick", "line") else 0]
        least = min(least, max(self._terminal.width // 3, _WHAT[0]))
        self._what.width = min(self._what.wanted, least, self._spare() - _GAP)
        while self._what.width < min(self._what.wanted, _VALUE[0]) and len(self._positions) > 1:
            self._what.width += self._positions.pop()[0].width + _GAP
        for are_private in (False, True):
            self._admit([column for column in self._values if column.is_private == are_private])
            if any(column.queue for column in self._values):  # The words name the same jobs.
                lack = min(self._what.wanted, _WHAT[1]) - self._what.width
                self._what.width += max(min(lack, self._spare()), 0)
            self._grow(1)
        if self._spare() - _GAP >= (least := min(self._output.wanted, _OUTPUT[0])):
            self._output.width = least
        self._grow(2)
        self._grow(3)
        for field in self._values.values():
            if 0 < (lack := width_of(field.heading) - field.width) <= self._spare():
                field.width += lack

    def _admit(self, columns: list[Column]) -> None:
        for column in columns:
            field = self._values[column]
            name = min(width_of(column.name.rpartition(".")[2]), _VALUE[1])
            needed = max(min(field.wanted, _NARROWEST_QUEUE if column.queue else _VALUE[0]), name)
            if needed + _GAP <= self._spare():
                field.width = needed
            else:
                self._left_out.append(column)
                del self._values[column]

    def _grow(self, level: int) -> None:
        limits = [(self._what, _WHAT[level]), (self._output, _OUTPUT[level])]
        limits += [(field, _VALUE[level]) for field in self._values.values()]
        for _ in range(self._spare()):
            if short := [
                field for field, most in limits if 0 < field.width < min(field.wanted, most)
            ]:
                # Whichever is nearest to whole is made whole.
                min(short, key=lambda field: field.wanted - field.width).width += 1

    def write(self) -> None:
        terminal, header = self._terminal, self._table.trace.header
        terminal.paragraph(title_of(header), "bold")
        fields = self._fields()
        headings = zip_longest(*(reversed(field.heading_lines) for field in fields), fillvalue="")
        for line in reversed(list(headings)):
            cells = zip(line, fields, strict=True)
            terminal.line("".join(terminal.pad(text, f.width + _GAP, "bold") for text, f in cells))
        terminal.line(terminal.paint("  ".join("─" * field.width for field in fields), "dim"))
        for rows in self._table.batches("writing"):
            terminal.lines(self._lines(rows))
        notes = [*self._legend(), *self._table.notes]
        if notes:
            terminal.line()
        for note in notes:
            terminal.paragraph(note, "dim")
        for finding in header.findings:
            terminal.line()
            first, *evidence = str(finding).split("\n")
            terminal.paragraph(safe(first), "red")
            for text in evidence:
                terminal.paragraph(safe(text.removeprefix("    ")), lead="    ")

    def _legend(self) -> list[str]:
        keys = ["* changed"] if self._values and not self._terminal.color else []
        if self._output.wanted and not self._output.width:
            keys.append("» printed")
        if self._left_out:
            names = ", ".join(column.name for column in self._left_out)
            keys.append(f"no room for {names} (choose with --watch)")
        return ["   ".join(keys)] if keys else []

    def _lines(self, rows: list[Row]) -> Iterator[str]:
        """Lay rows out a column at a time, and then give their lines."""
        found, margin, blanks = self._with_findings, self._margin, self._blanks
        styles: list[Style] = [
            "red" if row.position in found else "dim" if row.span.fold == "silence" else ""
            for row in rows
        ]
        numbers = [self._numbers(map(read, rows), field.width) for field, read in self._positions]
        columns = [
            [*map(self._who_stack, [row.who for row in rows], styles)],
            [*map(self._what_stack, [row.what for row in rows], styles)],
            *([*map(stack_of, [after(row) for row in rows])] for after, stack_of in self._columns),
        ]
        outputs = map(self._table.output, rows) if self._output.wanted else repeat("")
        leads, laid = zip(*numbers, strict=True), zip(*columns, strict=True)
        for row, lead, stacks, output in zip(rows, leads, laid, outputs, strict=False):
            printed = printed_lines(output) if output else ()
            if printed and (room := self._output.width):
                parts = [part for line in printed for part in wrap(line, room)]
                stacks += (self._stack(parts, room, "green"),)
            yield "".join([*lead, *map(_FIRST, stacks)])
            if sum(map(len, stacks)) > len(stacks):
                for cells in islice(zip_longest(*stacks), 1, None):
                    yield margin + "".join([cell or blanks[at] for at, cell in enumerate(cells)])
            for line in () if self._output.width else printed:
                yield from self._terminal.wrapped(line, "green", f"{margin}{blanks[0]}» ")
            for finding in row.findings if row.position in found else ():
                note = f"{finding.kind} (see below)"
                yield from self._terminal.wrapped(note, "red", f"{margin}{blanks[0]}! ")

    def _numbers(self, texts: Iterable[str], width: int) -> list[str]:
        pad = self._terminal.pad
        return [pad(clip(text, width).rjust(width), width + _GAP, "dim") for text in texts]

    def _stack(self, lines: list[str], width: int, style: Style) -> _Stack:
        return [self._terminal.pad(line, width + _GAP, style) for line in lines]

    def _lay_who(self, who: str, style: Style) -> _Stack:
        return self._stack(_who_lines(who, self._who.width), self._who.width, style)

    def _lay_what(self, what: str, style: Style) -> _Stack:
        return self._stack(wrap(what, self._what.width), self._what.width, style)

    def _lay_cell(self, width: int, cell: Cell) -> _Stack:
        """A queue that does not fit on one line lists its jobs under each other."""
        style: Style = "changed" if cell.changed else ""
        mark = "*" if cell.changed and not self._terminal.color else ""
        if len(cell.jobs) <= 1 or "…" not in cell.text:
            return [self._terminal.pad(cell.text + mark, width + _GAP, style)]
        lines = [f" {clip(job, width - 2)}," for job in cell.jobs]
        lines[0], lines[-1] = f"[{lines[0][1:]}", f"{lines[-1][:-1]}]{mark}"
        return self._stack(lines, width, style)

    def _samples(self, rows: list[Row], column: Column) -> list[str]:
        """What a column's width has to hold: a variable's values, or a queue's longest jobs."""
        texts: list[str] = []
        for row in rows:
            cell = self._table.cell(row, column, _VALUE[-1])
            texts += [f"[{job}]" for job in cell.jobs] or [cell.text]
            if "…+" in cell.text and not column.queue:
                return [" " * _VALUE[-1]]  # It can use all the room that there is.
        return texts


def _who_lines(who: str, width: int) -> list[str]:
    """A callback's text goes under its line if the two do not fit side by side."""
    if who.startswith("line ") and width_of(who) > width:
        line, colon, text = who.partition(": ")
        return [clip(line + colon.strip(), width), clip(text, width)]
    return [clip(who, width)]


def _field(heading: str, texts: list[str]) -> _Field:
    owner, dot, name = heading.rpartition(".")
    return _Field(heading, max(map(width_of, [owner + dot, name, *texts])))
