"""The output pane, which shows what has been printed so far."""

from bisect import bisect_right
from typing import cast

from tracer.navigation import causes
from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import Direction, Jump, NavigationError, later_or_earlier, neighbour
from tracer.trace import events as ev
from tracer.trace.model import Trace
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line


class OutputPane(Pane):
    HINTS = "↑↓ pick a line,enter go to its print,<> previous/next output"
    _trace: Trace | None = None
    _step = -1

    def read(self) -> str:
        if self._trace is not self.cursor.trace:
            self._split(self.cursor.trace)
        self.count = bisect_right(self._starts, self.cursor.step)
        if self._step != self.cursor.step:
            self._step, self.selected = self.cursor.step, self.count - 1
        return "Output so far" if self.count else "No output yet"

    def show(self, cursor: Cursor) -> None:
        # Even when it is shrunk to its title, that must be right.
        super().show(cursor)
        self.sync()

    def line(self, position: int) -> Line:
        line: Line = []
        for step, text, stderr in self._lines[position]:
            if step <= self.cursor.step:
                role = "error" if stderr else "changed" if step > self.cursor.since else ""
                line.append((text.expandtabs(), role))
        return [("•" if self._starts[position] > self.cursor.since else " ", "changed"), *line]

    def activate(self) -> Jump:
        if not self.count:
            raise NavigationError("Nothing has been printed yet.")
        step = self._starts[self.selected]
        return Jump(step, f"{causes.actor(self.cursor.trace, step)} printed it here.")

    def why(self) -> Jump:
        return self.activate()

    def seek(self, direction: Direction) -> Jump:
        otherwise = f"Nothing is printed {later_or_earlier(direction)}."
        return Jump(
            neighbour(self.cursor.trace.index.outputs, self.cursor.step, direction, otherwise)
        )

    def _split(self, trace: Trace) -> None:
        """Cut the writes into lines. One line may be the work of several steps."""
        self._trace, self._step = trace, -1
        self._lines: list[list[tuple[int, str, bool]]] = []
        is_open = False
        for step in trace.index.outputs:
            output = cast(ev.Output, trace.events[step])
            *whole, rest = output.text.split("\n")
            for position, text in enumerate([*whole, rest] if rest else whole):
                if not is_open:
                    self._lines.append([])
                self._lines[-1].append((step, text, output.stderr))
                is_open = position == len(whole)
        self._starts = [line[0][0] for line in self._lines]
