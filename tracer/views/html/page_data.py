"""Works out all that the page shows. A row's share is bounded, so the page grows with the table."""

from __future__ import annotations

import re
from functools import lru_cache, partial
from itertools import islice
from typing import TypeAlias

from msgspec import Struct

from tracer.navigation.moves import rows_of_task
from tracer.navigation.predict.questions import Questions
from tracer.table import Cell, Moment, Row, Table
from tracer.table.wording import clock_words, task_name
from tracer.trace.display import safe
from tracer.trace.header import Header
from tracer.trace.kinds import is_declaration
from tracer.trace.show import Series
from tracer.views.call_stack import CALL_STACK, call_names
from tracer.views.glossary import LANE_MARKS, TERMS
from tracer.views.html.lanes import lanes_data
from tracer.views.source import HIDDEN_DOCSTRING, changed_parameters, docstring, highlight

_VALUE = 60
_MOST_SHOWN = 8
_ROWS_WITH_QUESTIONS = 1000

Shared: TypeAlias = int
"""A position in the page's `shared` list, where what many rows have in common is kept once."""


class RowData(Struct, array_like=True):
    """One row. `changed` lists the columns that it changed, and `queues` start with the stack."""

    who: Shared
    what: Shared
    task: int | None
    file: int
    line: int
    tick: int
    time: Shared
    output: str
    cells: list[Shared]
    changed: list[int]
    variables: list[Shared]
    tasks: list[Shared]
    more_tasks: int
    queues: list[Shared]


class _ListedTask(Struct, gc=False):
    """A task's entry in the list of every row that ends before step `until`."""

    shared: Shared
    is_live: bool
    until: int


def page_data(table: Table) -> dict[str, object]:
    """Give the JSON value that the page's script knows as `run`."""
    trace, header, builder = table.trace, table.trace.header, _RowBuilder(table)
    rows = [row for batch in table.batches("exporting") for row in builder.rows(batch)]
    files = {0, *(row.file for row in rows)}
    return {
        "parameters": [
            (safe(f"{p.flag} {p.written_value}"), p.is_changed) for p in header.parameters
        ],
        "docstring": [*map(safe, docstring(header.sources[0]).paragraphs)],
        "notes": table.notes,
        "findings": [
            (table.row_at(trace.step_of(f)).position, _safe_lines(str(f))) for f in header.findings
        ],
        "sources": {file: _source(header, file) for file in sorted(files)},
        "columns": [(column.name, column.queue is not None) for column in table.columns],
        "timed": table.timed,
        "row_fields": RowData.__struct_fields__,
        "rows": rows,
        "shared": list(builder.shared),
        "tasks": {task: _task(table, task) for task in sorted(builder.listed_tasks)},
        "questions": _questions(table),
        **lanes_data(table),
        "terms": TERMS,
        "lane_marks": {activity: meaning for activity, (_, meaning) in LANE_MARKS.items()},
        "call_stack": CALL_STACK,
        "hidden_docstring": HIDDEN_DOCSTRING,
    }


def _source(header: Header, file: int) -> dict[str, object]:
    source = header.sources[file]
    changed = changed_parameters(header) if file == 0 else {}
    return {
        "path": safe(source.path),
        "lines": [
            [(safe(text), role) for text, role in line if text] for line in highlight(source)
        ],
        "docstring": (docstring(source).lines.start, docstring(source).lines.stop),
        "changed": {line: safe(value) for line, value in changed.items()},
    }


def _task(table: Table, task: int) -> dict[str, object]:
    rows = [row.position for row in rows_of_task(table, task, -1, 1)]
    return {"name": task_name(table.trace, task), "rows": rows}


def _questions(table: Table) -> list[dict[str, object]]:
    questions, fields = Questions(), ("text", "choices", "answer", "reason", "hides_queues")
    return [
        {"row": row.position, **{field: getattr(question, field) for field in fields}}
        for row in islice(table, _ROWS_WITH_QUESTIONS)
        if (question := questions.after(table, row))
    ]


class _RowBuilder:
    def __init__(self, table: Table) -> None:
        self.shared: dict[object, Shared] = {}
        self.listed_tasks: dict[int, _ListedTask] = {}
        """Each task as it was last listed."""
        self._table, self._trace = table, table.trace
        self._watched = {column.key for column in table.columns}
        self._cells = [table.cells_of(column, _VALUE) for column in table.columns]
        self._time = lru_cache(1)(partial(clock_words, table.trace))
        self._series = Series(table.trace, _VALUE, bare=True)

    def rows(self, rows: list[Row]) -> list[RowData]:
        """Rows are given in order. One part is made for all of them, and then the next."""
        queues = [*map(_queues, [row.moment for row in rows])]
        columns = [[cells.after(row) for row in rows] for cells in self._cells]
        return [self._row(*parts) for parts in zip(rows, queues, *columns, strict=True)]

    def _row(self, row: Row, queues: list[tuple[str, tuple[str, ...]]], *cells: Cell) -> RowData:
        who, what = self._share(row.who), self._share(row.what)
        moment, spot = row.moment, row.moment.spot
        live = moment.task_ids(_MOST_SHOWN)
        # The acting task is listed however many are older, and also if it has just ended.
        ids = live if row.task is None or row.task in live else [*live, row.task]
        return RowData(
            who,
            what,
            row.task,
            spot.file,
            spot.line,
            row.tick,
            self._share(self._time(row.nanoseconds)),
            _safe_lines(self._table.output(row)),
            [self._share(cell.text) for cell in cells],
            [position for position, cell in enumerate(cells) if cell.changed],
            [*map(self._share, self._variables(moment))],
            [self._task(moment, task).shared for task in ids],
            moment.task_count - sum([self.listed_tasks[task].is_live for task in ids]),
            [self._share((name, *map(self._share, jobs))) for name, jobs in queues],
        )

    def _share(self, part: object) -> Shared:
        return self.shared.setdefault(part, len(self.shared))

    def _task(self, moment: Moment, task: int) -> _ListedTask:
        listed = self.listed_tasks.get(task)
        if listed is None or listed.until <= moment.step:
            view = moment.task(task)
            shared = view.name, view.words, view.status, task, view.spot.file, view.spot.line
            is_live = view.status in ("ready", "running", "waiting")
            listed = _ListedTask(self._share(shared), is_live, moment.reads_alike_until(view))
            self.listed_tasks[task] = listed
        return listed

    def _variables(self, moment: Moment) -> list[tuple[str, str]]:
        """List the variables that the row's call has or closes over, unless they have a column."""
        frames = [*moment.state.visible_scopes(moment.spot)]
        frames[1:] = [frame for frame in frames[1:] if frame.scope not in self._trace.index.modules]
        variables = {name: v for frame in reversed(frames) for name, v in frame.variables.items()}
        data = (
            (safe(name), self._series.show(value, moment.step))
            for name, value in variables.items()
            if name not in self._watched and not is_declaration(self._trace, value)
        )
        return list(islice(data, _MOST_SHOWN))


def _queues(moment: Moment) -> list[tuple[str, tuple[str, ...]]]:
    calls = call_names(moment)
    stack = ("…", *calls[-_MOST_SHOWN:]) if len(calls) > _MOST_SHOWN else tuple(calls)
    queues = [(CALL_STACK, stack)]
    for queue in moment.queues(_MOST_SHOWN):
        more = queue.size - len(queue.jobs)
        queues.append((queue.name, (*queue.jobs, *[f"{more:,} more"] * bool(more))))
    return queues


def _safe_lines(text: str) -> str:
    return text and "\n".join(safe(line.expandtabs(4)) for line in re.split(r"\r?\n", text))
