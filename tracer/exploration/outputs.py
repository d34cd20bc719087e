"""Tells what the passing runs of a search printed."""

from collections import Counter
from collections.abc import Iterator

from tracer.trace.display import count

_MOST_OUTPUTS = 10
_MOST_LINES = 8


def output_lines(outputs: Counter[str]) -> Iterator[str]:
    """The lines that all runs print, and then what is left of each distinct output."""
    if list(outputs) == [""]:
        return
    counts = [Counter(output.splitlines()) for output in outputs]
    always = {line for line, n in counts[0].items() if all(other[line] == n for other in counts)}
    variants = [[line for line in o.splitlines() if line not in always] for o in outputs]
    if len(set(map(tuple, variants))) < len(outputs):  # It is the order of the lines that varies.
        always = set()
    if always:
        yield "\nEvery run prints:"
        yield from _indented([line for line in next(iter(outputs)).splitlines() if line in always])
    if len(outputs) > 1:
        yield f"\n{len(outputs):,} different outputs:"
        for output, times in outputs.most_common(_MOST_OUTPUTS):
            lines = [line for line in output.splitlines() if line not in always] or ["(nothing)"]
            yield from _indented(
                lines, count(times, "run"), len(count(max(outputs.values()), "run"))
            )
    if len(outputs) > _MOST_OUTPUTS:
        yield f"  and {len(outputs) - _MOST_OUTPUTS:,} more"


def _indented(lines: list[str], label: str = "", width: int = 0) -> Iterator[str]:
    if len(lines) > _MOST_LINES + 1:
        lines = [*lines[:_MOST_LINES], f"({len(lines) - _MOST_LINES:,} more lines)"]
    for number, line in enumerate(lines):
        yield f"  {'' if number else label:<{width}}{'  ' if width else ''}{line}"
