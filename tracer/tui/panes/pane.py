"""What the panes share: a list of lines, of which only those in view are ever made."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tracer.tui.navigation import causes
from tracer.tui.navigation.jump import Direction, Jump
from tracer.tui.spans import Line, Palette, plain_title

if TYPE_CHECKING:
    from tracer.tui.navigation.walk import Walk

_WHEEL = 2
_SIDEWAYS = 8


class Pane(Widget, can_focus=True):
    """A subclass gives `read` and `line`. The keys that act on a selection end in its methods.

    Panes scroll themselves: a `ScrollView` lays the screen out anew whenever its length changes,
    which here is at nearly every key.
    """

    ALLOW_MAXIMIZE = True
    ALLOW_SELECT = False
    HINTS = ""
    """What the footer offers while this pane has the focus, as `key meaning` between commas."""
    heading = 0
    """How many lines stay above those that scroll."""

    class Acted(Message):
        """The mouse asked for something, which may lead to another step."""

        def __init__(self, action: Callable[[], Jump | None]) -> None:
            super().__init__()
            self.action = action

    def __init__(self, walk: Walk, palette: Palette, id: str) -> None:
        super().__init__(id=id)
        self.walk = walk
        self.palette = palette
        self.count = 0
        self.selected = 0
        self.top = 0
        self.left = 0
        self._read_for: Size | None = None

    def read(self) -> str:
        """Take in the walk's present step: set `count`, perhaps `selected`. Returns the title."""
        raise NotImplementedError

    def line(self, position: int) -> Line:
        """One line. The heading's lines have negative positions."""
        raise NotImplementedError

    def is_current(self, position: int) -> bool:
        return False

    def activate(self) -> Jump | None:
        """Enter, on the selection."""
        return None

    def seek(self, direction: Direction) -> Jump:
        """The selection's previous or next moment."""
        return Jump(self.walk.row_beside(direction), whole_row=True)

    def why(self) -> Jump:
        return causes.cause_of(self.walk.trace, self.walk.step)

    def chosen_task(self) -> int | None:
        """The task that the keys for tasks act on."""
        return self.walk.task

    def clicked(self, position: int, x: int, twice: bool) -> Jump | None:
        self.selected = position
        return self.activate() if twice else None

    @property
    def room(self) -> int:
        return max(self.size.height - self.heading, 1)

    def show(self, walk: Walk) -> None:
        """A pane that is out of sight puts the work off until it is drawn."""
        self.walk = walk
        self._read_for = None
        if self.size:
            self.catch_up()

    def catch_up(self) -> None:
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
        margin = min(self.room // 3, 3)
        self.slide(min(max(self.top, position + margin + 1 - self.room), position - margin))

    def slide(self, top: int) -> None:
        self.top = max(min(top, self.count - self.room), 0)
        self.refresh()

    def pan(self, direction: Direction) -> None:
        self.left = max(self.left + direction * _SIDEWAYS, 0)
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.catch_up()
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
        text = self.palette.strip(self.line(position), width, backdrop, self.left)
        return Strip.join([text, self.palette.strip([(self._thumb(y), "faint")], 1)])

    def _thumb(self, y: int) -> str:
        """This line's piece of the scroll bar."""
        if self.count <= self.room:
            return " "
        length = max(self.room * self.room // self.count, 1)
        start = round(self.top / (self.count - self.room) * (self.room - length))
        return "▐" if start <= y - self.heading < start + length else " "

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if (
            at
            and at.y >= self.heading
            and (position := self.top + at.y - self.heading) < self.count
        ):
            self.post_message(self.Acted(lambda: self.clicked(position, at.x, event.chain > 1)))

    def on_mouse_scroll_down(self) -> None:
        self.slide(self.top + _WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self.slide(self.top - _WHEEL)
