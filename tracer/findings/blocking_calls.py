"""`blocking-call`: `time.sleep` held up the whole event loop."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from tracer.findings.collection import Collection
from tracer.findings.wording import Words, shown
from tracer.loop.scheduler import SECOND
from tracer.trace.display import count, seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session

_SHORTEST = SECOND // 10


class Blocking:
    def __init__(self, session: Session, tasks: Tasks, collection: Collection) -> None:
        self._session = session
        self._tasks = tasks
        self._collection = collection

    def slept(self, duration: int) -> None:
        session, task = self._session, self._tasks.current
        if duration < _SHORTEST or not asyncio._get_running_loop() or session.journal.closed:
            return
        stack = session.places.running()
        place = stack[-1] if stack else (task and task.origin) or session.places.top
        others = len(self._tasks.live) - bool(task)
        now = session.scheduler.now

        def wording(words: Words) -> list[str]:
            held_up = f", and {count(others, 'other task')} could not run" if others else ""
            return [
                f"time.sleep blocks the event loop for {seconds(duration)}",
                f"{words.name(task)} called it at {seconds(now)}{held_up}",
                *map(shown, stack[-4:]),
                "await asyncio.sleep or asyncio.to_thread would let the loop turn",
            ]

        self._collection.add("blocking-call", place, session.journal.step, wording)
