"""The scheduler's observer in a run. It hands each hook to the recorder or to the detectors."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracer.findings.limit import stop_findings
from tracer.findings.run import RunView
from tracer.loop.jobs import Job
from tracer.loop.observer import Reach
from tracer.recording.jobs import JobRecorder
from tracer.recording.limits import INTERRUPTED
from tracer.recording.recorder import Recorder
from tracer.runner.detection import Detection

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks


class RunObserver(JobRecorder):
    def __init__(
        self, recorder: Recorder, run: RunView, detection: Detection, reached: Callable[[str], None]
    ) -> None:
        super().__init__(recorder)
        self._run, self._ask, self._reached = run, detection.ask, reached
        self._explained = detection.explained

    @property
    def _tasks(self) -> Tasks:
        tasks = self._run.tasks
        assert tasks, "only asyncio calls these hooks"
        return tasks

    def reached_outside(self, what: Reach) -> None:
        self._reached(what)

    def blocked(self, duration: int) -> None:
        self._ask("blocked", duration)

    def thread_blocks(self, obstacle: object) -> None:
        self._ask("thread_blocks", obstacle)

    def real_time_began(self) -> None:
        self._ask("real_time_began")

    def wrong_thread(self, callback: object, args: tuple[object, ...]) -> None:
        self._ask("wrong_thread", callback, args)

    def idle(self) -> None:
        self._ask("idle")

    def stalled(self, loop: object) -> None:
        self._ask("stalled")

    def run_eagerly(self, task: Any, start: Job) -> None:
        self._tasks.run_eagerly(task, start)
        del task  # A traceback may hold this frame, which must not keep the task alive.

    def cancel_requested(self, task: Any) -> None:
        # On Ctrl-C, `asyncio.run` cancels the main task, after which nobody is left waiting.
        if by_ctrl_c := sys._getframe(2).f_code.co_name == "_on_sigint":
            hangs = stop_findings(self._run, INTERRUPTED)
            self._tasks.at_interrupt = [*map(self._explained, hangs)]
        self._tasks.cancel_requested(task, by_ctrl_c=by_ctrl_c)

    def keeps_failure(self, task: Any) -> bool:
        """Cancelling a task that has died makes asyncio forget that nobody saw its exception."""
        is_users = sys._getframe(2).f_code.co_filename in self._run.files
        return is_users and task.get_loop().get_exception_handler() is None

    def exception_reported(self, context: dict[str, Any]) -> bool:
        self._hooks.on_exception(context.get("exception"))
        run = self._run
        return run.is_over or (self._ask("exception_reported", context) and run.replaces_logs)

    def loop_started(self, loop: object) -> None:
        self._tasks.loop_started()
        self._ask("loop_started", loop)

    def loop_stopped(self, loop: object) -> None:
        self._tasks.loop_stopped()

    def shutdown_began(self, loop: object) -> None:
        self._ask("tasks_left")
        self._tasks.is_shutting_down = True
