"""The state pane, which lists the variables in scope and marks those that just changed."""

from bisect import bisect_right

from rich.cells import cell_len

from tracer.navigation import variables
from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import Direction, Jump, NavigationError, later_or_earlier, neighbour
from tracer.navigation.variables import Caption, Entry, Path
from tracer.trace.change_path import latest_change
from tracer.trace.show import show
from tracer.trace.values import Group, Ref
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, Palette, fit

_SCANNED_FOR_CHANGES = 40
_NARROW = 40


class StatePane(Pane):
    HINTS = "enter open,<> previous/next change,H history,a watch"

    def __init__(self, cursor: Cursor, palette: Palette, id: str) -> None:
        super().__init__(cursor, palette, id)
        self._opened: set[Path] = set()
        self._entries: list[Caption | Entry] = []
        self._chosen: Path | None = None

    def read(self) -> str:
        cursor = self.cursor
        self._entries = variables.entries(cursor, self._opened)
        self.count = len(self._entries)
        listed = {at: entry for at, entry in enumerate(self._entries) if isinstance(entry, Entry)}
        labels = (cell_len(entry.label) + 2 * len(entry.path) - 4 for entry in listed.values())
        self._label_width = min(max(labels, default=0), self.size.width * 2 // 5)
        if self.has_focus and self._chosen:
            found = (at for at, entry in listed.items() if entry.path == self._chosen)
            self.selected = next(found, self.selected)
        else:
            self.top = 0
            first = list(listed.items())[:_SCANNED_FOR_CHANGES]
            found = (at for at, entry in first if variables.has_changed(cursor, entry))
            self.selected = next(found, next(iter(listed), 0))
            self._chosen = None
        return (
            "State" if cursor.task is None else f"State of {cursor.trace.task_names[cursor.task]}"
        )

    def line(self, position: int) -> Line:
        entry, cursor = self._entries[position], self.cursor
        if isinstance(entry, Caption):
            return [(entry.text, "muted")]
        trace, changed = cursor.trace, variables.has_changed(cursor, entry)
        arrow = " "
        if variables.can_open(trace, entry.value, cursor.step):
            arrow = "▾" if entry.path in self._opened else "▸"
        label = fit("  " * (len(entry.path) - 2) + entry.label, self._label_width)
        line = [("•" if changed else " ", "changed"), (label, ""), (f" {arrow}", "muted")]
        room = max(self.size.width + self.left - self._label_width - 4, 8)
        # In a narrow pane, the words in a container go without their quotes.
        bare = self.size.width <= _NARROW and isinstance(entry.value, Ref | Group)
        kept = (
            latest_change(trace.index, entry.value, cursor.since, cursor.step) if changed else None
        )
        now = show(trace, entry.value, cursor.step, room, bare=bare, changed=kept)
        if changed and entry.before:
            before = show(trace, entry.before[0], cursor.since, room, bare=bare)
            if before != now and cell_len(before + now) + 3 <= room:
                line.append((f"{before} → ", "muted"))
        return [*line, (now, "changed" if changed else "")]

    @property
    def variable(self) -> tuple[int, str]:
        """The scope and name of the selected variable."""
        self.sync()
        return self._entry().variable

    def move(self, lines: int) -> None:
        super().move(lines)
        self._choose()

    def clicked(self, position: int, x: int, twice: bool) -> None:
        super().clicked(position, x, twice)
        self._choose()

    def activate(self) -> None:
        self._chosen = self._entry().path
        self._opened ^= {self._chosen}

    def seek(self, direction: Direction) -> Jump:
        return self._change(self.cursor.step, direction)

    def why(self) -> Jump:
        cursor = self.cursor
        return self._change(cursor.step + (cursor.focus != cursor.step), -1)

    def _change(self, step: int, direction: Direction) -> Jump:
        # The variable stays chosen even at steps where it is out of sight.
        self._chosen = self._chosen or self._entry().path
        scope, name = self._chosen[0], self._chosen[1]
        steps = self.cursor.history(scope, name).steps
        found = neighbour(
            steps, step, direction, f"{name} does not change {later_or_earlier(direction)}."
        )
        return Jump(found, f"Change {bisect_right(steps, found):,} of {len(steps):,} to {name}.")

    def _choose(self) -> None:
        entry = self._entries[self.selected] if self._entries else None
        self._chosen = entry.path if isinstance(entry, Entry) else None

    def _entry(self) -> Entry:
        if not self._entries or not isinstance(entry := self._entries[self.selected], Entry):
            raise NavigationError("Pick a variable first: V, then ↑ and ↓.")
        return entry
