"""Sizes the table pane's columns, once, so that they stay put while it scrolls."""

from bisect import insort

from msgspec import Struct
from rich.cells import cell_len

from tracer.table import Row, Table

_SAMPLED_ROWS = 32
_WIDEST_WHO = 16
_WIDEST_CELL = 40
_ENOUGH_OUTPUT = 30
_NARROWEST_CELL = 12
_NARROWEST_COLLECTION = 16
_NARROWEST_WHAT = 24
_NARROW = 100


class Widths(Struct, frozen=True):
    who: int
    what: int
    values: dict[int, int]
    """The width of each watched column, by its position in the table, in the order shown."""
    output: int
    """The output's width is 0 if it has no column and follows the row's words instead."""
    gap: int
    hidden: int
    """The number of watched columns, at the right, that do not fit."""


def what_of(row: Row) -> str:
    return ("✗ " if row.findings else "▸ " if row.folded else "") + row.what


def output_of(table: Table, row: Row) -> str:
    return table.output(row, brief=True).rstrip("\n").replace("\n", " ⏎ ")


def what_and_output(table: Table, row: Row) -> str:
    return " » ".join(filter(None, [what_of(row), output_of(table, row)]))


def headings(table: Table, width: int) -> list[str]:
    """In a narrow table `queue.waiting` is just `waiting`, unless another column is that too."""
    keys = [column.name.rpartition(".")[2] for column in table.columns]
    return [
        key if width < _NARROW and keys.count(key) == 1 else column.name
        for key, column in zip(keys, table.columns, strict=True)
    ]


def measure(table: Table, width: int) -> Widths:
    """Share out the width. If it is short, drop the output's column, then some of the values."""
    last = len(table) - 1
    rows = [table[at] for at in {last * n // _SAMPLED_ROWS for n in range(_SAMPLED_ROWS + 1)}]
    printing = [table.row_at(step) for step in table.trace.index.outputs[:_SAMPLED_ROWS]]
    gap = 1 if width < _NARROW else 2
    who = min(max(3, *(cell_len(row.who) for row in rows)), _WIDEST_WHO, max(width // 7, 3))
    what = max(_NARROWEST_WHAT, *(cell_len(what_of(row)) for row in rows))
    output = max((cell_len(output_of(table, row)) for row in printing), default=0)
    names = [cell_len(name) for name in headings(table, width)]
    texts = [[table.cell(row, each, _WIDEST_CELL).text for row in rows] for each in table.columns]
    wanted = [max(name, *map(cell_len, cells)) for name, cells in zip(names, texts, strict=True)]
    # Collections hold a run's outcome, and a single value is easily read in the state pane.
    are_collections = [any(text.startswith(("[", "{")) for text in cells) for cells in texts]
    values = [
        max(name, min(want, _NARROWEST_COLLECTION if is_collection else _NARROWEST_CELL))
        for name, want, is_collection in zip(names, wanted, are_collections, strict=True)
    ]

    room = width - len(str(last + 1)) - 2 - who - gap
    left_over = room - what - sum(wanted) - gap * (len(wanted) + 1)
    if printing and left_over >= max(min(output, _ENOUGH_OUTPUT), len("output")):
        return Widths(who, what, dict(enumerate(wanted)), left_over, gap, 0)

    least_what = min(what, max(width * 4 // 10, _NARROWEST_WHAT))
    spare = room - least_what
    shown: list[int] = []
    # The tasks pane shows the queues too, so they come last, the busiest of them first.
    ranks = [
        (2, -len(set(cells))) if column.queue else (not is_collection, 0)
        for column, cells, is_collection in zip(table.columns, texts, are_collections, strict=True)
    ]
    for at in sorted(range(len(values)), key=ranks.__getitem__):
        if shown and values[at] + gap > spare:
            break
        spare -= values[at] + gap
        insort(shown, at)

    # What is left goes round, a cell at a time, to whichever still want more.
    sizes = [least_what + min(spare, 0), *(values[at] for at in shown)]
    wants = [what, *(wanted[at] for at in shown)]
    while spare > 0 and (short := [at for at, size in enumerate(sizes) if size < wants[at]]):
        for at in short[:spare]:
            sizes[at] += 1
            spare -= 1
    hidden = {at: want for at, want in enumerate(wanted) if at not in shown}
    widths = dict(zip(shown, sizes[1:], strict=True)) | hidden
    return Widths(who, max(sizes[0] + max(spare, 0), 8), widths, 0, gap, len(hidden))
