"""`abandoned-task`: a task was in mid-work when the program ended or the collector took it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tracer.findings.deadlock_report import DeadlockReport
from tracer.findings.detector import Covered, Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.wait_graph import stuck_tasks
from tracer.findings.waiting import FOR_TASKS, Waiting
from tracer.findings.wording import Words, shown
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks


class AbandonedTasks(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._judged: set[TaskRecord] = set()

    def tasks_left(self) -> Results:
        """Judge the unfinished tasks, which will not run again except to be cancelled."""
        tasks = self._tasks
        if not tasks.live or self._run.is_over:
            return
        waiting = Waiting(self._run, tasks)
        # After an exception, `sys.exit` or Ctrl-C, it is no news that work was left undone.
        if not (tasks.has_failed or waiting.main):
            excused = [task for task in waiting.tasks if task in self._judged or task.is_cancelling]
            excused += filter(_closes_a_generator, waiting.tasks)
            yield from self._judge(waiting, set(waiting.with_awaited(excused)))
        self._judged = set(waiting.tasks)

    def exception_reported(self, context: dict[str, Any]) -> Results:
        """Report a collected task, in place of asyncio's "Task was destroyed" log entry."""
        task, run = context.get("task"), self._run
        if "exception" in context or not (record := record_of(task)):
            return
        if context["task"].get_loop().get_exception_handler():
            return
        if record in self._judged:
            yield Covered.ELSEWHERE
        elif (origin := record.origin) and not (self._tasks.script_is_over or run.error):

            def wording(words: Words) -> list[str]:
                return [
                    f"{words.name(record)} was destroyed by the garbage collector while it waited",
                    shown(origin),
                    "nothing held the task, or the future that it waited for;"
                    " keep a reference to it",
                ]

            yield Deferred("abandoned-task", origin, run.step, wording)

    def _judge(self, waiting: Waiting, excused: set[TaskRecord]) -> Results:
        if stuck := [task for task in stuck_tasks(waiting) if task not in excused]:
            place, lines, step = DeadlockReport(waiting, self._tasks, stuck).parts()
            lines.append("the program ended without them")
            yield Deferred("deadlock", place, step, lambda _: lines)
        parents = [task for task in waiting.tasks if task.reason in FOR_TASKS]
        in_background = [task for task in parents if waiting.stack(task) and waiting.is_idle(task)]
        excused |= {*stuck, *waiting.with_awaited(in_background)}
        for task in waiting.tasks:
            if task not in excused and self._is_at_work(waiting, task):
                yield self._cut_off(waiting, task)

    def _is_at_work(self, waiting: Waiting, task: TaskRecord) -> bool:
        """Whether a task is cut off. A parent is not, if its children can be blamed instead."""
        if children := waiting.awaited_by(task):
            has_own = any(map(waiting.stack, children))
            is_waiting_for_work = all(map(waiting.is_waiting_for_work, children))
            return not (has_own or is_waiting_for_work or waiting.is_idle(task))
        return not waiting.is_idle(task)

    def _cut_off(self, waiting: Waiting, task: TaskRecord) -> Deferred:
        stack, now = waiting.stack(task), self._run.scheduler.now
        created = f"it was created at {task.origin}, and" if task.origin else "it was left:"

        def wording(words: Words) -> list[str]:
            return [
                f"{words.name(task)} was cut off in mid-work when the program ended",
                *map(shown, stack[-4:]),
                f"{created} nothing waited for it to finish or cancelled it",
                f"the program ended at {words.time(now)}",
            ]

        return Deferred("abandoned-task", stack[-1], self._run.step, wording)


def _closes_a_generator(task: TaskRecord) -> bool:
    """Whether asyncio made the task to close an async generator that a `break` left open."""
    return type(task.coroutine).__name__ == "async_generator_athrow"
