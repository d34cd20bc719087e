"""One line at the top or the bottom of the screen."""

from textual.strip import Strip
from textual.widget import Widget

from tracer.tui.spans import Line, Palette, line_width


class Bar(Widget):
    """Text at the left gives way to text at the right."""

    ALLOW_SELECT = False

    def __init__(self, palette: Palette, id: str) -> None:
        super().__init__(id=id)
        self._palette = palette
        self.left: Line = []
        self.right: Line = []

    def say(self, left: Line, right: Line) -> None:
        if (left, right) != (self.left, self.right):
            self.left, self.right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        right = min(line_width(self.right), self.size.width)
        parts = ((self.left, self.size.width - right), (self.right, right))
        return Strip.join(self._palette.strip(line, width, "bar") for line, width in parts)
