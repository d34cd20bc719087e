"""How the table's columns share the room. They are sized once, so they stay put as it moves."""

from typing import NamedTuple

from rich.cells import cell_len

from tracer.trace.rows import Row, Table

_SAMPLED_ROWS = 32
_WIDEST_WHO = 16
_WIDEST_CELL = 30
_NARROWEST_CELL = 12
_NARROWEST_WHAT = 24
_NARROWEST_OUTPUT = 6


class Widths(NamedTuple):
    who: int
    what: int
    values: list[int]
    output: int
    gap: int
    hidden: int
    """How many of the last watched columns there is no room for."""


def what_of(row: Row) -> str:
    return ("✗ " if row.findings else "▸ " if row.folded else "") + row.what


def output_of(table: Table, row: Row) -> str:
    return table.output(row, most_writes=20).rstrip("\n").replace("\n", " ⏎ ")


def measure(table: Table, width: int) -> Widths:
    """Wide values give way first, then the last columns, so that what happens stays readable."""
    last = len(table) - 1
    rows = [table[at] for at in {last * n // _SAMPLED_ROWS for n in range(_SAMPLED_ROWS + 1)}]
    printing = [table.row_at(step) for step in table.trace.index.outputs[:_SAMPLED_ROWS]]
    gap = 1 if width < 100 else 2
    who = min(max(3, *(cell_len(row.who) for row in rows)), _WIDEST_WHO, max(width // 8, 3))
    what = max(_NARROWEST_WHAT, *(cell_len(what_of(row)) for row in rows))
    output = max([_NARROWEST_OUTPUT, *(cell_len(output_of(table, row)) for row in printing)])
    names = [cell_len(column.name) for column in table.columns]
    wanted = [
        max(name, *(cell_len(table.cell(row, column, _WIDEST_CELL).text) for row in rows))
        for name, column in zip(names, table.columns, strict=True)
    ]
    values = [
        max(name, min(want, _NARROWEST_CELL)) for name, want in zip(names, wanted, strict=True)
    ]

    room = width - len(str(last + 1)) - 2 - who - 2 * gap
    least_what, least_output = (
        min(what, max(width * 3 // 10, _NARROWEST_WHAT)),
        min(output, max(width // 10, 6)),
    )
    spare = room - least_what - least_output
    shown = 0
    while shown < len(values) and (values[shown] + gap <= spare or not shown):
        spare -= values[shown] + gap
        shown += 1

    # What is left goes round, a cell at a time, to whichever still want more.
    sizes = [least_what + min(spare, 0), least_output, *values[:shown]]
    wants = [what, output, *wanted[:shown]]
    while spare > 0 and (short := [at for at, size in enumerate(sizes) if size < wants[at]]):
        for at in short[:spare]:
            sizes[at] += 1
            spare -= 1
    values[:shown] = sizes[2:]
    return Widths(who, max(sizes[0], 8), values, sizes[1] + max(spare, 0), gap, len(values) - shown)
