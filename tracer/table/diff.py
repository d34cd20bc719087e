"""What differs between two runs, aligned on what happened and not on when."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from operator import attrgetter
from typing import NamedTuple

from tracer import progress
from tracer.table.table import Table
from tracer.trace.align import Pair, align
from tracer.trace.display import safe
from tracer.trace.kinds import is_declaration
from tracer.trace.masking.shapes import MARK
from tracer.trace.model import Trace
from tracer.trace.show import show

_WHOLE_VALUE = 1_000_000
_CELL = 60
_LINE_NUMBER = re.compile(r"\blines? \d+(-\d+)?")
_TASK_NUMBER = re.compile(r"#\d+")


class Change(NamedTuple):
    """Something that reads differently in the two runs, or is masked and so may differ."""

    name: str
    a: str
    b: str


class Divergence(NamedTuple):
    """The first row that differs, and its last step on each side: the end, if that run is over."""

    position: int
    steps: tuple[int, int]


@dataclass(frozen=True)
class Side:
    """One of the two runs."""

    table: Table
    lines: list[str]
    """Its standard output."""
    ticks: int
    idle_ticks: int
    """The ticks that change nothing watched and print nothing."""
    nanoseconds: int

    @property
    def trace(self) -> Trace:
        return self.table.trace


@dataclass(frozen=True)
class Diff:
    a: Side
    b: Side
    parameters: list[Change]
    values: list[Change]
    """Final values."""
    output: list[Pair]
    """Positions in each side's `lines`."""
    rows: list[Pair]
    """Positions in each side's `table`."""
    restated: set[int]
    """The rows of `a` whose match does the same, but with other values or output."""
    masked_rows: set[int]
    """The rows of `a` that read like their match, but have a masked value."""
    divergence: Divergence | None

    @property
    def has_dropped_steps(self) -> bool:
        """Whether a run lacks its start. Its ticks and rows then say nothing about the other's."""
        return bool(self.a.trace.header.dropped or self.b.trace.header.dropped)

    @property
    def has_masked_values(self) -> bool:
        changes = (change.a for change in (*self.parameters, *self.values))
        return bool(self.masked_rows) or any(map(is_masked, chain(changes, self.a.lines)))


def is_masked(text: str) -> bool:
    """Whether a text holds a masked secret, and so may differ from one that reads alike."""
    return MARK.search(text) is not None


def diff(a: Trace, b: Trace) -> Diff:
    tables = _tables(a, b)
    sides = [_side(table) for table in tables]
    shared = {column.name for column in tables[0].columns} & {c.name for c in tables[1].columns}
    # The only `worker` of one run is `worker#1` of a run with two.
    same_tasks = set(a.task_names.values()) == set(b.task_names.values())
    known: dict[str, str] = {}
    stories = [
        _story(table, known, same_tasks, f"comparing run {number}")
        for number, table in enumerate(tables, 1)
    ]
    rows = align(*stories)
    restated, masked_rows = _compare_matches(tables, shared, rows, stories[0])
    values = _changes(_final_values(tables[0]), _final_values(tables[1]))
    # An object's changed attributes say it better than the object does.
    owners = {value.name.rpartition(".")[0] for value in values if value.a != value.b}
    return Diff(
        sides[0],
        sides[1],
        parameters=_changes(_parameters(a), _parameters(b)),
        values=[value for value in values if value.name not in owners],
        output=align(sides[0].lines, sides[1].lines),
        rows=rows,
        restated=restated,
        masked_rows=masked_rows,
        divergence=_divergence(tables, stories, restated),
    )


def _tables(a: Trace, b: Trace) -> list[Table]:
    """Each run's default table, so its rows keep their numbers, with the other's variables too."""
    tables = [Table(a), Table(b)]
    columns = (column for table in tables for column in table.columns if not column.queue)
    names = list(dict.fromkeys(column.name for column in columns))
    return [table.also_showing(names) for table in tables]


def _side(table: Table) -> Side:
    trace, ticks = table.trace, table.trace.index.ticks
    news = chain(trace.index.outputs, *(column.steps for column in table.columns))
    busy = {bisect_right(ticks, step) for step in news} - {0}
    last = trace.state_at(-1) if len(trace) else None
    output, end = (last.output, last.nanoseconds) if last else ("", 0)
    lines = output.removesuffix("\n").split("\n") if output else []
    return Side(table, lines, len(ticks), len(ticks) - len(busy), end)


def _story(table: Table, known: dict[str, str], same_tasks: bool, doing: str) -> list[str]:
    """What each row says. `known` has the texts so far, of which both runs then share one copy."""
    story = []
    for row in table.rows(doing):
        words = f"{row.who} {row.what}"
        if not same_tasks:
            words = _TASK_NUMBER.sub("", words)
        if "line" in words:
            words = _LINE_NUMBER.sub("", words)
        story.append(known.setdefault(words, words))
    return story


class _Effects:
    """What the rows of one run print, and what they change in the columns of some names."""

    def __init__(self, table: Table, names: set[str]) -> None:
        self._table = table
        columns = sorted((c for c in table.columns if c.name in names), key=attrgetter("name"))
        self._columns = [(column.name, table.cells_of(column, _CELL).after) for column in columns]
        self._changed = [0] * len(table)
        """For each row, a bit for each column that it changes."""
        ends = table.ends
        for position, column in enumerate(columns):
            for row in set(map(partial(bisect_left, ends), column.steps)):
                self._changed[row] |= 1 << position

    def of(self, position: int) -> list[str]:
        """A row's output, then the name and the new value of each column that it changes."""
        row, bits = self._table[position], self._changed[position]
        texts = [self._table.output(row)]
        for name, cell_after in self._columns:
            if bits & 1:
                texts += name, cell_after(row).text
            if not (bits := bits >> 1):
                break
        return texts


def _compare_matches(
    tables: list[Table], names: set[str], rows: list[Pair], story: list[str]
) -> tuple[set[int], set[int]]:
    """Of the first run's rows that have a match: those with other effects, and the masked ones."""
    a, b = (_Effects(table, names) for table in tables)
    restated, masked = set[int](), set[int]()
    for i, j in progress.tracked(rows, len(rows), "comparing values"):
        if i is None or j is None:
            continue
        if (effects := a.of(i)) != b.of(j):
            restated.add(i)
        elif is_masked("\n".join([story[i], *effects[::2]])):
            masked.add(i)
    return restated, masked


def _divergence(
    tables: list[Table], stories: list[list[str]], restated: set[int]
) -> Divergence | None:
    """As long as the words agree, each row is matched with the one at the same position."""
    for position, (one, other) in enumerate(zip_longest(*stories)):
        if one != other or position in restated:
            a, b = (table[min(position, len(table) - 1)].last if table else 0 for table in tables)
            return Divergence(position, (a, b))
    return None


def _changes(a: Mapping[str, str], b: Mapping[str, str]) -> list[Change]:
    pairs = (Change(name, a[name], b[name]) for name in a if name in b)
    return [pair for pair in pairs if pair.a != pair.b or is_masked(pair.a)]


def _parameters(trace: Trace) -> dict[str, str]:
    header = trace.header
    flags = {safe(p.flag.removeprefix("--")): safe(p.written_value) for p in header.parameters}
    arguments = safe(" ".join(header.argv)) or "none"
    return {**flags, "arguments": arguments, "schedule": safe(header.schedule or "none")}


def _final_values(table: Table) -> dict[str, str]:
    """The watched variables as they were last changed, and the program's other globals."""
    trace = table.trace
    values = {}
    for column in table.columns:
        if len(column.families) == 1 and (step := column.last_change(len(trace))) is not None:
            fields = trace.index.fields(column.holders[step], step)
            if column.key in fields:
                values[column.name] = show(trace, fields[column.key], step, _WHOLE_VALUE)
    return values | {name: text for name, text in _globals(trace) if name not in values}


def _globals(trace: Trace) -> Iterator[tuple[str, str]]:
    parameters = {parameter.name for parameter in trace.header.parameters if not parameter.line}
    modules = trace.state_at(-1).globals if len(trace) else []
    for module in modules[-1:]:
        for name, value in module.variables.items():
            if name not in parameters and not is_declaration(trace, value):
                yield safe(name), show(trace, value, len(trace) - 1, _WHOLE_VALUE)
