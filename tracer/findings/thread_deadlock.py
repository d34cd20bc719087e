"""Deadlocks in which a thread is blocked: the loop's own, or one that the tasks wait for."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracer.findings.blocked_threads import BlockedThreads, is_users_wait
from tracer.findings.deadlock_report import DeadlockReport
from tracer.findings.detector import Detector, Results
from tracer.findings.queue_workers import awaits_simple_queue
from tracer.findings.run import RunView
from tracer.findings.waiting import IDLE_CHECK_INTERVAL, Waiting
from tracer.findings.wording import Words, shown
from tracer.loop.asyncio_internals import running_loop
from tracer.loop.observer import Halt
from tracer.loop.patches.locks import Hold, WatchedLock
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks


class ThreadDeadlocks(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._next_check = 0
        self._stuck: BlockedThreads | None = None

    def thread_blocks(self, obstacle: object) -> Results:
        run, hold = self._run, _hold_on(obstacle)
        if not (type(obstacle) is WatchedLock or isinstance(obstacle, threading.Condition)):
            return
        is_own = hold is not None and hold.thread == threading.get_ident()
        if run.is_over:
            if is_own:
                raise Halt  # The clean-up of a halted task wants the lock too.
            return
        if not (running_loop() and is_users_wait(run, sys._getframe())):
            return
        threads = BlockedThreads(run, freed=getattr(obstacle, "_lock", None))
        if not ((hold and is_own and hold.is_block) or threads.are_all()):
            return
        # A thread may have released the lock just before it blocked or ended.
        if type(obstacle) is not WatchedLock or (hold and hold is obstacle.hold):
            yield self._fatal(self._blocked_loop(hold, threads), threads)

    def idle(self) -> Results:
        """Look for a loop that only a thread could wake, when every thread is blocked."""
        scheduler = self._run.scheduler
        if scheduler.now < self._next_check or self._run.is_over:
            return
        self._next_check = scheduler.now + IDLE_CHECK_INTERVAL
        if not (loop := scheduler.outside.loop) or scheduler.timers or loop.listens():
            return
        threads, waiting = BlockedThreads(self._run), Waiting(self._run, self._tasks)
        lines, a_while_ago = threads.lines(), scheduler.now - IDLE_CHECK_INTERVAL
        is_suspect = lines or (
            any(map(awaits_simple_queue, sys._current_frames().values()))
            and max((task.now for task in waiting.tasks), default=scheduler.now) < a_while_ago
        )
        if is_suspect and threads.are_all() and not loop.has_mail():
            report = DeadlockReport(waiting, self._tasks, waiting.tasks)
            ending = "no timer or I/O is left, and no thread can go on"
            yield self._fatal(report.finding(*lines, ending), threads)

    def _blocked_loop(self, hold: Hold | None, threads: BlockedThreads) -> Finding:
        run, task = self._run, self._tasks.current
        waiting, words = Waiting(run, self._tasks), Words(run)
        cause = "this call waits without an await, so no task can run"
        if hold and (taken := run.places.at(hold.file, hold.line, "")):
            whose = "this same thread" if hold.thread == threading.get_ident() else "another thread"
            cause += f"; it wants a threading.Lock that {whose} took at {taken}"
        elif not threads.lines():
            cause += ", and there is no other thread"
        stack = run.places.running()
        others = waiting.lines([each for each in waiting.tasks if each is not task], words)
        evidence = [*map(shown, stack[-4:]), cause, *threads.lines(), *others]
        message = f"{words.name(task)} blocks the event loop's own thread for ever"
        place = stack[-1] if stack else run.places.top
        return words.finding("deadlock", place, message, evidence, 0)

    def _fatal(self, finding: Finding, threads: BlockedThreads) -> Finding:
        self._stuck = threads
        return replace(finding, step=self._run.step)

    def halted(self) -> None:
        if self._stuck:
            self._stuck.dismiss()


def _hold_on(obstacle: object) -> Hold | None:
    return obstacle.hold if type(obstacle) is WatchedLock else None
