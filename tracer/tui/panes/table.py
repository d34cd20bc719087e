"""The dry-run table."""

from rich.cells import cell_len

from tracer.trace.rows import Row, Table
from tracer.tui.navigation.jump import Jump
from tracer.tui.panes.pane import Pane
from tracer.tui.spans import Line, fit

_SAMPLED_ROWS = 40
_WIDEST_WHO = 16
_WIDEST_CELL = 28
_LEAST_WHAT = 24
_LEAST_OUTPUT = 8


class TablePane(Pane):
    HINTS = "←→ step,y why,f follow,d detail,w what if,/ search"
    heading = 1
    _measured: object = None

    def read(self) -> str:
        walk, table = self.walk, self.walk.table
        self.count = table.row_at(walk.last_shown).position + 1
        self.selected = walk.row.position
        if self._measured != (measured := (table, self.size.width)):
            self._measured = measured
            self._measure(table)
        hidden = len(table.columns) - self._fitting
        return f"Dry run, by {table.detail}" + (f"  (+{hidden} columns: shift+→)" if hidden else "")

    def line(self, position: int) -> Line:
        table = self.walk.table
        if position < 0:
            names = ["who", "what happens", *(column.name for column in table.columns), "output"]
            return self._cells(" ", "#", [(name, "muted") for name in names])
        row = table[position]
        mark = "▶" if self.is_current(position) else " "
        if row.last > self.walk.last_shown:
            return self._cells(mark, str(position + 1), [("", ""), ("…", "muted")])
        aside = self.walk.followed not in (None, row.task) or row.first > self.walk.step
        plain = "muted" if aside else ""
        cells = table.cells(row, _WIDEST_CELL)
        values = [
            (cell.text, "changed" if cell.changed and not aside else "muted")
            for cell in cells.values
        ]
        what = (self._what(row), "error" if row.findings else plain)
        output = (cells.output.rstrip("\n").replace("\n", " ⏎ "), plain)
        return self._cells(mark, str(position + 1), [(row.who, plain), what, *values, output])

    def is_current(self, position: int) -> bool:
        return position == self.selected

    def move(self, lines: int) -> Jump:
        return self.clicked(max(min(self.selected + lines, self.count - 1), 0), 0, False)

    def clicked(self, position: int, x: int, twice: bool) -> Jump:
        if twice:
            self.activate()
            return Jump(self.walk.step, whole_row=True)
        return Jump(min(self.walk.table[position].last, self.walk.last_shown), whole_row=True)

    def activate(self) -> None:
        self.walk.unfold()

    @staticmethod
    def _what(row: Row) -> str:
        return ("✗ " if row.findings else "") + row.what + (" ▸" if row.folded else "")

    def _cells(self, mark: str, number: str, cells: Line) -> Line:
        line = [(mark, "running"), (f"{number:>{len(str(len(self.walk.table)))}} ", "muted")]
        for (text, role), width in zip(cells, self._widths, strict=False):
            line.append((f"{fit(text, width)}{self._gap}", role))
        return line + cells[len(self._widths) :]

    def _measure(self, table: Table) -> None:
        """Size the columns by a sample of the rows, so that they stay put while the table moves."""
        last = len(table) - 1
        rows = [table[at] for at in {last * n // _SAMPLED_ROWS for n in range(_SAMPLED_ROWS + 1)}]
        cells = [table.cells(row, _WIDEST_CELL) for row in rows]
        who = min(max(3, *(cell_len(row.who) for row in rows)), _WIDEST_WHO, self.size.width // 8)
        what = max(_LEAST_WHAT, *(cell_len(self._what(row)) for row in rows))
        values = [
            max(cell_len(column.name), *(cell_len(each.values[at].text) for each in cells))
            for at, column in enumerate(table.columns)
        ]
        self._gap = " " if self.size.width < 100 else "  "
        output = max(_LEAST_OUTPUT, *(cell_len(each.output) for each in cells))
        room = self.size.width - len(str(last + 1)) - 3 - who - len(self._gap) * (len(values) + 2)

        def spare() -> int:
            return room - sum(values) - _LEAST_OUTPUT

        # Wide values give way first, down to their names, so that what happens stays readable.
        floors = [max(cell_len(column.name), 10) for column in table.columns]
        while spare() < min(what, self.size.width // 3):
            slack = [value - floor for value, floor in zip(values, floors, strict=True)]
            if max(slack, default=0) <= 0:
                break
            values[slack.index(max(slack))] -= 1
        what = max(min(what, spare() - min(output - _LEAST_OUTPUT, spare() // 4)), _LEAST_WHAT)
        self._widths = [who, what, *values]
        self._fitting = sum(what + sum(values[: at + 1]) <= room for at in range(len(values)))
