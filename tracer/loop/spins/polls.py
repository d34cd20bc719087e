"""Moves the clock under a poll, which keeps the loop busy and yet only waits for time to pass."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.loop.scheduler import Job, Scheduler
    from tracer.loop.spins.fingerprint import Fingerprint

FIRST_GAP = 60
"""Turns between two looks. Like the next two, it is a multiple of a short poll's length."""
_GAP_WITHIN_A_POLL = 12
_WIDEST_GAP = FIRST_GAP * 64
PATIENCE = 50_000
"""Turns that take no time, whatever goes on in them."""
TURN_COST = 5_000
"""After that, the nanoseconds that a turn counts for, so that any spin lets its timers fire."""

_FEW_JOBS, _FEW_OBJECTS = 8, 300
_OBJECTS, _OBJECTS_PER_JOB, _WIDEST_CONTAINER = 1_000, 100, 32


class PollDetector:
    """A poll is going on when all that the ready jobs can see repeats, but for tallies.

    It reads the program's objects and not a recording, so the clock is the same with or without.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.next_look = FIRST_GAP
        """The turn from which the scheduler is to call `look`."""
        self._scheduler = scheduler
        self._gap = FIRST_GAP
        self._now = 0
        self._readings = 0
        self._busy_since = 0
        self._still_since = 0
        self._last_look = self._first_new_timer = 0
        self._earliest_timer = self._earliest_since = -1
        self._reads_all = False
        self._earlier: deque[Fingerprint] = deque(maxlen=16)

    def look(self) -> None:
        """Jump to the next timer if it is time to. For the start of a turn that has jobs ready."""
        scheduler = self._scheduler
        due, timer, _ = scheduler.timers[0]
        if timer != self._earliest_timer:
            self._earliest_timer, self._earliest_since = timer, self._last_look
        is_new = timer >= self._first_new_timer
        # A program that reads the clock may have a deadline of its own. Its readings move it.
        if (scheduler.now, scheduler.readings) != (self._now, self._readings):
            if self._earlier:
                self._look_less_often()
            self._busy_since, self._reads_all = scheduler.turns, False
            self._start_afresh()
        elif self._has_waited_out(due, self._still_since):
            self._jump(due, short=is_new or not self._has_waited_out(due, self._earliest_since))
        elif self._earlier and self._has_only_new_timers():
            self._look_less_often()
        elif self._is_polling():
            self._jump(due, short=is_new)
        self._last_look, self._first_new_timer = scheduler.turns, next(scheduler.order)
        self.next_look = scheduler.turns + self._gap

    def _jump(self, due: int, *, short: bool) -> None:
        """A timer that has not been kept waiting, as one pass's timeout, must not be fired."""
        self._scheduler.advance((self._now + due) // 2 if short else due)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._now, self._still_since = self._scheduler.now, self._scheduler.turns
        self._readings = self._scheduler.readings
        self._earlier.clear()

    def _has_waited_out(self, due: int, since: int) -> bool:
        turns = self._scheduler.turns
        return (
            turns - self._busy_since >= PATIENCE and self._now + (turns - since) * TURN_COST >= due
        )

    def _has_only_new_timers(self) -> bool:
        timers = self._scheduler.timers
        return all(timer >= self._first_new_timer or job._cancelled for _, timer, job in timers)

    def _is_polling(self) -> bool:
        """Work nearly always shows in a few jobs and objects, so a glance at those comes first."""
        queues = self._scheduler.queues.values()
        ready = [job for queue in queues for job in queue if not job._cancelled]
        state = self._read(ready)
        if not any(_differ_only_in_tallies(state, earlier) for earlier in self._earlier):
            if self._earlier:
                self._look_less_often()
        elif self._reads_all or (len(ready) <= _FEW_JOBS and not state.is_cut):
            self._gap = _GAP_WITHIN_A_POLL
            return True
        else:
            self._reads_all = True
            self._earlier.clear()
            state = self._read(ready)
        self._earlier.append(state)
        return False

    def _read(self, jobs: list[Job]) -> Fingerprint:
        from tracer.loop.spins.fingerprint import fingerprint

        if self._reads_all:
            return fingerprint(jobs, _OBJECTS + _OBJECTS_PER_JOB * len(jobs), _WIDEST_CONTAINER)
        return fingerprint(jobs[:_FEW_JOBS], _FEW_OBJECTS, _WIDEST_CONTAINER)

    def _look_less_often(self) -> None:
        self._gap = min(self._gap * 2, _WIDEST_GAP)


def _differ_only_in_tallies(state: Fingerprint, earlier: Fingerprint) -> bool:
    from tracer.loop.spins.source import tallies

    if state.shape != earlier.shape or len(state.numbers) != len(earlier.numbers):
        return False
    pairs = zip(state.numbers, earlier.numbers, strict=True)
    changed = {new[0] for new, old in pairs if new != old}
    known = tallies(state.sites) if changed else set()
    return not any(map(known.isdisjoint, changed))
