"""The program's docstring, shown above the panes on the first screen."""

from textual.strip import Strip
from textual.widget import Widget

from tracer.trace.display import safe
from tracer.tui.styled_text import Line, Palette
from tracer.views.terminal import wrap


class About(Widget):
    ALLOW_SELECT = False

    def __init__(self, palette: Palette) -> None:
        super().__init__(id="about")
        self._palette = palette
        self._paragraphs: list[str] = []
        self.display = False

    def set_text(self, paragraphs: list[str]) -> None:
        if paragraphs != self._paragraphs:
            self._paragraphs, self.display = paragraphs, bool(paragraphs)
            self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        lines = self._lines(width)
        line = lines[y] if y < len(lines) else []
        return self._palette.strip(
            line + [(" …", "muted")] * (y == height - 1 < len(lines) - 1), width
        )

    def _lines(self, width: int) -> list[Line]:
        return [
            [(f" {line}", "" if position else "strong")]
            for position, paragraph in enumerate(self._paragraphs)
            for line in wrap(safe(paragraph), width - 3)
        ]
