"""The threads, sockets, processes and signals that a program waits for, in real time."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic_ns as real_ns
from time import sleep as real_sleep
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary, WeakSet, ref

if TYPE_CHECKING:
    from concurrent.futures import Future

    from tracer.loop.clock import Clock
    from tracer.loop.event_loop import EventLoop
    from tracer.loop.observer import Reach
    from tracer.loop.scheduler import Scheduler
    from tracer.loop.seal import Seal

__all__ = ["Outside", "as_host", "here", "home_clock", "is_pool_code", "real_ns", "real_sleep"]

T = TypeVar("T")

_GLANCE = 5_000_000
"""The longest wait, in nanoseconds: a thread or a process can end without waking the loop."""

_owners: WeakKeyDictionary[threading.Thread, Outside] = WeakKeyDictionary()


class _Here(threading.local):
    """Which program the current thread works for, if any."""

    outside: Outside | None = None  # For a foreign thread, `current_thread` comes back here.

    def __init__(self) -> None:
        self.outside = _owners.get(threading.current_thread())


here = _Here()


def home_clock() -> Clock | None:
    """The clock of the installed program whose scheduler this thread runs."""
    outside = here.outside
    return outside.clock if outside and outside.home == threading.get_ident() else None


def as_host(function: Callable[..., T], *args: object, **options: object) -> T:
    """Make a call that is not the program's: it sees the real clock, and is no contact."""
    owner, here.outside = here.outside, None
    try:
        return function(*args, **options)
    finally:
        here.outside = owner


class Outside:
    """The scheduler's clock runs at real speed while anything here is outstanding, and for good
    once the run is live."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.active = False
        """Whether the clock may run at real speed. The scheduler calls `attend` only then."""
        self.is_live = False
        self.paced = 0
        """How much real time the program has spent waiting. The clock skipped the rest."""
        self.seal: Seal | None = None
        """It hears of contacts, while the program is installed."""
        self.reached: Reach | None = None
        self.home = threading.get_ident()
        """The thread that runs the scheduler."""
        self.loop: EventLoop | None = None
        """The loop whose jobs are in the scheduler, and whose sockets are polled."""
        self.clock: Clock | None = None
        """What the `time` module tells this program, while it is installed."""
        self.submitted: WeakSet[Future[object]] = WeakSet()
        """The work given to thread pools."""
        self.is_given_up = False
        """Whether the program's threads are to end at their next wait, as they are deadlocked."""
        self._errands: deque[Callable[[], bool]] = deque()
        self._workers: set[threading.Thread] = set()
        self._lead: int | None = None
        """The virtual time less the real one, while they run together."""
        self._standstill: int | None = None
        """The virtual time, while real time catches up with it."""
        self._has_untold_time = False

    @property
    def skipped(self) -> int:
        """The nanoseconds by which the clock has jumped, and which have not been waited out."""
        return self.scheduler.now - self.paced

    def allows_jump(self) -> bool:
        if self.seal:
            self.seal.before_jump()
        return not self.is_live

    def go_live(self) -> None:
        self.is_live = True
        self._run_with_real_time()

    def stand_still(self, duration: int) -> None:
        """Let real time pass while the clock does not, so that no timeout counts this wait."""
        self._standstill, began = self.paced_time(), real_ns()
        try:
            real_sleep(duration / 1e9)
        finally:
            waited = real_ns() - began
            self.paced += min(waited, duration)
            if self._lead is not None:
                self._lead -= waited
            self._standstill = None

    def pass_time(self, duration: int) -> None:
        """Count real time that has passed while the clock was not running with it."""
        self._move_to(self.scheduler.now + duration)
        self._tell_time()

    def keep_pace(self) -> None:
        self._move_to(self.paced_time())
        self._tell_time()

    def _move_to(self, now: int) -> None:
        """In silence, or a long wait would fill the trace with readings of the clock."""
        if (passed := now - self.scheduler.now) > 0:
            self.paced += passed
            self.scheduler.now, self._has_untold_time = now, True

    def _tell_time(self) -> None:
        if self._has_untold_time and self.scheduler.observer:
            self._has_untold_time = False
            self.scheduler.observer.clock_moved(self.scheduler.now)

    def _run_with_real_time(self) -> None:
        self.active = True
        if self._lead is None:
            self._lead = self.scheduler.now - real_ns()

    def reach(self, what: Reach) -> None:
        self._run_with_real_time()
        if not self.reached and threading.get_ident() == self.home:
            self.reached = what
            if self.scheduler.observer:
                self.scheduler.observer.reached_outside(what)

    def expect(self, what: Reach, is_over: Callable[[], bool]) -> None:
        """Count something as outstanding until `is_over` says otherwise."""
        self._errands.append(is_over)
        self.reach(what)

    def expect_end(self, work: T, has_ended: Callable[[T], bool]) -> None:
        """For a thread or its future, which lives while it runs and is not to be kept longer."""
        weak = ref(work)
        self.expect("a thread", lambda: (live := weak()) is None or has_ended(live))

    def adopt(self, thread: threading.Thread) -> None:
        """Count a thread as the program's. One of a pool counts only while it has work."""
        _owners[thread] = self
        if is_pool_code(getattr(getattr(thread, "_target", None), "__code__", None)):
            self._workers.add(thread)
        else:
            self.expect_end(thread, _has_ended)

    def borrow_worker(self) -> None:
        """Count the pool's thread that calls this, until it has reported its work as done."""
        self._workers.add(threading.current_thread())

    def paced_time(self) -> int:
        now, lead = self.scheduler.now, self._lead
        if (standstill := self._standstill) is not None:
            return max(now, standstill)
        return now if lead is None else max(now, real_ns() + lead)

    def is_outstanding(self) -> bool:
        """Bring the clock up to date, and say whether the program still waits for something."""
        if not self.active:
            return False
        self._move_to(self.paced_time())
        self.active = self.is_live  # First, so that another thread's `reach` is never overwritten.
        if self._has_errands() or self._has_busy_workers() or (self.loop and self.loop.listens()):
            self.reach(self.reached or "a thread")
            return True
        if not self.is_live:
            self._lead = None
            self._tell_time()
        if self.loop and self.loop.has_mail():
            self.active = True
        return False

    def may_yet_act(self) -> bool:
        """Whether real time can bring anything: an answer, or in a live run a timer."""
        timers = self.scheduler.timers
        return self.is_outstanding() or (self.is_live and any(not t[2]._cancelled for t in timers))

    def attend(self, idle: bool) -> bool:
        """Take in what has happened, waiting if `idle`, and say whether more may come."""
        # In this order, so that what a thread posts just before it ends is not missed.
        scheduler, timers = self.scheduler, self.scheduler.timers
        outstanding = self.may_yet_act()
        patience = 0
        if outstanding and idle:
            patience = min(_GLANCE, max(timers[0][0] - scheduler.now, 0)) if timers else _GLANCE
        if self.loop and self.loop.is_running():
            if patience and scheduler.observer:
                scheduler.observer.idle()
            self.loop.poll(patience / 1e9)
        elif timers:
            real_sleep(patience / 1e9)
        else:
            outstanding = False  # Only an asyncio loop can be woken from outside.
        self._move_to(self.paced_time())
        has_work = scheduler.queues["ready"] or (timers and timers[0][0] <= scheduler.now)
        if has_work or not (idle and outstanding):
            self._tell_time()
        return outstanding

    def _has_errands(self) -> bool:
        errands = self._errands
        while errands and errands[0]():
            errands.popleft()
        errands.rotate(-1)  # So that one long errand does not keep all the later ones.
        return bool(errands)

    def _has_busy_workers(self) -> bool:
        if not self._workers:
            return False
        frames = sys._current_frames()
        del frames[threading.get_ident()]  # This frame would keep itself alive.
        tops = (frames.get(worker.ident or 0) for worker in [*self._workers] if worker.is_alive())
        return any(top and not is_pool_code(top.f_code) for top in tops)


def _has_ended(thread: threading.Thread) -> bool:
    return bool(thread.ident) and thread not in threading.enumerate()


def was_started_by_a_run(thread: threading.Thread) -> bool:
    return thread in _owners


def is_pool_code(code: object) -> bool:
    """Whether this is the loop in which a pool's thread waits for work."""
    pools = sys.modules.get("concurrent.futures.thread")
    return pools is not None and code is pools._worker.__code__
