"""Runs the clock at real speed while a program waits for a thread, socket, process or signal."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic_ns as real_ns
from time import sleep as real_sleep
from typing import TYPE_CHECKING, Protocol, TypeVar
from weakref import WeakSet, ref

from tracer.loop.observer import Reach
from tracer.loop.timeline import Timeline

if TYPE_CHECKING:
    from concurrent.futures import Future

__all__ = ["Outside", "is_pool_code", "real_ns", "real_sleep"]

T = TypeVar("T")

_LONGEST_WAIT_NS = 5_000_000
"""A wait is cut into pieces, since a thread or a process can end without waking the loop."""
_SLOW_TICK_NS = 50_000_000


class PolledLoop(Protocol):
    """An event loop that other threads, files and signals can wake."""

    def is_running(self) -> bool: ...

    def listens(self) -> bool: ...

    def has_mail(self) -> bool: ...

    def poll(self, timeout: float) -> None: ...


class Outside:
    """The work outside the scheduler that a program may be waiting for.

    The clock runs at real speed while any of it is outstanding, and for good once the run is live.
    """

    def __init__(self, scheduler: Timeline) -> None:
        self.scheduler = scheduler
        self.active = False
        """Whether the clock may run at real speed. The scheduler calls `poll` only then."""
        self.has_served = False
        """Whether the program has started a server."""
        self.is_live = False
        self.paced = 0
        """How much real time the program has spent waiting. The clock skipped the rest."""
        self.before_jump: Callable[[], None] | None = None
        """The seal's last chance to make the run live."""
        self.reached: Reach | None = None
        self.home = threading.get_ident()
        """The thread that runs the scheduler."""
        self.loop: PolledLoop | None = None
        """The loop whose jobs are in the scheduler, and whose sockets are polled."""
        self.submitted: WeakSet[Future[object]] = WeakSet()
        """The work given to thread pools."""
        self.is_given_up = False
        """Whether the program's threads are to end at their next wait, as they are deadlocked."""
        self._pending: deque[Callable[[], bool]] = deque()
        """For each piece of outstanding work, a function that says whether it is over."""
        self._workers: set[threading.Thread] = set()
        self._lead: int | None = None
        """The virtual time less the real one, while they run together."""
        self._frozen_at: int | None = None
        """The virtual time, while real time catches up with it."""
        self._has_unreported_move = False

    @property
    def skipped(self) -> int:
        """The nanoseconds by which the clock has jumped, and which have not been waited out."""
        return self.scheduler.now - self.paced

    def allows_jump(self) -> bool:
        if self.before_jump:
            self.before_jump()
        return not self.is_live

    def go_live(self) -> None:
        self.is_live = True
        self._run_with_real_time()

    def stand_still(self, duration: int) -> None:
        """Let real time pass while the clock does not, so that no timeout counts this wait."""
        self._frozen_at, began = self.paced_time(), real_ns()
        try:
            real_sleep(duration / 1e9)
        finally:
            waited = real_ns() - began
            self.paced += min(waited, duration)
            if self._lead is not None:
                self._lead -= waited
            self._frozen_at = None

    def pass_time(self, duration: int) -> None:
        """Count real time that has passed while the clock was not running with it."""
        self._move_to(self.scheduler.now + duration)
        self._report_move()

    def keep_pace(self) -> None:
        self._move_to(self.paced_time())
        self._report_move()

    def end_tick(self) -> None:
        """Report the real time that a slow tick took, or it would show in the next one."""
        if self.paced_time() - self.scheduler.now >= _SLOW_TICK_NS:
            self.keep_pace()

    def _move_to(self, now: int) -> None:
        """Move the clock without telling the observer, or a long wait would fill the trace."""
        if (passed := now - self.scheduler.now) > 0:
            self.paced += passed
            self.scheduler.now, self._has_unreported_move = now, True

    def _report_move(self) -> None:
        if self._has_unreported_move and self.scheduler.observer:
            self._has_unreported_move = False
            self.scheduler.observer.clock_moved(self.scheduler.now)

    def _run_with_real_time(self) -> None:
        self.active = True
        if self._lead is None:
            self._lead = self.scheduler.now - real_ns()
            if self.scheduler.observer:
                self.scheduler.observer.real_time_began()

    def reach(self, what: Reach) -> None:
        self._run_with_real_time()
        if not self.reached and threading.get_ident() == self.home:
            self.reached = what
            if self.scheduler.observer:
                self.scheduler.observer.reached_outside(what)

    def expect(self, what: Reach, is_over: Callable[[], bool]) -> None:
        """Count something as outstanding until `is_over` says otherwise."""
        self._pending.append(is_over)
        self.reach(what)

    def expect_end(self, work: T, has_ended: Callable[[T], bool]) -> None:
        """Count a thread or its future as outstanding, without keeping it alive."""
        weak = ref(work)
        self.expect("a thread", lambda: (live := weak()) is None or has_ended(live))

    def expect_thread(self, thread: threading.Thread) -> None:
        """Count a thread as outstanding until it ends, or a pool's thread while it has work."""
        if is_pool_code(getattr(getattr(thread, "_target", None), "__code__", None)):
            self._workers.add(thread)
        else:
            self.expect_end(thread, _has_ended)

    def borrow_worker(self) -> None:
        """Count the pool's thread that calls this, until it has reported its work as done."""
        self._workers.add(threading.current_thread())

    def paced_time(self) -> int:
        now, lead = self.scheduler.now, self._lead
        if (frozen_at := self._frozen_at) is not None:
            return max(now, frozen_at)
        return now if lead is None else max(now, real_ns() + lead)

    def is_outstanding(self) -> bool:
        """Bring the clock up to date, and say whether the program still waits for something."""
        if not self.active:
            return False
        self._move_to(self.paced_time())
        self.active = self.is_live  # First, so that another thread's `reach` is never overwritten.
        if self._has_pending() or self._has_busy_workers() or (self.loop and self.loop.listens()):
            self.reach(self.reached or "a thread")
            return True
        if not self.is_live:
            self._lead = None
            self._report_move()
        if self.loop and self.loop.has_mail():
            self.active = True
        return False

    def may_yet_act(self) -> bool:
        """Whether real time can bring anything: an answer, or in a live run a timer."""
        timers = self.scheduler.timers
        return self.is_outstanding() or (self.is_live and any(not t[2]._cancelled for t in timers))

    def poll(self, idle: bool) -> bool:
        """Poll for outside events, waiting if `idle`, and say whether more may come."""
        # In this order, so that what a thread posts just before it ends is not missed.
        scheduler, timers = self.scheduler, self.scheduler.timers
        outstanding = self.may_yet_act()
        timeout = 0
        if outstanding and idle:
            until_timer = max(timers[0][0] - scheduler.now, 0) if timers else _LONGEST_WAIT_NS
            timeout = min(until_timer, _LONGEST_WAIT_NS)
        if self.loop and self.loop.is_running():
            if timeout and scheduler.observer:
                scheduler.observer.idle()
            self.loop.poll(timeout / 1e9)
        elif timers:
            real_sleep(timeout / 1e9)
        else:
            outstanding = False  # Only an asyncio loop can be woken from outside.
        self._move_to(self.paced_time())
        has_work = scheduler.queues["ready"] or (timers and timers[0][0] <= scheduler.now)
        if has_work or not (idle and outstanding):
            self._report_move()
        return outstanding

    def _has_pending(self) -> bool:
        pending = self._pending
        while pending and pending[0]():
            pending.popleft()
        pending.rotate(-1)  # So that one long task does not keep all the later ones alive.
        return bool(pending)

    def _has_busy_workers(self) -> bool:
        if not self._workers:
            return False
        frames = sys._current_frames()
        del frames[threading.get_ident()]  # This frame would keep itself alive.
        tops = (frames.get(worker.ident or 0) for worker in [*self._workers] if worker.is_alive())
        return any(top and not is_pool_code(top.f_code) for top in tops)


def _has_ended(thread: threading.Thread) -> bool:
    return bool(thread.ident) and thread not in threading.enumerate()


def is_pool_code(code: object) -> bool:
    """Whether this is the loop in which a pool's thread waits for work."""
    pools = sys.modules.get("concurrent.futures.thread")
    return pools is not None and code is pools._worker.__code__
