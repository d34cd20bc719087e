"""The base class of the panes: a scrolling list that renders only its visible lines."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tracer.navigation import causes
from tracer.navigation.jump import Direction, Jump
from tracer.tui.styled_text import Line, Palette, line_width, plain_title

if TYPE_CHECKING:
    from tracer.navigation.cursor import Cursor

_WHEEL = 2
_SIDEWAYS = 8


class Pane(Widget, can_focus=True):
    """A pane implements `read` and `line`, and overrides the actions on its selection.

    Panes scroll themselves: a `ScrollView` lays the screen out anew whenever its length changes,
    which here is at nearly every key.
    """

    ALLOW_MAXIMIZE = True
    ALLOW_SELECT = False
    HINTS = ""
    """The footer's hints while this pane has the focus, in the form `y why,f follow`."""
    heading = 0
    """The number of fixed lines above those that scroll."""
    frozen = 0
    """The number of cells at the left that stay put when the pane scrolls sideways."""

    class MouseAction(Message):
        """A click, sent to the screen because it may move the cursor."""

        def __init__(self, action: Callable[[], Jump | None]) -> None:
            super().__init__()
            self.action = action

    def __init__(self, cursor: Cursor, palette: Palette, id: str) -> None:
        super().__init__(id=id)
        self.cursor = cursor
        self.palette = palette
        self.count = 0
        self.selected = 0
        self.top = 0
        self.left = 0
        self._read_for: Size | None = None

    def read(self) -> str:
        """Update `count` and `selected` for the cursor's step, and return the pane's title."""
        raise NotImplementedError

    def line(self, position: int) -> Line:
        """Render one line. The heading's lines have negative positions."""
        raise NotImplementedError

    def is_current(self, position: int) -> bool:
        return False

    def activate(self) -> Jump | None:
        """Handle Enter on the selected line."""
        return None

    def seek(self, direction: Direction) -> Jump:
        """Handle `<` and `>`: find the previous or next step that concerns the selection."""
        return Jump(self.cursor.adjacent_row(direction), whole_row=True)

    def why(self) -> Jump:
        return causes.cause_of(self.cursor.trace, self.cursor.step)

    def chosen_task(self) -> int | None:
        """Give the task that `f`, `c` and `x` act on."""
        return self.cursor.task

    def clicked(self, position: int, x: int, twice: bool) -> Jump | None:
        self.selected = position
        return self.activate() if twice else None

    @property
    def page_height(self) -> int:
        return max(self.size.height - self.heading, 1)

    def show(self, cursor: Cursor) -> None:
        """Show the cursor's step. A hidden pane puts the work off until it is drawn."""
        self.cursor = cursor
        self._read_for = None
        if self.size:
            self.sync()

    def sync(self) -> None:
        if self._read_for == self.size:
            return
        self._read_for = self.size
        self.border_title = plain_title(self.read())
        self.select(self.selected)

    def select(self, position: int) -> None:
        self.selected = max(min(position, self.count - 1), 0)
        self.reveal(self.selected)

    def move(self, lines: int) -> Jump | None:
        self.select(self.selected + lines)
        return None

    def reveal(self, position: int) -> None:
        margin = min(self.page_height // 3, 3)
        self.scroll_to_line(
            min(max(self.top, position + margin + 1 - self.page_height), position - margin)
        )

    def scroll_to_line(self, top: int) -> None:
        self.top = max(min(top, self.count - self.page_height), 0)
        self.refresh()

    def pan(self, direction: Direction) -> None:
        """Scroll sideways, as far as the visible lines reach."""
        stop = min(self.top + self.page_height, self.count)
        positions = [*range(-self.heading, 0), *range(self.top, stop)]
        before, self.left = self.left, max(self.left + direction * _SIDEWAYS, 0)
        widest = max((line_width(self.line(position)) for position in positions), default=0)
        if direction > 0 and widest < before + self.size.width:
            self.left = before
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.sync()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width = self.size.width - 1
        position = y - self.heading + (self.top if y >= self.heading else 0)
        if position >= self.count:
            return Strip.blank(width + 1, self.rich_style)
        backdrop = ""
        if position == self.selected and self.has_focus:
            backdrop = "selected"
        elif position >= 0 and self.is_current(position):
            backdrop = "current"
        text = self.palette.strip(self.line(position), width, backdrop, self.left, self.frozen)
        return Strip.join([text, self.palette.strip([(self._thumb(y), "faint")], 1)])

    def _thumb(self, y: int) -> str:
        """Give the scroll bar's character for one line."""
        if self.count <= self.page_height:
            return " "
        length = max(self.page_height * self.page_height // self.count, 1)
        start = round(self.top / (self.count - self.page_height) * (self.page_height - length))
        return "▐" if start <= y - self.heading < start + length else " "

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if (
            at
            and at.y >= self.heading
            and (position := self.top + at.y - self.heading) < self.count
        ):
            self.post_message(
                self.MouseAction(lambda: self.clicked(position, at.x, event.chain > 1))
            )

    def on_mouse_scroll_down(self) -> None:
        self.scroll_to_line(self.top + _WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_to_line(self.top - _WHEEL)
