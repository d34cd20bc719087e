"""The text of the stepper's header and footer."""

from tracer.navigation.cursor import Cursor
from tracer.table.wording import clock_words
from tracer.tui.styled_text import Line, line_width

_LONGEST_VALUE = 40
_WIDE = 100


def run_summary(cursor: Cursor, modes: list[str]) -> Line:
    """The program, modes and parameters. Changed ones come first, to survive a narrow screen."""
    header = cursor.trace.header
    line = [(f" {header.program}", "strong"), *((f"  {m}", "changed") for m in modes if m)]
    if live := header.live:
        line.append((f"  live from line {live.line}" if live.line else "  live", "changed"))
    if header.schedule:
        line.append((f"  schedule={header.schedule[:_LONGEST_VALUE]}", "changed"))
    for parameter in sorted(header.parameters, key=lambda each: not each.is_changed):
        text = f"  {parameter.flag[2:]}={parameter.written_value[:_LONGEST_VALUE]}"
        line.append((text, "changed" if parameter.is_changed else "muted"))
    return line


def position(cursor: Cursor, width: int, *, is_indexed: bool) -> Line:
    row, state = cursor.row, cursor.state
    parts = [f"row {row.position + 1:,}" + f"/{len(cursor.table):,}" * is_indexed]
    if width >= _WIDE or cursor.step != row.last:
        parts.append(f"step {cursor.step:,}")
    parts += [f"tick {state.tick:,}", f"t={clock_words(cursor.trace, state.nanoseconds)}"]
    return [(f"  {'  '.join(parts)} ", "")]


def hints(text: str, width: int) -> Line:
    """Style as many key hints as fit. `text` has the form `y why,f follow`."""
    line: Line = []
    for hint in text.split(","):
        key, _, meaning = hint.partition(" ")
        longer = [*line, (f" {key}", "key"), (f" {meaning} ", "")]
        if line_width(longer) > width:
            break
        line = longer
    return line
