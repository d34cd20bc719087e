"""Two runs compared, for a terminal: the causes, the results, and where the two part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from os.path import commonprefix
from typing import TextIO

from tracer.table.diff import Change, Diff, Side, is_masked
from tracer.trace.align import Pair
from tracer.trace.display import clip, count, safe, seconds, width_of
from tracer.views.table_text import printed_lines, title_of
from tracer.views.terminal import Style, Terminal, wrap

_CELL = 24
_CONTEXT = 2
_MOST_LINES = 40
_MOST_ROWS = 8
_UNKNOWN = "but for masked values, which may differ"


def write_diff(
    diff: Diff, file: TextIO, *, width: int | None = None, color: bool | None = None
) -> None:
    """By default `width` and `color` are the terminal's."""
    terminal = Terminal(file, width, color)
    terminal.paragraph(title_of(diff.a.trace.header), "red", "- ")
    terminal.paragraph(title_of(diff.b.trace.header), "green", "+ ")
    _write_changes(terminal, "Parameters", diff.parameters)
    _write_output(terminal, diff)
    _write_changes(terminal, "Final values", diff.values)
    _write_changes(terminal, "Work", _work(diff))
    _write_findings(terminal, diff)
    if diff.has_dropped_steps:
        _heading(terminal, "The rows are not compared, as steps were dropped: raise --last")
    else:
        _write_divergence(terminal, diff)


def _write_divergence(terminal: Terminal, diff: Diff) -> None:
    """The rows around the first difference, side by side."""
    if diff.divergence is None:
        rows = count(len(diff.a.table), "row")
        if diff.has_masked_values:
            _heading(terminal, f"The runs match in {rows}, {_UNKNOWN}")
        else:
            _heading(terminal, f"The runs tell the same story, in {rows}")
        return
    at = diff.divergence.position
    _heading(terminal, f"The runs part at row {at + 1:,}")
    half = (terminal.width - 3) // 2
    lines = list(_side_by_side(diff.rows[max(at - _CONTEXT, 0) : at + 10 * _MOST_ROWS]))
    for a, b, is_matched in lines[: _CONTEXT + _MOST_ROWS]:
        sign = "~" if a in diff.restated else "?" if a in diff.masked_rows else " "
        signs = sign * 2 if is_matched else "-+"
        left, right = _row_lines(diff.a, a, signs[0], half), _row_lines(diff.b, b, signs[1], half)
        styles: tuple[Style, Style] = ("", "") if is_matched else ("red", "green")
        for one, other in zip_longest(left, right, fillvalue=""):
            terminal.line(
                f"{terminal.pad(one, half, styles[0])} │ {terminal.paint(other, styles[1])}"
            )
    matched = sum(None not in pair for pair in diff.rows)
    totals = {
        "alike": matched - len(diff.restated) - len(diff.masked_rows),
        "with masked values (?)": len(diff.masked_rows),
        "with other values (~)": len(diff.restated),
        "removed (-)": len(diff.a.table) - matched,
        "added (+)": len(diff.b.table) - matched,
    }
    summary = ", ".join(f"{total:,} {kind}" for kind, total in totals.items() if total)
    terminal.paragraph(f"Rows: {summary}.", "dim", "  ")


def _heading(terminal: Terminal, text: str) -> None:
    terminal.line()
    terminal.paragraph(text, "bold")


def _write_changes(terminal: Terminal, heading: str, changes: Sequence[Change]) -> None:
    if not changes:
        return
    _heading(terminal, heading)
    names = min(max(width_of(change.name) for change in changes), terminal.width // 3)
    room = terminal.width - names - 4
    for name, a, b in changes:
        lead = f"  {terminal.pad(clip(name, names), names)}  "
        if a == b:
            verdict = f"may differ: {a}" if is_masked(a) else f"{a} in both"
            terminal.line(lead + clip(verdict, room))
        elif width_of(a) + width_of(b) + 3 <= room:
            terminal.line(f"{lead}{terminal.paint(a, 'red')} → {terminal.paint(b, 'green')}")
        else:
            # Two long values are shown from just before they differ.
            same = len(commonprefix([a, b]))
            a, b = (f"…{text[same - room // 4 :]}" if same > room // 2 else text for text in (a, b))
            terminal.line(lead + terminal.paint(clip(f"- {a}", room), "red"))
            terminal.line(" " * (names + 4) + terminal.paint(clip(f"+ {b}", room), "green"))


def _work(diff: Diff) -> list[Change]:
    a, b = diff.a, diff.b
    ticks = [
        Change("ticks", f"{a.ticks:,}", f"{b.ticks:,}"),
        Change("idle ticks", f"{a.idle_ticks:,}", f"{b.idle_ticks:,}"),
    ]
    time = Change("virtual time", seconds(a.nanoseconds), seconds(b.nanoseconds))
    return [time] if diff.has_dropped_steps else [*ticks, time]


def _write_output(terminal: Terminal, diff: Diff) -> None:
    unmatched = [at for at, pair in enumerate(diff.output) if None in pair]
    # With no other difference, the masked lines are the ones to show.
    differing = unmatched or [at for at, line in enumerate(diff.a.lines) if is_masked(line)]
    if not differing:
        lines = len(diff.a.lines)
        _heading(terminal, f"Output is the same: {count(lines, 'line')}" if lines else "No output")
        return
    _heading(terminal, "Output" if unmatched else f"Output matches, {_UNKNOWN}")
    near = {at + by for at in differing[:_MOST_LINES] for by in range(-_CONTEXT, _CONTEXT + 1)}
    shown = [at for at in sorted(near) if 0 <= at < len(diff.output)]
    for at in shown:
        if at and at - 1 not in near:
            terminal.line(terminal.paint("  …", "dim"))
        a, b = diff.output[at]
        if a is not None:
            line = safe(diff.a.lines[a])
            terminal.paragraph(line, "red" if b is None else "", "- " if b is None else _sign(line))
        elif b is not None:
            terminal.paragraph(safe(diff.b.lines[b]), "green", "+ ")
    if more := sum(at > shown[-1] for at in differing):
        kind = "more differing line" if unmatched else "more masked line"
        terminal.paragraph(f"… and {count(more, kind)}", "dim", "  ")


def _sign(text: str) -> str:
    """For a text that both runs have."""
    return "? " if is_masked(text) else "  "


def _write_findings(terminal: Terminal, diff: Diff) -> None:
    a, b = ([safe(str(f).partition("\n")[0]) for f in s.trace.findings] for s in (diff.a, diff.b))
    if a or b:
        _heading(terminal, "Findings")
    for finding in dict.fromkeys(a + b):
        if finding in a and finding in b:
            terminal.paragraph(finding, "", _sign(finding))
        elif finding in a:
            terminal.paragraph(finding, "red", "- ")
        else:
            terminal.paragraph(finding, "green", "+ ")


def _side_by_side(pairs: Sequence[Pair]) -> Iterator[tuple[int | None, int | None, bool]]:
    """Rows that only one side has stand opposite those that only the other has."""
    for is_same, group in groupby(pairs, lambda pair: None not in pair):
        sides = ([at for at in side if at is not None] for side in zip(*group, strict=True))
        yield from ((a, b, is_same) for a, b in zip_longest(*sides))


def _row_lines(side: Side, position: int | None, sign: str, width: int) -> list[str]:
    if position is None:
        return []
    table, row = side.table, side.table[position]
    changed = [
        f"{column.name}={cell.text}"
        for column, cell in zip(table.columns, table.cells(row, _CELL), strict=True)
        if cell.changed and sign != " " and not column.queue
    ]
    lead = f"{sign} {position + 1:>{len(str(len(table)))}} "
    room = width - len(lead)
    lines = wrap(f"{row.who} {row.what}" + f" ({', '.join(changed)})" * bool(changed), room)
    lines += [
        clip(f"» {line}", room) for line in printed_lines(table.output(row, brief=True))[:_CONTEXT]
    ]
    return [lead + lines[0], *(" " * len(lead) + line for line in lines[1:])]
