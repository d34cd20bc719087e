"""The history pane, which lists every change to one variable."""

from bisect import bisect_right

from tracer.navigation import causes
from tracer.navigation.cursor import History
from tracer.navigation.jump import Direction, Jump, NavigationError, later_or_earlier, neighbour
from tracer.trace.show import show
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, fit_name


class HistoryPane(Pane):
    HINTS = "↑↓ pick,enter go there,<> previous/next change,esc close"

    def read(self) -> str:
        history = self._history
        self.count = bisect_right(history.steps, self.cursor.last_shown)
        self._current = bisect_right(history.steps, self.cursor.step) - 1
        self.selected = self._current
        return f"History of {history.name}"

    def line(self, position: int) -> Line:
        trace, step = self.cursor.trace, self._history.steps[position]
        return [
            ("▶" if self.is_current(position) else " ", "running"),
            (fit_name(causes.actor(trace, step), min(self.size.width // 4, 16)), ""),
            (f" line {trace.index.spots[step].line or '-':<4}", "muted"),
            (
                show(trace, self._history.values[position], step, self.size.width + self.left),
                "muted" if step > self.cursor.step else "",
            ),
        ]

    def is_current(self, position: int) -> bool:
        return position == self._current

    def clicked(self, position: int, x: int, twice: bool) -> Jump:
        return Jump(self._history.steps[position])

    def activate(self) -> Jump:
        if not self.count:
            raise NavigationError(f"{self._history.name} has no value yet.")
        return Jump(self._history.steps[self.selected])

    def seek(self, direction: Direction) -> Jump:
        otherwise = f"{self._history.name} does not change {later_or_earlier(direction)}."
        return Jump(neighbour(self._history.steps, self.cursor.step, direction, otherwise))

    @property
    def _history(self) -> History:
        return self.cursor.open_history or History("nothing", [], [])
