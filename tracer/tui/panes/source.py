"""The source, with the line that ran and the lines where other tasks wait."""

from collections import defaultdict

from tracer.trace import events as ev
from tracer.tui.navigation import moves
from tracer.tui.navigation.jump import Direction, Jump, Nowhere
from tracer.tui.panes.highlight import highlight
from tracer.tui.panes.pane import Pane
from tracer.tui.spans import Line, cut, line_width

_MOST_MARKED_TASKS = 1000
_NARROW = 70


class SourcePane(Pane):
    HINTS = "↑↓ pick a line,> run to it,< run back to it,F next file"
    file = 0
    _place: object = None

    def read(self) -> str:
        walk, sources = self.walk, self.walk.trace.header.sources
        self._spot = spot = walk.spot
        if self._place != (place := (walk.trace, walk.step, spot)):
            self._place = place
            self.file = spot.file if spot.line else min(self.file, len(sources) - 1)
            self.selected = spot.line - 1 if spot.line else self.selected
        self._lines = highlight(sources[self.file])
        self.count = len(self._lines)
        self._waiting = self._waiting_tasks()
        self._overridden = self._overridden_parameters() if self.file == 0 else {}
        path = sources[self.file].path
        return path if len(sources) == 1 else f"{path} ({self.file + 1} of {len(sources)} files)"

    def line(self, position: int) -> Line:
        number, current = position + 1, self.is_current(position)
        waiting = self._waiting.get(number, [])
        mark = ("▶", "running") if current else ("·" if waiting else " ", "pausing")
        gutter = [mark, (f"{number:>{len(str(self.count))}} ", "" if current else "muted")]
        (indent, role), *rest = self._lines[position]
        line = [*gutter, (indent[self._dedent() :], role), *rest]
        if number in self._overridden:
            note = (f" ◂ this run: {self._overridden[number]}", "changed")
        elif waiting and not (current and self.size.width < _NARROW):
            shown = 1 if self.size.width < _NARROW else 3
            more = f" +{len(waiting) - shown}" if len(waiting) > shown else ""
            note = (f" ◂ {', '.join(waiting[:shown])}{more}", "pausing")
        else:
            return line
        room = max(self.size.width - 1 + self.left - line_width([note]), self.size.width // 2)
        return [*cut(line, room), note]

    def is_current(self, position: int) -> bool:
        return (self._spot.file, self._spot.line) == (self.file, position + 1)

    def seek(self, direction: Direction) -> Jump:
        walk = self.walk
        return Jump(moves.to_line(walk.trace, walk.focus, direction, self.file, self.selected + 1))

    def activate(self) -> Jump:
        try:
            return self.seek(1)
        except Nowhere:
            return self.seek(-1)

    def next_file(self) -> None:
        self.file = (self.file + 1) % len(self.walk.trace.header.sources)
        self.selected = 0

    def _dedent(self) -> int:
        """In a narrow pane, the indentation that all the lines in view share."""
        if self.size.width >= _NARROW:
            return 0
        in_view = self._lines[self.top : self.top + self.room]
        texts = ["".join(text for text, _ in line) for line in in_view]
        return min((len(text) - len(text.lstrip()) for text in texts if text.strip()), default=0)

    def _waiting_tasks(self) -> dict[int, list[str]]:
        state = self.walk.state
        names: defaultdict[int, list[str]] = defaultdict(list)
        for task in map(state.task, state.task_ids[:_MOST_MARKED_TASKS]):
            spot = task.spot
            if task.status != "running" and task.id != ev.SCRIPT and spot.file == self.file:
                names[spot.line].append(task.name)
        return names

    def _overridden_parameters(self) -> dict[int, str]:
        """The lines whose constant has another value in this run than the text says."""
        changed = {p.name: p.value for p in self.walk.trace.header.parameters if p.is_changed}
        if not changed:
            return {}
        return {
            number: changed[name]
            for number, line in enumerate(self._lines, 1)
            if (name := line[0][0].partition("=")[0].partition(":")[0].rstrip()) in changed
        }
