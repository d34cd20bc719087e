"""The dry-run table as text, Markdown, CSV or JSON. Each is written row by row."""

from __future__ import annotations

import csv
import json
import re
from typing import TextIO

from msgspec import to_builtins

from tracer.table import Table
from tracer.trace.display import safe
from tracer.trace.errors import TracerError
from tracer.views.table_markdown import write_markdown
from tracer.views.table_text import printed_lines, write_text
from tracer.views.terminal import Terminal

FORMATS = ("text", "markdown", "csv", "json")

_WIDEST_DATA = 200
_FORMULA = re.compile(r"(?!-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)\s*[-+=@]")


def write_table(
    table: Table, format: str, file: TextIO, *, width: int | None = None, color: bool | None = None
) -> None:
    """`width` and `color` are for text. By default they are the terminal's."""
    if format == "text":
        write_text(table, Terminal(file, width, color))
    elif format == "markdown":
        write_markdown(table, file)
    elif format == "csv":
        _write_csv(table, file)
    elif format == "json":
        _write_json(table, file)
    else:
        raise TracerError(f"there is no format {format!r}; there are {', '.join(FORMATS)}")


def _write_csv(table: Table, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    leading = ["row", "first step", "last step", "tick", "seconds", "file", "line", "who", "what"]
    names = [_not_a_formula(column.name) for column in table.columns]
    writer.writerow([*leading, *names, "output", "findings"])
    for row in table.rows("writing"):
        texts = [
            row.who,
            row.what,
            *(cell.text for cell in table.cells(row, _WIDEST_DATA)),
            "\n".join(printed_lines(table.output(row))),
            " ".join(finding.kind for finding in row.findings),
        ]
        when = [row.position + 1, row.first, row.last, row.tick, row.nanoseconds / 1e9]
        where = [_not_a_formula(safe(row.file)), row.line] if row.line else ["", ""]
        writer.writerow([*when, *where, *map(_not_a_formula, texts)])


def _not_a_formula(text: str) -> str:
    """A text that a spreadsheet will not run: `=1+1` becomes `'=1+1`, and a number stays."""
    return f"'{text}" if _FORMULA.match(text) else text


def _write_json(table: Table, file: TextIO) -> None:
    header, names = table.trace.header, [column.name for column in table.columns]
    about = {
        "program": header.program,
        "parameters": {parameter.name: parameter.value for parameter in header.parameters},
        "detail": table.detail,
        "columns": names,
        "findings": to_builtins(header.findings),
        "notes": table.notes,
    }
    file.write(f'{json.dumps(about).removesuffix("}")}, "rows": [')
    for row in table.rows("writing"):
        what = row.what
        cells = dict(zip(names, table.cells(row, _WIDEST_DATA), strict=True))
        fields = {
            "row": row.position + 1,
            "first": row.first,
            "last": row.last,
            "tick": row.tick,
            "seconds": row.nanoseconds / 1e9,
            "file": row.file if row.line else None,
            "line": row.line or None,
            "who": row.who,
            "what": what,
            "folded": row.folded,
            "values": {name: cell.text or None for name, cell in cells.items()},
            "changed": [name for name, cell in cells.items() if cell.changed],
            "output": table.output(row),
            "findings": [finding.kind for finding in row.findings],
        }
        file.write(f"{',' * bool(row.position)}\n{json.dumps(fields)}")
    file.write("\n]}\n")
