"""The table for an article: GitHub's Markdown, with values as code and changes in bold."""

import re
from collections.abc import Iterable
from typing import TextIO

from tracer.table import Cell, Row, Table
from tracer.trace.display import safe
from tracer.views.table_text import position_columns, printed_lines

_WIDEST_VALUE = 48
# An underscore inside a word is plain text already.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_URL = re.compile(r"""((?:[a-zA-Z][a-zA-Z\d+]{,20}://|www\.)[^\s'"`]*[^\s'"`.,;:)])""")


def write_markdown(table: Table, file: TextIO) -> None:
    def write(cells: Iterable[str]) -> None:
        file.write(f"| {' | '.join(cells)} |\n")

    positions, has_output = position_columns(table), bool(table.trace.index.outputs)
    names = [_code(column.name) for column in table.columns]
    headings = ["Who", "What happens", *names, *["Output"] * has_output]
    write([*map(str.capitalize, positions), *headings])
    write(["--:"] * len(positions) + ["---"] * len(headings))
    for row in table.rows("writing"):
        output = "<br>".join(map(_code, printed_lines(table.output(row))))
        write(
            [
                *(_text(read(row)) for read in positions.values()),
                _text(row.who),
                _what(row),
                *map(_value, table.cells(row, _WIDEST_VALUE)),
                *[output] * has_output,
            ]
        )
    for finding in table.trace.header.findings:
        where = _text(safe(f"{finding.file}:{finding.line}"))
        file.write(f"\n**{finding.kind}** at {where}: {_text(safe(finding.message))}\n")
    for note in table.notes:
        file.write(f"\n{_text(note)}\n")


def _what(row: Row) -> str:
    return _text(row.what) + "".join(f" **({finding.kind})**" for finding in row.findings)


def _value(cell: Cell) -> str:
    return f"**{_code(cell.text)}**" if cell.changed and cell.text else _code(cell.text)


def _text(text: str) -> str:
    """Plain text. GitHub takes a backslash in a URL for part of it, so a URL is set as code."""
    pieces = enumerate(_URL.split(text))
    return "".join(_code(s) if at % 2 else _MARKUP.sub(r"\\\g<0>", s) for at, s in pieces)


def _code(text: str) -> str:
    if not text.strip():
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " * (text[0] in "` " or text[-1] in "` ")
    return fence + space + text.replace("|", r"\|") + space + fence
