"""The pane that shows the dry-run table."""

from rich.cells import cell_len

from tracer.navigation.jump import Jump
from tracer.table import Cell, Row
from tracer.table.columns import Column
from tracer.tui.panes.column_widths import headings, measure, output_of, what_and_output, what_of
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, fit, fit_name


class TablePane(Pane):
    HINTS = "←→ step,y why,f follow,d detail,w what if,tab panes,/ search,space play,p predict"
    heading = 1
    _measured: object = None

    def read(self) -> str:
        """The title gives the present row's words in full, where its column cuts them."""
        cursor, table = self.cursor, self.cursor.table
        self.count = table.row_at(cursor.last_shown).position + 1
        self.selected = cursor.row.position
        if self._measured != (measured := (table, self.size.width)):
            self._measured = measured
            self._widths = measure(table, self.size.width - 1)
        self.frozen = len(str(len(table))) + 2 + self._widths.who + self._widths.gap
        row, hidden = cursor.row, self._widths.hidden
        if row.last <= cursor.last_shown and cell_len(self._what(row)) > self._widths.what:
            return f"By {table.detail}. {row.who}: {self._what(row)}"
        return f"Dry run, by {table.detail}" + (
            f"  ({hidden} more to the right: shift+→)" if hidden else ""
        )

    def line(self, position: int) -> Line:
        table = self.cursor.table
        if position < 0:
            watched = headings(table, self.size.width - 1)
            names = ["who", "what happens", *(watched[at] for at in self._widths.values), "output"]
            return self._cells(" ", "#", [(name, "muted") for name in names])
        row = table[position]
        mark = "▶" if self.is_current(position) else " "
        if row.last > self.cursor.last_shown:
            return self._cells(mark, str(position + 1), [("", ""), ("…", "muted")])
        aside = self.cursor.followed not in (None, row.task) or row.first > self.cursor.step
        plain = "muted" if aside else ""
        sized = self._widths.values.items()
        cells = [self._cell(row, table.columns[at], width) for at, width in sized]
        values = [
            (cell.text, "changed" if cell.changed and not aside else "muted") for cell in cells
        ]
        what = (self._what(row), "error" if row.findings else plain)
        output = (output_of(table, row), plain)
        return self._cells(
            mark,
            str(position + 1),
            [(fit_name(row.who, self._widths.who), plain), what, *values, output],
        )

    def is_current(self, position: int) -> bool:
        return position == self.selected

    def move(self, lines: int) -> Jump:
        return self.clicked(max(min(self.selected + lines, self.count - 1), 0), 0, False)

    def clicked(self, position: int, x: int, twice: bool) -> Jump:
        if twice:
            self.activate()
            return Jump(self.cursor.step, whole_row=True)
        return Jump(min(self.cursor.table[position].last, self.cursor.last_shown), whole_row=True)

    def activate(self) -> None:
        self.cursor.unfold()

    def _cell(self, row: Row, column: Column, width: int) -> Cell:
        is_hidden = column.queue and self.cursor.hides_queues
        return Cell("?", False) if is_hidden else self.cursor.table.cell(row, column, width)

    def _what(self, row: Row) -> str:
        return what_of(row) if self._widths.output else what_and_output(self.cursor.table, row)

    def _cells(self, mark: str, number: str, cells: Line) -> Line:
        """Lay out one line. The last of `cells` is the output, which may have no column."""
        widths = self._widths
        line = [(mark, "running"), (f"{number:>{len(str(len(self.cursor.table)))}} ", "muted")]
        sized = list(zip(cells, [widths.who, widths.what, *widths.values.values()], strict=False))
        if widths.output and len(cells) > len(sized):
            wanted = cell_len(cells[-1][0]) if self.left else 0
            sized.append((cells[-1], max(widths.output, wanted)))
        if widths.hidden and not self.left:
            sized = sized[: len(widths.values) + 2 - widths.hidden]
        line += [(fit(text, width) + " " * widths.gap, role) for (text, role), width in sized]
        return [*line[:-1], (line[-1][0].rstrip(), line[-1][1])]
