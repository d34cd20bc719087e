"""`abandoned-task`: the program ended while a task that it never cancelled was in mid-work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracer.findings.collection import Collection
from tracer.findings.deadlock_report import Report
from tracer.findings.stuck import stuck_tasks
from tracer.findings.waiting import FOR_TASKS, Waiting
from tracer.findings.wording import Words, shown
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of
from tracer.trace.display import seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session


class Leftovers:
    def __init__(self, session: Session, tasks: Tasks, collection: Collection) -> None:
        self._session = session
        self._tasks = tasks
        self._collection = collection
        self._judged: set[TaskRecord] = set()

    def judge(self) -> None:
        """The tasks that are left will never run again, other than to be cancelled."""
        tasks = self._tasks
        if not tasks.live or self._session.journal.closed:
            return
        waiting = Waiting(self._session, tasks)
        # After an exception, `sys.exit` or Ctrl-C, it is no news that work was left undone.
        if not (tasks.has_failed or waiting.main):
            excused = [task for task in waiting.tasks if task in self._judged or task.is_cancelling]
            excused += filter(_closes_a_generator, waiting.tasks)
            self._judge(waiting, set(waiting.with_awaited(excused)))
        self._judged = set(waiting.tasks)

    def destroyed(self, task: object) -> bool:
        """Whether a task that the collector has found unfinished needs no word from asyncio."""
        return record_of(task) in self._judged

    def _judge(self, waiting: Waiting, excused: set[TaskRecord]) -> None:
        if stuck := [task for task in stuck_tasks(waiting) if task not in excused]:
            place, lines, step = Report(waiting, self._tasks, stuck).told()
            lines.append("the program ended without them")
            self._collection.add("deadlock", place, step, lambda _: lines)
        parents = [task for task in waiting.tasks if task.reason in FOR_TASKS]
        routines = [task for task in parents if waiting.stack(task) and waiting.is_idle(task)]
        excused |= {*stuck, *waiting.with_awaited(routines)}
        for task in waiting.tasks:
            if task not in excused and self._is_at_work(waiting, task):
                self._report(waiting, task)

    def _is_at_work(self, waiting: Waiting, task: TaskRecord) -> bool:
        """Of a task that waits for others, only those are judged, if they are the user's own."""
        if children := waiting.awaited_by(task):
            has_own = any(map(waiting.stack, children))
            is_waiting_for_work = all(map(waiting.is_waiting_for_work, children))
            return not (has_own or is_waiting_for_work or waiting.is_idle(task))
        return not waiting.is_idle(task)

    def _report(self, waiting: Waiting, task: TaskRecord) -> None:
        stack, now = waiting.stack(task), self._session.scheduler.now
        created = f"it was created at {task.origin}, and" if task.origin else "it was left:"

        def wording(words: Words) -> list[str]:
            return [
                f"{words.name(task)} was cut off in mid-work when the program ended",
                *map(shown, stack[-4:]),
                f"{created} nothing waited for it to finish or cancelled it",
                f"the program ended at {seconds(now)}",
            ]

        self._collection.add("abandoned-task", stack[-1], self._session.journal.step, wording)


def _closes_a_generator(task: TaskRecord) -> bool:
    """asyncio makes such a task when a loop leaves an async generator by `break`."""
    return type(getattr(task.task(), "_coro", None)).__name__ == "async_generator_athrow"
