"""The source pane, which marks the line that ran and the lines where other tasks wait."""

from collections import defaultdict

from tracer.navigation import moves
from tracer.navigation.jump import Direction, Jump, NavigationError
from tracer.trace import events as ev
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, cut, line_width
from tracer.views.source import HIDDEN_DOCSTRING, changed_parameters, docstring, highlight

_MOST_MARKED_TASKS = 1000
_NARROW = 70


class SourcePane(Pane):
    HINTS = "↑↓ pick a line,> run to it,< run back to it,F next file"
    file = 0
    _place: object = None

    def read(self) -> str:
        cursor, sources = self.cursor, self.cursor.trace.header.sources
        self._spot = spot = cursor.spot
        if self._place != (place := (cursor.trace, cursor.step, spot)):
            self._place = place
            self.file = spot.file if spot.line else min(self.file, len(sources) - 1)
            self.selected = spot.line - 1 if spot.line else self.selected
        self._lines = highlight(sources[self.file])
        # The docstring may tell how the run ends.
        self._hidden = range(0) if cursor.horizon is None else docstring(sources[self.file]).lines
        self.count = len(self._lines)
        self.frozen = len(str(self.count)) + 2
        self._waiting = self._waiting_tasks()
        self._overridden = changed_parameters(cursor.trace.header) if self.file == 0 else {}
        path = sources[self.file].path
        return path if len(sources) == 1 else f"{path} ({self.file + 1} of {len(sources)} files)"

    def line(self, position: int) -> Line:
        number, current = position + 1, self.is_current(position)
        waiting = self._waiting.get(number, [])
        mark = ("▶", "running") if current else ("·" if waiting else " ", "in-flight")
        gutter = [mark, (f"{number:>{len(str(self.count))}} ", "" if current else "muted")]
        if number in self._hidden:
            return [*gutter, (HIDDEN_DOCSTRING * (number == self._hidden[0]), "muted")]
        (indent, role), *rest = self._lines[position]
        line = [*gutter, (indent[self._dedent() :], role), *rest]
        if number in self._overridden:
            note = (f" ◂ this run: {self._overridden[number]}", "changed")
        elif waiting and not (current and self.size.width < _NARROW):
            shown = 1 if self.size.width < _NARROW else 3
            more = f" +{len(waiting) - shown}" if len(waiting) > shown else ""
            note = (f" ◂ {', '.join(waiting[:shown])}{more}", "in-flight")
        else:
            return line
        room = max(self.size.width - 1 + self.left - line_width([note]), self.size.width // 2)
        return [*cut(line, room), note]

    def is_current(self, position: int) -> bool:
        return (self._spot.file, self._spot.line) == (self.file, position + 1)

    def seek(self, direction: Direction) -> Jump:
        cursor = self.cursor
        return Jump(
            moves.to_line(cursor.trace, cursor.focus, direction, self.file, self.selected + 1)
        )

    def activate(self) -> Jump:
        try:
            return self.seek(1)
        except NavigationError:
            return self.seek(-1)

    def next_file(self) -> None:
        self.file = (self.file + 1) % len(self.cursor.trace.header.sources)
        self.selected = 0

    def _dedent(self) -> int:
        """Measure the indentation that the visible lines share, which a narrow pane drops."""
        if self.size.width >= _NARROW:
            return 0
        in_view = self._lines[self.top : self.top + self.page_height]
        texts = ["".join(text for text, _ in line) for line in in_view]
        return min((len(text) - len(text.lstrip()) for text in texts if text.strip()), default=0)

    def _waiting_tasks(self) -> dict[int, list[str]]:
        state = self.cursor.state
        names: defaultdict[int, list[str]] = defaultdict(list)
        for task in map(state.task, state.task_ids[:_MOST_MARKED_TASKS]):
            spot = task.spot
            if task.status != "running" and task.id != ev.SCRIPT and spot.file == self.file:
                names[spot.line].append(task.name)
        return names
