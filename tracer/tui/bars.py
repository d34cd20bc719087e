"""What the top and bottom lines say."""

from tracer.trace.display import seconds
from tracer.tui.navigation.walk import Walk
from tracer.tui.spans import Line, line_width

_LONGEST_VALUE = 40
_WIDE = 100


def run_words(walk: Walk, modes: list[str]) -> Line:
    """What differs from the file comes first, so that a narrow screen keeps it."""
    header = walk.trace.header
    line = [(f" {header.program}", "strong"), *((f"  {m}", "changed") for m in modes if m)]
    if live := header.live:
        line.append((f"  live from line {live.line}" if live.line else "  live", "changed"))
    if header.schedule:
        line.append((f"  schedule={header.schedule[:_LONGEST_VALUE]}", "changed"))
    for parameter in sorted(header.parameters, key=lambda each: not each.is_changed):
        text = f"  {parameter.flag[2:]}={parameter.written_value[:_LONGEST_VALUE]}"
        line.append((text, "changed" if parameter.is_changed else "muted"))
    return line


def place_words(walk: Walk, width: int, *, is_whole: bool) -> Line:
    row, state = walk.row, walk.state
    parts = [f"row {row.position + 1:,}" + f"/{len(walk.table):,}" * is_whole]
    if width >= _WIDE or walk.step != row.last:
        parts.append(f"step {walk.step:,}")
    parts += [f"tick {state.tick:,}", f"t={seconds(state.nanoseconds)}"]
    return [(f"  {'  '.join(parts)} ", "")]


def hints(text: str, width: int) -> Line:
    """`key meaning` pairs between commas, as many as fit."""
    line: Line = []
    for hint in text.split(","):
        key, _, meaning = hint.partition(" ")
        longer = [*line, (f" {key}", "key"), (f" {meaning} ", "")]
        if line_width(longer) > width:
            break
        line = longer
    return line
