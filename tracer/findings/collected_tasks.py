"""`abandoned-task`: the garbage collector took a task that was still waiting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracer.findings.wording import Words, shown
from tracer.recording.asyncio_adapter.records import record_of

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session


def report_collected(session: Session, tasks: Tasks, task: object) -> bool:
    """Say whether a finding takes the place of asyncio's "Task was destroyed but it is pending"."""
    record = record_of(task)
    if not (record and (origin := record.origin)) or tasks.script_is_over or session.error:
        return False

    def wording(words: Words) -> list[str]:
        return [
            f"{words.name(record)} was destroyed by the garbage collector while it waited",
            shown(origin),
            "nothing held the task, or the future that it waited for; keep a reference to it",
        ]

    session.collection.add("abandoned-task", origin, session.journal.step, wording)
    return True
