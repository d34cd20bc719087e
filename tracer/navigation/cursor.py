"""A reader's position in a trace, with the table, followed task and jump list that go with it."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from tracer.navigation import causes, moves
from tracer.navigation.jump import Direction, Jump, NavigationError, later_or_earlier
from tracer.navigation.lanes import Lanes
from tracer.table import Detail, Moment, Row, Table
from tracer.trace import events as ev
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.history import changes_of
from tracer.trace.index import NOWHERE, Spot
from tracer.trace.model import Trace
from tracer.trace.state import State
from tracer.trace.values import Value


class History(Struct, frozen=True):
    """The steps that changed one variable, and what it then referred to."""

    name: str
    steps: list[int]
    values: list[Value]


class Cursor:
    """A view shows the state after `step`, and marks what changed after `since`.

    `focus` is the step whose task and line are pointed at: for a whole row, `Row.step`.
    """

    def __init__(self, trace: Trace, detail: Detail = "story", watch: Sequence[str] = ()) -> None:
        if not trace:
            raise TracerError(f"the trace of {trace.header.program} has no steps")
        self.trace = trace
        self.table = Table(trace, detail, watch)
        self._watch = watch
        self._tables = {detail: self.table}
        self.step = self.focus = 0
        self.since = -1
        self.followed: int | None = None
        self.inspected: int | None = None
        """A task picked from the list, until the next move."""
        self.horizon: int | None = None
        """While predicting, the last step that may be shown."""
        self.hides_queues = False
        """Whether the tasks and the queues would give away the answer to an open question."""
        self.open_history: History | None = None
        """The history that is in view."""
        self._histories: dict[tuple[int, str], History] = {}
        self._jump_list: list[tuple[int, int, int]] = []
        self.go_to_row(self.table[0])

    @property
    def state(self) -> State:
        return self.trace.state_at(self.step)

    @property
    def moment(self) -> Moment:
        """The tasks, call stack and queues at this step. At the end of a row it is the row's."""
        return self.table.moment(self.step, self.spot)

    @property
    def row(self) -> Row:
        return self.table.row_at(self.step)

    @property
    def last_shown(self) -> int:
        return len(self.trace) - 1 if self.horizon is None else self.horizon

    @property
    def task(self) -> int | None:
        """The task whose frames are shown."""
        for task in (self.inspected, self.followed):
            if task is not None and self.trace.index.lives[task].spawned <= self.step:
                return task
        return causes.task_at(self.trace, self.focus)

    @property
    def spot(self) -> Spot:
        """The line to point at: the one that ran, or where a task that was picked stands."""
        task, spots, row = self.task, self.trace.index.spots, self.row
        if (
            (self.step, self.focus) == (row.last, row.step)
            and task in (None, row.task)
            and row.line
        ):
            return row.moment.spot
        if task is None or (spots[self.focus].task == task and spots[self.focus].line):
            return spots[self.focus]
        return self.spot_of(task)

    def spot_of(self, task: int) -> Spot:
        """Find a task's line. For one that has ended, that is its last, or the one that raised."""
        if (spot := self.state.task(task).spot).line:
            return spot
        spots, found = self.trace.index.spots, NOWHERE
        for at in moves.steps_of_task(self.trace, task, self.step + 1, -1):
            event = self.trace.events[at]
            if isinstance(event, ev.Return) and event.raised:
                found = spots[at]
            elif spots[at].line:
                return found if found.line else spots[at]
        return found

    @property
    def findings(self) -> list[Finding]:
        """The findings of the present row."""
        return self.row.findings if self.row.last <= self.last_shown else []

    @cached_property
    def lanes(self) -> Lanes:
        return Lanes(self.trace)

    def next_finding(self) -> Jump:
        ends = sorted({self._row_of(finding).last for finding in self.trace.findings})
        if not ends:
            raise NavigationError("This run has no findings.")
        step = next((end for end in ends if end > self.step), ends[0])
        return Jump(step, "Press esc to close the finding, b to return.", whole_row=True)

    def go_to_first_finding(self) -> None:
        if findings := self.trace.findings:
            self.go_to_row(self._row_of(findings[0]))

    def for_trace(self, trace: Trace) -> "Cursor":
        """Make a cursor on another run, with the same detail and chosen columns."""
        return cursor_with_known_columns(trace, self.table.detail, self._watch)

    def history(self, scope: int, name: str) -> History:
        """Give one variable's history, and make it the open one."""
        if (scope, name) not in self._histories:
            changes = dict(changes_of(self.trace.index, scope, name))
            self._histories[scope, name] = History(name, list(changes), list(changes.values()))
        self.open_history = self._histories[scope, name]
        return self.open_history

    def go(self, step: int) -> None:
        """Move to one step, wherever in its row it lies."""
        if step < self.trace.header.checkpoint:  # Only the last of these is a moment of the run.
            self.go_to_row(self.table[0])
            return
        spots, first = self.trace.index.spots, self.table.row_at(step).first
        since = step - 1
        while since >= first and spots[since] is spots[step]:
            since -= 1
        self._set_position(step, step, since)

    def go_to_row(self, row: Row) -> None:
        self._set_position(row.last, row.step, row.first - 1)
        if findings := self.findings:
            self.inspected = self._task_at_line_of(findings[0])

    def arrive(self, step: int) -> None:
        """Move to a step, or to its whole row if it ends one."""
        row = self.table.row_at(step)
        if step == row.last and self.followed in (None, row.task):
            self.go_to_row(row)
        else:
            self.go(step)

    def adjacent_row(self, direction: Direction) -> int:
        """Find the end of the next or previous row, or of the followed task's part in one."""
        if self.followed is not None:
            return self.adjacent_row_of_task(self.followed, direction)
        row = self.row
        position = row.position + (0 if direction > 0 and self.step < row.last else direction)
        if not 0 <= position < len(self.table):
            raise NavigationError(f"This is the {'end' if direction > 0 else 'start'} of the run.")
        return self.table[position].last

    def adjacent_row_of_task(self, task: int, direction: Direction) -> int:
        start = self.step if direction > 0 else self.row.first
        if (row := next(moves.rows_of_task(self.table, task, start, direction), None)) is None:
            raise NavigationError(
                f"{self.trace.task_names[task]} does not run {later_or_earlier(direction)}."
            )
        if row.task == task:
            return row.last
        return next(moves.steps_of_task(self.trace, task, row.last + 1, -1))

    def hide_future(self) -> None:
        self.horizon = self.step
        self._jump_list.clear()

    def show_future(self) -> None:
        self.horizon, self.hides_queues = None, False

    def remember(self) -> None:
        self._jump_list.append((self.step, self.focus, self.since))

    def back(self) -> None:
        if not self._jump_list:
            raise NavigationError("There is no jump to return from.")
        self._set_position(*self._jump_list.pop())

    def set_detail(self, detail: Detail) -> None:
        if detail not in self._tables:
            self._tables[detail] = self.table.with_detail(detail)
        self.table = self._tables[detail]

    def unfold(self) -> None:
        """Open the present row into finer ones, and move to the first."""
        position = self.row.position
        if self.table.unfold(self.row) < 2:
            raise NavigationError("This row has no finer steps.")
        self.arrive(min(self.table[position].last, self.last_shown))

    def fold(self) -> None:
        """Undo all unfolding."""
        self._use(self.table.with_detail(self.table.detail))

    @property
    def watched(self) -> list[str]:
        return [column.name for column in self.table.columns]

    def toggle_watch(self, name: str) -> None:
        names = self.watched
        names = [other for other in names if other != name] if name in names else [*names, name]
        self._use(self.table.watching(names))
        self._watch = names

    def _row_of(self, finding: Finding) -> Row:
        return self.table.row_at(self.trace.step_of(finding))

    def _task_at_line_of(self, finding: Finding) -> int | None:
        """The task that a finding is about, which need not be the one that ran last."""
        state = self.state
        for task in (self.task, *state.task_ids):
            frames = [] if task is None else state.frames(self.spot_of(task))
            if any((frame.file, frame.line) == (finding.file, finding.line) for frame in frames):
                return task
        return None

    def _use(self, table: Table) -> None:
        self.table = table
        self._tables = {table.detail: table}

    def _set_position(self, step: int, focus: int, since: int) -> None:
        self.step, self.focus, self.since = step, focus, since
        self.inspected = None


def cursor_with_known_columns(trace: Trace, detail: Detail, watch: Sequence[str]) -> Cursor:
    """Make a cursor with these columns, or with the default ones if the trace lacks any."""
    try:
        return Cursor(trace, detail, watch)
    except TracerError:
        return Cursor(trace, detail)
