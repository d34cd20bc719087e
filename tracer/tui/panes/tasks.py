"""The tasks pane, which lists the queues and what each task is doing."""

from itertools import islice

from rich.cells import cell_len

from tracer.navigation import causes, moves
from tracer.navigation.jump import Direction, Jump, NavigationError
from tracer.table.moment import QueueView
from tracer.trace import events as ev
from tracer.trace.model import Trace
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line, fit_name
from tracer.views.call_stack import CALL_STACK, call_names

_SAMPLED_JOBS = 500
_LISTED_JOBS = 12
_LISTED_FAILURES = 10
_ROLES = {"waiting": "in-flight", "running": "running", "ready": "ready", "raised": "error"}


class TasksPane(Pane):
    HINTS = "↑↓ inspect,f follow,y why,c created,x cancelled"
    _trace: Trace | None = None

    def read(self) -> str:
        cursor, lives = self.cursor, self.cursor.trace.index.lives
        if self._trace is not cursor.trace:
            self._scan(cursor.trace)
        self._moment = moment = cursor.moment
        if cursor.hides_queues:
            self._tasks: list[int] = []
            self.count = self.heading = 0
            return "Tasks: hidden until you answer"
        # A finding's note leaves little room, and the tasks need it more than an empty queue.
        kept = () if cursor.findings else self._usual
        queues = [q for q in moment.queues(_LISTED_JOBS) if q.size or q.name in kept]
        room = max(self.size.height - 3, 1)
        if len(queues) >= room:
            queues = [queue for queue in queues if queue.size]
        self._heading = [self._call_stack(), *map(self._queue, queues[: room + 1])]
        self.heading = len(self._heading)
        live = moment.task_ids()
        # A task that died is often the reason why the others wait, so it stays in the list.
        failed = (task for task in self._failing if lives[task].steps[-1] <= cursor.step)
        ended = {
            *islice(failed, _LISTED_FAILURES),
            causes.task_at(cursor.trace, cursor.focus),
            cursor.task,
        }
        self._tasks = sorted({*live, *(task for task in ended if task is not None)})
        if len(self._tasks) > 1 and self._tasks[0] == ev.SCRIPT != cursor.task:
            self._tasks.append(self._tasks.pop(0))
        self.count = len(self._tasks)
        self._current = cursor.task
        if self._current is not None:
            self.selected = self._tasks.index(self._current)
        return "Tasks and queues" + (f" ({len(live):,})" if self.count > self.page_height else "")

    def line(self, position: int) -> Line:
        if position < 0:
            return self._heading[position]
        task = self._moment.task(self._tasks[position])
        mark = "»" if task.id == self.cursor.followed else " "
        if task.words == "running":
            mark = "▶"
        place = f"  line {task.spot.line}" if task.spot.line and self.size.width > 40 else ""
        name = fit_name(task.name, self._name_width)
        status = task.words, _ROLES.get(task.status, "muted")
        return [(mark, "running"), (f"{name} ", ""), status, (place, "muted")]

    def is_current(self, position: int) -> bool:
        return self._tasks[position] == self._current

    def move(self, lines: int) -> None:
        super().move(lines)
        self.cursor.inspected = self.chosen_task()

    def clicked(self, position: int, x: int, twice: bool) -> None:
        self.cursor.inspected = self._tasks[position]

    def chosen_task(self) -> int | None:
        return self._tasks[self.selected] if self._tasks else None

    def activate(self) -> Jump:
        """Go to where the task last ran."""
        trace, task = self.cursor.trace, self._chosen()
        return Jump(moves.by_line(trace, self.cursor.step + 1, -1, task))

    def seek(self, direction: Direction) -> Jump:
        return Jump(self.cursor.adjacent_row_of_task(self._chosen(), direction))

    def why(self) -> Jump:
        return causes.cause_of_status(self.cursor.trace, self._chosen(), self.cursor.step)

    def _chosen(self) -> int:
        if (task := self.chosen_task()) is None:
            raise NavigationError("There is no task here.")
        return task

    def _scan(self, trace: Trace) -> None:
        self._trace = trace
        first = islice(trace.index.enqueued.values(), _SAMPLED_JOBS)
        self._usual = {trace.index.job(step).queue for step in first}
        """Queues that keep their line while empty, so that the list below them stays put."""
        lives = trace.index.lives
        self._failing = [task for task, life in lives.items() if life.statuses[-1] == "raised"]
        names = islice(trace.task_names.values(), _SAMPLED_JOBS)
        self._longest = max(map(cell_len, [*names, *self._usual, CALL_STACK]), default=0)

    @property
    def _name_width(self) -> int:
        return min(self._longest, self.size.width * 2 // 5)

    def _call_stack(self) -> Line:
        """List the running calls. If they do not fit, the outermost ones give way."""
        names, label = call_names(self._moment), f" {CALL_STACK:<{self._name_width}} "
        while len(names) > 2 and cell_len(label + " › ".join(names)) >= self.size.width + self.left:
            names[:2] = ["…"] if names[0] == "…" else ["…", names[1]]
        return [(label, "muted"), (" › ".join(names), "running") if names else ("empty", "muted")]

    def _queue(self, queue: QueueView) -> Line:
        total = f"({queue.size:,}) " if queue.size > 3 else ""
        listed = ", ".join(queue.jobs + ["…"] * (queue.size > len(queue.jobs)))
        label = (f" {queue.name:<{self._name_width}} {total}", "muted")
        return [label, (listed, "ready") if queue.size else ("empty", "muted")]
