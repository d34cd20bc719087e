"""The widget of the header and the footer."""

from textual.strip import Strip
from textual.widget import Widget

from tracer.tui.styled_text import Line, Palette, line_width


class Bar(Widget):
    """A one-line widget with text at both ends. If they do not fit, the left one is cut."""

    ALLOW_SELECT = False

    def __init__(self, palette: Palette, id: str) -> None:
        super().__init__(id=id)
        self._palette = palette
        self.left: Line = []
        self.right: Line = []

    def set_text(self, left: Line, right: Line) -> None:
        if (left, right) != (self.left, self.right):
            self.left, self.right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        right = min(line_width(self.right), self.size.width)
        parts = ((self.left, self.size.width - right), (self.right, right))
        return Strip.join(self._palette.strip(line, width, "bar") for line, width in parts)
