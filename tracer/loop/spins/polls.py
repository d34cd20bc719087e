"""Moves the clock under a loop that keeps turning, so that its timers fire."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from tracer.loop.jobs import Job
from tracer.loop.spins.meter import STEADY, Meter
from tracer.loop.timeline import Timeline

if TYPE_CHECKING:
    from tracer.loop.spins.fingerprint import Fingerprint

FIRST_GAP = 60
"""The turns between two fingerprints. Each gap is a multiple of a short poll's length."""
_NARROWEST_GAP = 12
_WIDEST_GAP = FIRST_GAP * 64
FREE_CALLBACKS = 50_000
CALLBACK_COST = 5_000
"""The nanoseconds that each callback after the free ones adds to the clock."""

_FEW_JOBS, _FEW_OBJECTS = 8, 300
_OBJECTS, _OBJECTS_PER_JOB = 1_000, 100


class PollDetector:
    """Jumps to the next timer if the state of the ready jobs repeats, or else charges them time.

    It reads the program's objects and not a recording, so the clock is the same with or without.
    A timer set since the last check may be the timeout of one pass, so the clock goes only half
    of the way to it.
    """

    def __init__(self, scheduler: Timeline) -> None:
        self.next_turn = FIRST_GAP
        """The turn from which the scheduler is to call `check`."""
        self.callbacks = 0
        """The callbacks run with a timer pending since the last check. The scheduler counts."""
        self._scheduler = scheduler
        self._meter = Meter(scheduler, FREE_CALLBACKS, CALLBACK_COST)
        self._next_look = self._gap = FIRST_GAP
        self._first_new_timer = self._first_uncharged_timer = 0
        self._readings = self._due = 0
        self._reads_all = False
        self._earlier: deque[Fingerprint] = deque(maxlen=16)

    def check(self) -> None:
        """Move the clock if need be, at the start of a turn with jobs ready and a timer pending."""
        scheduler, meter = self._scheduler, self._meter
        due, timer, _ = scheduler.timers[0]
        if has_rested := meter.has_rested():
            self._start_afresh()
        else:
            self._charge(due, is_new=timer >= self._first_uncharged_timer)
        self.callbacks, self._due, self._first_uncharged_timer = 0, due, next(scheduler.order)
        if scheduler.turns >= self._next_look:
            if not has_rested and self._is_polling():
                scheduler.advance(scheduler.now + self._room(due, timer >= self._first_new_timer))
                meter.has_rested()
                self._earlier.clear()
            self._readings, self._first_new_timer = scheduler.readings, self._first_uncharged_timer
            self._next_look = scheduler.turns + self._gap
        is_charged = meter.count > FREE_CALLBACKS
        self.next_turn = scheduler.turns + _NARROWEST_GAP if is_charged else self._next_look

    def _charge(self, due: int, *, is_new: bool) -> None:
        scheduler, meter = self._scheduler, self._meter
        # Work that keeps ending within its timeouts is no spin, so its price does not rise.
        if is_new and scheduler.now < self._due:
            meter.count = min(meter.count, STEADY // 2)
        scheduler.charge(min(meter.price(self.callbacks), self._room(due, is_new)))

    def _room(self, due: int, is_new: bool) -> int:
        return max(due - self._scheduler.now, 0) // (2 if is_new else 1)

    def _start_afresh(self) -> None:
        if self._earlier:
            self._look_less_often()
        self._reads_all = False
        self._earlier.clear()

    def _is_polling(self) -> bool:
        """Whether the state repeats. A few objects mostly show progress, and come first."""
        # A program that reads the clock may have a deadline of its own. Its readings move it.
        if self._scheduler.readings != self._readings:
            self._start_afresh()
            return False
        if self._earlier and self._has_only_new_timers():
            self._look_less_often()
            return False
        queues = self._scheduler.queues.values()
        ready = [job for queue in queues for job in queue if not job._cancelled]
        state = self._read(ready)
        if state not in self._earlier:
            if self._earlier:
                self._look_less_often()
        elif self._reads_all or (len(ready) <= _FEW_JOBS and not state.is_cut):
            self._gap = _NARROWEST_GAP
            return True
        else:
            self._reads_all = True
            self._earlier.clear()
            state = self._read(ready)
        self._earlier.append(state)
        return False

    def _has_only_new_timers(self) -> bool:
        timers = self._scheduler.timers
        return all(timer >= self._first_new_timer or job._cancelled for _, timer, job in timers)

    def _read(self, jobs: list[Job]) -> Fingerprint:
        from tracer.loop.spins.fingerprint import fingerprint

        if self._reads_all:
            return fingerprint(jobs, _OBJECTS + _OBJECTS_PER_JOB * len(jobs))
        return fingerprint(jobs[:_FEW_JOBS], _FEW_OBJECTS)

    def _look_less_often(self) -> None:
        self._gap = min(self._gap * 2, _WIDEST_GAP)
