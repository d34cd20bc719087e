"""The variables in sight, with what has just changed."""

from bisect import bisect_right

from rich.cells import cell_len

from tracer.trace.show import show
from tracer.trace.values import Group, Ref
from tracer.tui.navigation import variables
from tracer.tui.navigation.jump import Direction, Jump, Nowhere, further, neighbour
from tracer.tui.navigation.variables import Caption, Entry, Path
from tracer.tui.navigation.walk import Walk
from tracer.tui.panes.pane import Pane
from tracer.tui.spans import Line, Palette, fit

_SCANNED_FOR_CHANGES = 40
_NARROW = 40


class StatePane(Pane):
    HINTS = "enter open,<> previous/next change,H history,a watch"

    def __init__(self, walk: Walk, palette: Palette, id: str) -> None:
        super().__init__(walk, palette, id)
        self._opened: set[Path] = set()
        self._entries: list[Caption | Entry] = []
        self._chosen: Path | None = None

    def read(self) -> str:
        walk = self.walk
        self._entries = variables.entries(walk, self._opened)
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
            found = (at for at, entry in first if variables.has_changed(walk, entry))
            self.selected = next(found, next(iter(listed), 0))
            self._chosen = None
        return "State" if walk.task is None else f"State of {walk.trace.task_names[walk.task]}"

    def line(self, position: int) -> Line:
        entry, walk = self._entries[position], self.walk
        if isinstance(entry, Caption):
            return [(entry.text, "muted")]
        trace, changed = walk.trace, variables.has_changed(walk, entry)
        arrow = " "
        if variables.can_open(trace, entry.value, walk.step):
            arrow = "▾" if entry.path in self._opened else "▸"
        label = fit("  " * (len(entry.path) - 2) + entry.label, self._label_width)
        line = [("•" if changed else " ", "changed"), (label, ""), (f" {arrow}", "muted")]
        room = max(self.size.width + self.left - self._label_width - 4, 8)
        # In a narrow pane, the words in a container go without their quotes.
        bare = self.size.width <= _NARROW and isinstance(entry.value, Ref | Group)
        now = show(trace, entry.value, walk.step, room, bare=bare)
        if changed and entry.before:
            before = show(trace, entry.before[0], walk.since, room, bare=bare)
            if before != now and cell_len(before + now) + 3 <= room:
                line.append((f"{before} → ", "muted"))
        return [*line, (now, "changed" if changed else "")]

    @property
    def variable(self) -> tuple[int, str]:
        """The scope and name of the selected variable."""
        self.catch_up()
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
        return self._change(self.walk.step, direction)

    def why(self) -> Jump:
        walk = self.walk
        return self._change(walk.step + (walk.focus != walk.step), -1)

    def _change(self, step: int, direction: Direction) -> Jump:
        # The variable stays chosen even at steps where it is out of sight.
        self._chosen = self._chosen or self._entry().path
        scope, name = self._chosen[0], self._chosen[1]
        steps = self.walk.history(scope, name).steps
        found = neighbour(steps, step, direction, f"{name} does not change {further(direction)}.")
        return Jump(found, f"Change {bisect_right(steps, found):,} of {len(steps):,} to {name}.")

    def _choose(self) -> None:
        entry = self._entries[self.selected] if self._entries else None
        self._chosen = entry.path if isinstance(entry, Entry) else None

    def _entry(self) -> Entry:
        if not self._entries or not isinstance(entry := self._entries[self.selected], Entry):
            raise Nowhere("Pick a variable first: V, then ↑ and ↓.")
        return entry
