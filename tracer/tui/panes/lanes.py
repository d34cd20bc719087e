"""The lanes pane: a timeline with a lane for each task or worker."""

from bisect import bisect_right
from itertools import groupby

from rich.cells import cell_len

from tracer.navigation.jump import Direction, Jump, NavigationError
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, fit_name
from tracer.views.glossary import LANE_MARKS

_GLYPHS = {activity: glyph for activity, (glyph, _) in LANE_MARKS.items()}
_COUNT = "in flight"
_SHORT_WORDS = {"running": "runs", "in-flight": _COUNT, "polling": "polls"}


class LanesPane(Pane):
    HINTS = "↑↓ pick a lane,<> its previous/next run,f follow,+- scale"
    heading = 1
    _scale = 1
    _view: object = None
    _step = -1

    def read(self) -> str:
        cursor, lanes = self.cursor, self.cursor.lanes
        self.count = len(lanes.lanes)
        if self._step != cursor.step and cursor.task in lanes.lane_of:
            self._step, self.selected = cursor.step, lanes.lane_of[cursor.task]
        names = [_COUNT, *(lane.name for lane in lanes.lanes[-100:])]
        self._label = min(max(map(cell_len, names)), self.size.width // 4)
        columns = max(self.size.width - self._label - 3, 1)
        total = len(cursor.trace) - lanes.start
        span = max(-(-total // self._scale), 1)
        first = lanes.start + max(cursor.step - lanes.start, 0) // span * span
        if self._view != (view := (lanes, first, span, columns)):
            self._view = view
            self._edges = [first + span * column // columns for column in range(columns + 1)]
            self._drawn: dict[int, Line] = {}
        self._cursor_column = min(max(bisect_right(self._edges, cursor.step) - 1, 0), columns - 1)
        scale = f" ×{self._scale}" if self._scale > 1 else ""
        keys = self._legend()
        titles = (f"Lanes{scale}  {keys}", f"{scale} {keys}".strip())
        return next((t for t in titles if len(t) + 4 <= self.size.width), f"Lanes{scale}")

    def line(self, position: int) -> Line:
        cells = self._seen(position)
        cells += [(" ", "")] * (self._cursor_column + 1 - len(cells))
        if position >= 0:
            cells[self._cursor_column] = ("┃", "strong")
        else:
            cells[self._cursor_column] = (
                cells[self._cursor_column][0].strip("· ") or "▼",
                "strong",
            )
        name = _COUNT if position < 0 else self._title_of(position)
        label = (f" {fit_name(name, self._label)} ", "muted" if position < 0 else "")
        runs = groupby(cells, key=lambda cell: cell[1])
        return [label, *(("".join(text for text, _ in run), role) for role, run in runs)]

    def chosen_task(self) -> int | None:
        lanes = self.cursor.lanes
        is_begun = self.count and self._title_of(self.selected)
        return lanes.task_in(lanes.lanes[self.selected], self.cursor.step) if is_begun else None

    def seek(self, direction: Direction) -> Jump:
        if (task := self.chosen_task()) is None:
            raise NavigationError("There is no task here.")
        return Jump(self.cursor.adjacent_row_of_task(task, direction))

    def clicked(self, position: int, x: int, twice: bool) -> Jump | None:
        self.selected = position
        column = x + self.left - self._label - 2
        if not 0 <= column < len(self._edges) - 1:
            return None
        return Jump(min(self._edges[column], len(self.cursor.trace) - 1))

    def rescale(self, direction: Direction) -> None:
        self.sync()
        if direction < 0:
            self._scale = max(self._scale // 2, 1)
        elif self._edges[-1] - self._edges[0] > len(self._edges):
            self._scale *= 2

    def _legend(self) -> str:
        """Explain the marks that the visible lanes use."""
        first = max(min(self.top, self.selected), self.selected - self.page_height)
        near = range(first, min(first + self.page_height + 1, self.count))
        used = {role for position in near for _, role in self._seen(position)}
        words = [(glyph, word) for word, glyph in _GLYPHS.items() if word in used]
        return " ".join(f"{glyph} {_SHORT_WORDS.get(word, word)}" for glyph, word in words)

    def _title_of(self, position: int) -> str:
        """Give a lane's name, which predict mode hides until its first task exists."""
        lanes = self.cursor.lanes
        lane = lanes.lanes[position]
        return lane.name if lanes.start_of(lane) <= self.cursor.last_shown else ""

    def _seen(self, position: int) -> Line:
        shown = bisect_right(self._edges, self.cursor.last_shown)
        if self.cursor.horizon is not None:
            # The column that holds the horizon also holds steps beyond it.
            shown = max(shown - 1, 0)
        return self._cells(position)[:shown]

    def _cells(self, position: int) -> Line:
        if position not in self._drawn:
            self._drawn[position] = self._counts() if position < 0 else self._lane(position)
        return self._drawn[position]

    def _counts(self) -> Line:
        """Draw the top line: the number of tasks in flight, written where it changes."""
        cells: Line = []
        for count, run in groupby(self.cursor.lanes.in_flight(self._edges)):
            length = len(list(run))
            text = str(count) if len(str(count)) < length else ""
            cells += [(digit, "") for digit in text]
            cells += [("·", "muted")] * (length - len(text))
        return cells

    def _lane(self, position: int) -> Line:
        lanes = self.cursor.lanes
        lane = lanes.lanes[position]
        cells: Line = []
        for task, run in groupby(lanes.cells(lane, self._edges), key=lambda c: c[0] if c else None):
            drawn = [(_GLYPHS[cell[1]], str(cell[1])) if cell else (" ", "") for cell in run]
            name = "" if task is None or not lane.is_shared else self.cursor.trace.task_names[task]
            name = name.removeprefix(lane.name.removesuffix("()"))
            if name.isascii() and len(name) * 2 <= len(drawn):
                drawn[: len(name)] = [(letter, "strong") for letter in name]
            cells += drawn
        return cells
