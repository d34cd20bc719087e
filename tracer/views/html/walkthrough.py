"""What the page shows at each row. A row's share is bounded, so the page grows with the table."""

from __future__ import annotations

import re
from itertools import islice
from typing import TypeAlias

from msgspec import Struct

from tracer.table import Row, Table
from tracer.table.wording import job_words, task_name, wait_words
from tracer.trace import events as ev
from tracer.trace.display import safe, seconds
from tracer.trace.kinds import is_declaration
from tracer.trace.show import show
from tracer.trace.state import State, Task

_VALUE = 60
_MOST_SHOWN = 8
_MOST_JOBS = 200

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
        self._table, self._trace, self._index = table, table.trace, table.trace.index
        self._watched = {column.key for column in table.columns}
        self._waits: dict[int, str] = {}

    def stop(self, row: Row) -> Stop:
        # The words come first: they read earlier steps than the cells, and going back is dear.
        who, what = self._share(row.who), self._share(row.what)
        state, spot = self._trace.state_at(row.last), self._index.spots[row.step]
        cells = self._table.cells(row, _VALUE)
        live = self._index.live_tasks.at(row.last)
        tasks = [state.task(task) for task in islice(live, _MOST_SHOWN)]
        told = [(task_name(self._trace, task.id), self._status(task, row.last)) for task in tasks]
        if len(live) > len(tasks):
            told.append(("…", f"{len(live) - len(tasks):,} more"))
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
            [*map(self._share, self._variables(state, spot.scope))],
            [*map(self._share, told)],
            [*map(self._share, self._queues(state))],
            [self._share((t.spot.file, t.spot.line)) for t in tasks if t.id != spot.task],
        )

    def _share(self, part: object) -> Shared:
        return self.shared.setdefault(part, len(self.shared))

    def _status(self, task: Task, step: int) -> str:
        if task.status != "waiting" or task.wait is None:
            return task.status
        if task.since not in self._waits:
            self._waits[task.since] = wait_words(self._trace, task.wait, step)
        return self._waits[task.since]

    def _variables(self, state: State, scope: int | None) -> list[Pair]:
        """Those of the running call that have no column."""
        variables = {} if scope is None else state.scope(scope).variables
        data = (
            (safe(name), show(self._trace, value, state.step, _VALUE, bare=True))
            for name, value in variables.items()
            if name not in self._watched and not is_declaration(self._trace, value)
        )
        return list(islice(data, _MOST_SHOWN))

    def _queues(self, state: State) -> list[Pair]:
        if (size := len(self._index.queued_jobs.at(state.step))) > _MOST_JOBS:
            return [("queued", f"{size:,} callbacks")]
        return [(name, self._jobs(jobs)) for name, jobs in sorted(state.queues.items())]

    def _jobs(self, jobs: list[ev.Enqueue]) -> str:
        words = ", ".join(job_words(self._trace, job) for job in jobs[:_MOST_SHOWN])
        return f"{words}, {len(jobs) - _MOST_SHOWN:,} more" if len(jobs) > _MOST_SHOWN else words


def _safe_lines(text: str) -> str:
    return text and "\n".join(map(_safe_line, re.split(r"\r?\n", text)))


def _safe_line(line: str) -> str:
    return safe(line.expandtabs(4))
