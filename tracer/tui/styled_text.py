"""Lines of styled text. Each span names a role in the stylesheet, and is never read as markup."""

from typing import TypeAlias

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from tracer.trace.display import clip, safe
from tracer.views.source import Span

Line: TypeAlias = list[Span]

ROLES = {
    *("current", "selected", "bar"),  # Backdrops, which go behind the others.
    *("strong", "muted", "faint", "key", "changed", "error"),
    *("keyword", "string"),
    *("running", "polling", "ready", "in-flight", "blocked"),
}


class Palette:
    """A cache of each role's style. Widgets share it, as a look-up reads the whole stylesheet."""

    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._styles: dict[tuple[str, str], Style] = {}

    def forget(self) -> None:
        self._styles.clear()

    def strip(
        self, line: Line, width: int, backdrop: str = "", left: int = 0, frozen: int = 0
    ) -> Strip:
        """Render a line at exactly this width, less `left` cells after the `frozen` ones."""
        strip = Strip([Segment(safe(text), self._style(role, backdrop)) for text, role in line])
        if left:
            strip = Strip.join([strip.crop(0, frozen), strip.crop(frozen + left)])
        if strip.cell_length > width > 0:
            mark = Strip([Segment("…", self._style("muted", backdrop))])
            return Strip.join([strip.crop(0, width - 1), mark])
        return strip.crop_extend(0, width, self._style("", backdrop))

    def _style(self, role: str, backdrop: str) -> Style:
        if (style := self._styles.get((role, backdrop))) is None:
            owner = self._owner
            style = owner.get_component_rich_style(role) if role else owner.rich_style
            if backdrop:
                behind = owner.get_component_rich_style(backdrop)
                style += Style(bgcolor=behind.bgcolor, reverse=behind.reverse, bold=behind.bold)
            self._styles[role, backdrop] = style
        return style


def line_width(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def fit(text: str, width: int) -> str:
    """Pad or cut text to a width, counted in the terminal's cells."""
    return set_cell_size(clip(safe(text), width), max(width, 0))


def fit_name(name: str, width: int) -> str:
    """Pad or cut a task's name, keeping its number: `worker#2` becomes `wo…#2`."""
    stem, mark, number = name.rpartition("#")
    if cell_len(name) > width > len(number) + 2 and stem and number.isdecimal():
        return fit(stem, width - len(number) - 1) + mark + number
    return fit(name, width)


def plain_title(text: str) -> Content:
    return Content(f" {safe(text)} ")


def cut(line: Line, width: int) -> Line:
    """Cut a line to at most this width, with an ellipsis if it was longer."""
    if line_width(line) <= width:
        return line
    kept: Line = []
    for text, role in line:
        if cell_len(text) >= width:
            return [*kept, (fit(text + "…", width), role)]
        kept.append((text, role))
        width -= cell_len(text)
    return kept
