"""`limit`: the main task depends on a very long wait, beside nothing but endless loops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracer.recording.findings.limit import limit_finding
from tracer.recording.findings.waiting import FOR_TASKS, Waiting

if TYPE_CHECKING:
    from tracer.recording.asyncio_face.tasks import Tasks
    from tracer.recording.session import Session

_LOOKS_PER_LIMIT = 4
_FOR_PROGRESS = ("join", "timer", "thread", "io")
"""However long these waits are, the work that ends them may be under way."""


class LongWaits:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks
        self._next_look = 0
        self._backlog: int | None = None

    def look(self) -> None:
        session, main = self._session, self._tasks.main
        step, most = session.journal.step, session.limits.wait
        if step < self._next_look or not main or step - main.step < most:
            return
        self._next_look = step + max(most, step) // _LOOKS_PER_LIMIT
        waiting = Waiting(session, self._tasks)
        if session.scheduler.outside.active or not _only_routines_run(waiting, step - most):
            self._backlog = None
            return
        inboxes = {task.inbox for task in waiting.tasks}
        before, self._backlog = self._backlog, sum(inbox.size for inbox in inboxes if inbox)
        if before is not None and self._backlog >= before:
            message = f"stopped after {most:,} steps in which only endless loops ran (--max-wait)"
            session.journal.halt(limit_finding(session, message))


def _only_routines_run(waiting: Waiting, since: int) -> bool:
    if not waiting.main or any(timer.step < since for timer in waiting.timers):
        return False
    needed = waiting.with_awaited([waiting.main])
    if any(task.reason in _FOR_PROGRESS and task.step < since for task in waiting.tasks):
        return False
    if not any(task.step < since and task.reason not in FOR_TASKS for task in needed):
        return False
    active = [task for task in waiting.tasks if task.step >= since or not task.started]
    routines = waiting.with_awaited([task for task in active if waiting.in_routine(task)])
    return all(task in routines for task in active)
