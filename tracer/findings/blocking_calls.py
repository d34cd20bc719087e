"""`blocking-call`: `time.sleep` held up the whole event loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.wording import Words, shown
from tracer.loop.asyncio_internals import running_loop
from tracer.loop.scheduler import SECOND
from tracer.trace.display import count, seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_SHORTEST = SECOND // 10


class BlockingCalls(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks

    def blocked(self, duration: int) -> Results:
        run, task = self._run, self._tasks.current
        if duration < _SHORTEST or not running_loop() or run.is_over:
            return
        stack = run.places.running()
        place = stack[-1] if stack else (task and task.origin) or run.places.top
        others = len(self._tasks.live) - bool(task)
        now = run.scheduler.now

        def wording(words: Words) -> list[str]:
            held_up = f", and {count(others, 'other task')} could not run" if others else ""
            return [
                f"time.sleep blocks the event loop for {seconds(duration)}",
                f"{words.name(task)} called it at {seconds(now)}{held_up}",
                *map(shown, stack[-4:]),
                "await asyncio.sleep or asyncio.to_thread would let the loop turn",
            ]

        yield Deferred("blocking-call", place, run.step, wording)
