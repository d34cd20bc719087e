"""The shape of the run: a lane for each task or worker, with the cursor on it."""

from bisect import bisect_right
from itertools import groupby

from rich.cells import cell_len

from tracer.tui.navigation.jump import Direction, Jump, Nowhere
from tracer.tui.panes.pane import Pane
from tracer.tui.spans import Line, fit_name

_GLYPHS = {"running": "■", "polling": "∘", "ready": "□", "pausing": "━", "blocked": "┄"}
_COUNT = "in flight"


class LanesPane(Pane):
    HINTS = "↑↓ pick a lane,<> its previous/next run,f follow,+- scale"
    heading = 1
    _scale = 1
    _view: object = None
    _step = -1

    def read(self) -> str:
        walk, lanes = self.walk, self.walk.lanes
        self.count = len(lanes.lanes)
        if self._step != walk.step and walk.task in lanes.lane_of:
            self._step, self.selected = walk.step, lanes.lane_of[walk.task]
        names = [_COUNT, *(lane.name for lane in lanes.lanes[-100:])]
        self._label = min(max(map(cell_len, names)), self.size.width // 4)
        columns = max(self.size.width - self._label - 3, 1)
        total = len(walk.trace) - lanes.start
        span = max(-(-total // self._scale), 1)
        first = lanes.start + max(walk.step - lanes.start, 0) // span * span
        if self._view != (view := (lanes, first, span, columns)):
            self._view = view
            self._edges = [first + span * column // columns for column in range(columns + 1)]
            self._drawn: dict[int, Line] = {}
        self._cursor = min(max(bisect_right(self._edges, walk.step) - 1, 0), columns - 1)
        scale = f" ×{self._scale}" if self._scale > 1 else ""
        keys = self._legend()
        return f"Lanes{scale}  {keys}" if len(keys) + 10 <= self.size.width else f"Lanes{scale}"

    def line(self, position: int) -> Line:
        cells = self._seen(position)
        cells += [(" ", "")] * (self._cursor + 1 - len(cells))
        if position >= 0:
            cells[self._cursor] = ("┃", "strong")
        else:
            cells[self._cursor] = (cells[self._cursor][0].strip("· ") or "▼", "strong")
        name = _COUNT if position < 0 else self._title_of(position)
        label = (f" {fit_name(name, self._label)} ", "muted" if position < 0 else "")
        runs = groupby(cells, key=lambda cell: cell[1])
        return [label, *(("".join(text for text, _ in run), role) for role, run in runs)]

    def chosen_task(self) -> int | None:
        lanes = self.walk.lanes
        is_begun = self.count and self._title_of(self.selected)
        return lanes.task_in(lanes.lanes[self.selected], self.walk.step) if is_begun else None

    def seek(self, direction: Direction) -> Jump:
        if (task := self.chosen_task()) is None:
            raise Nowhere("There is no task here.")
        return Jump(self.walk.task_beside(task, direction))

    def clicked(self, position: int, x: int, twice: bool) -> Jump | None:
        self.selected = position
        column = x + self.left - self._label - 2
        if not 0 <= column < len(self._edges) - 1:
            return None
        return Jump(min(self._edges[column], len(self.walk.trace) - 1))

    def rescale(self, direction: Direction) -> None:
        self.catch_up()
        if direction < 0:
            self._scale = max(self._scale // 2, 1)
        elif self._edges[-1] - self._edges[0] > len(self._edges):
            self._scale *= 2

    def _legend(self) -> str:
        """The marks of the lanes in view."""
        first = max(min(self.top, self.selected), self.selected - self.room)
        near = range(first, min(first + self.room + 1, self.count))
        used = {role for position in near for _, role in self._seen(position)}
        words = [(glyph, word) for word, glyph in _GLYPHS.items() if word in used]
        return " ".join(f"{glyph} {_COUNT if word == 'pausing' else word}" for glyph, word in words)

    def _title_of(self, position: int) -> str:
        """While predicting, a lane has none until its first task exists."""
        lanes = self.walk.lanes
        lane = lanes.lanes[position]
        return lane.name if lanes.start_of(lane) <= self.walk.last_shown else ""

    def _seen(self, position: int) -> Line:
        shown = bisect_right(self._edges, self.walk.last_shown)
        if self.walk.horizon is not None:
            # The column that holds the horizon also holds steps beyond it.
            shown = max(shown - 1, 0)
        return self._cells(position)[:shown]

    def _cells(self, position: int) -> Line:
        if position not in self._drawn:
            self._drawn[position] = self._counts() if position < 0 else self._lane(position)
        return self._drawn[position]

    def _counts(self) -> Line:
        """The number of tasks in flight, written out where it changes."""
        cells: Line = []
        for count, run in groupby(self.walk.lanes.in_flight(self._edges)):
            length = len(list(run))
            text = str(count) if len(str(count)) < length else ""
            cells += [(digit, "") for digit in text]
            cells += [("·", "muted")] * (length - len(text))
        return cells

    def _lane(self, position: int) -> Line:
        lanes = self.walk.lanes
        lane = lanes.lanes[position]
        cells: Line = []
        for task, run in groupby(lanes.cells(lane, self._edges), key=lambda c: c[0] if c else None):
            drawn = [(_GLYPHS[cell[1]], str(cell[1])) if cell else (" ", "") for cell in run]
            name = "" if task is None or not lane.is_shared else self.walk.trace.task_names[task]
            name = name.removeprefix(lane.name.removesuffix("()"))
            if name.isascii() and len(name) * 2 <= len(drawn):
                drawn[: len(name)] = [(letter, "strong") for letter in name]
            cells += drawn
        return cells
