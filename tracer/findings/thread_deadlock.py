"""Deadlocks in which a thread is blocked: the loop's own, or one that the tasks wait for."""

from __future__ import annotations

import asyncio
import sys
import threading
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from tracer.findings.blocked_threads import BlockedThreads, is_users_wait
from tracer.findings.deadlock_report import Report
from tracer.findings.waiting import Waiting
from tracer.findings.wording import Words, shown
from tracer.loop.observer import Halt
from tracer.loop.patches.locks import Hold, WatchedLock
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks
    from tracer.runner.session import Session


class ThreadDeadlocks:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks

    def loop_blocks(self, obstacle: object) -> None:
        """The loop's thread waits for a condition or a lock."""
        session, hold = self._session, _hold_on(obstacle)
        is_own = hold is not None and hold.thread == threading.get_ident()
        if session.journal.closed:
            if is_own:
                raise Halt  # The clean-up of a halted task wants the lock too.
            return
        if not (asyncio._get_running_loop() and is_users_wait(session, sys._getframe())):
            return
        threads = BlockedThreads(session, freed=getattr(obstacle, "_lock", None))
        if not ((hold and is_own and hold.is_block) or threads.are_all()):
            return
        # A thread may have released the lock just before it blocked or ended.
        if type(obstacle) is not WatchedLock or (hold and hold is obstacle.hold):
            self._halt(self._blocked_loop(hold, threads), threads)

    def loop_idles(self, waiting: Waiting) -> None:
        """The loop has no timer or I/O left, so only a thread can wake it."""
        threads, loop = BlockedThreads(self._session), self._session.scheduler.outside.loop
        if (lines := threads.lines()) and threads.are_all() and loop and not loop.has_mail():
            report = Report(waiting, self._tasks, waiting.tasks)
            ending = "no timer or I/O is left, and no thread can go on"
            self._halt(report.finding(*lines, ending), threads)

    def _blocked_loop(self, hold: Hold | None, threads: BlockedThreads) -> Finding:
        session, task = self._session, self._tasks.current
        waiting, words = Waiting(session, self._tasks), Words(session)
        cause = "this call waits without an await, so no task can run"
        if hold and (taken := session.places.at(hold.file, hold.line, "")):
            whose = "this same thread" if hold.thread == threading.get_ident() else "another thread"
            cause += f"; it wants a threading.Lock that {whose} took at {taken}"
        elif not threads.lines():
            cause += ", and there is no other thread"
        stack = session.places.running()
        others = waiting.lines([each for each in waiting.tasks if each is not task], words)
        evidence = [*map(shown, stack[-4:]), cause, *threads.lines(), *others]
        message = f"{words.name(task)} blocks the event loop's own thread for ever"
        place = stack[-1] if stack else session.places.top
        return words.finding("deadlock", place, message, evidence, 0)

    def _halt(self, finding: Finding, threads: BlockedThreads) -> NoReturn:
        journal = self._session.journal
        try:
            journal.halt(replace(finding, step=journal.step))
        finally:
            threads.dismiss()


def _hold_on(obstacle: object) -> Hold | None:
    return obstacle.hold if type(obstacle) is WatchedLock else None
