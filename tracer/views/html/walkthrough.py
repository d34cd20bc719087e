"""What the page shows at each row. A row's share is bounded, so the page grows with the table."""

from __future__ import annotations

import re
from itertools import islice
from typing import TypeAlias

from msgspec import Struct

from tracer.table import Row, Table
from tracer.table.moment import QueueView
from tracer.trace.display import safe, seconds
from tracer.trace.kinds import is_declaration
from tracer.trace.show import show
from tracer.trace.state import State

_VALUE = 60
_MOST_SHOWN = 8

Shared: TypeAlias = int
"""A position in `Walkthrough.shared`, where what many rows have in common is kept once."""
Pair: TypeAlias = tuple[str, str]


class Stop(Struct, array_like=True):
    """One row. `changed` lists the columns that it changed; `waiting` has [file, line] pairs."""

    who: Shared
    what: Shared
    file: int
    line: int
    tick: int
    time: Shared
    output: str
    cells: list[Shared]
    changed: list[int]
    variables: list[Shared]
    tasks: list[Shared]
    queues: list[Shared]
    waiting: list[Shared]


class Walkthrough(Struct):
    program: str
    parameters: list[tuple[str, bool]]
    """Each as it is typed, and whether it differs from its default."""
    notes: list[str]
    findings: list[tuple[int, str]]
    sources: list[tuple[str, list[str]]]
    columns: list[str]
    timed: bool
    rows: list[Stop]
    shared: list[object]


def walkthrough(table: Table) -> Walkthrough:
    header, stops = table.trace.header, _Stops(table)
    return Walkthrough(
        safe(header.program),
        [(safe(f"{p.flag} {p.written_value}"), p.is_changed) for p in header.parameters],
        table.notes,
        [
            (table.row_at(table.trace.step_of(f)).position, _safe_lines(str(f)))
            for f in header.findings
        ],
        [(safe(s.path), list(map(_safe_line, s.lines))) for s in header.sources],
        [column.name for column in table.columns],
        table.timed,
        [stops.stop(row) for row in table],
        list(stops.shared),
    )


class _Stops:
    def __init__(self, table: Table) -> None:
        self.shared: dict[object, Shared] = {}
        self._table, self._trace = table, table.trace
        self._watched = {column.key for column in table.columns}

    def stop(self, row: Row) -> Stop:
        # The words come first: they read earlier steps than the cells, and going back is dear.
        who, what = self._share(row.who), self._share(row.what)
        moment, spot = row.moment, row.moment.spot
        cells = self._table.cells(row, _VALUE)
        tasks = moment.tasks(_MOST_SHOWN)
        told = [(task.name, task.words) for task in tasks]
        if more := moment.task_count - len(tasks):
            told.append(("…", f"{more:,} more"))
        return Stop(
            who,
            what,
            spot.file,
            spot.line,
            row.tick,
            self._share(seconds(row.nanoseconds)),
            _safe_lines(self._table.output(row)),
            [self._share(cell.text) for cell in cells],
            [position for position, cell in enumerate(cells) if cell.changed],
            [*map(self._share, self._variables(moment.state, spot.scope))],
            [*map(self._share, told)],
            [self._share(_jobs(queue)) for queue in moment.queues(_MOST_SHOWN) if queue.size],
            [self._share((t.spot.file, t.spot.line)) for t in tasks if t.id != spot.task],
        )

    def _share(self, part: object) -> Shared:
        return self.shared.setdefault(part, len(self.shared))

    def _variables(self, state: State, scope: int | None) -> list[Pair]:
        """Those of the running call that have no column."""
        variables = {} if scope is None else state.scope(scope).variables
        data = (
            (safe(name), show(self._trace, value, state.step, _VALUE, bare=True))
            for name, value in variables.items()
            if name not in self._watched and not is_declaration(self._trace, value)
        )
        return list(islice(data, _MOST_SHOWN))


def _jobs(queue: QueueView) -> Pair:
    more = queue.size - len(queue.jobs)
    return queue.name, ", ".join(queue.jobs) + f", {more:,} more" * bool(more)


def _safe_lines(text: str) -> str:
    return text and "\n".join(map(_safe_line, re.split(r"\r?\n", text)))


def _safe_line(line: str) -> str:
    return safe(line.expandtabs(4))
