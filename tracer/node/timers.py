"""The virtual clock of a sealed run, which says when each of Node's timers fires."""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from typing import Any, Protocol

from tracer.loop.node_order import grouped_by_duration

_FREE_CALLBACKS, _CHEAP_CALLBACKS, _CALLBACKS_TO_DOUBLE = 50_000, 250_000, 25_000
_CALLBACK = 5_000
"""Nanoseconds, for each callback that runs while a timer waits, once the free ones are used up."""
_FEW_TIMERS = 256

Wake = tuple[int, list[int]]
"""The time, and the jobs of the timers to fire, in order."""


class TimerChooser(Protocol):
    """Lets a search lengthen a run's sleeps, and follow its timers."""

    def begin_sleep(self, task: int, line: int, written: int) -> int: ...

    def is_turn_late(self, job: int) -> bool: ...

    def timer_set(self, job: int, due: int) -> None: ...

    def job_dropped(self, job: int) -> None: ...

    def clock_jumped(self, now: int) -> None: ...


class Timers:
    def __init__(self) -> None:
        self.now = 0
        self.skipped = 0
        """The part of `now` that took no real time."""
        self.chooser: TimerChooser | None = None
        self.pending: dict[int, int] = {}
        """The length of each timer that is set, by its job."""
        self._due: list[tuple[int, int]] = []
        self._callbacks = 0

    def hear(self, notes: Iterable[list[Any]]) -> None:
        """Follow what the program has done to its timers and its clock."""
        for note in notes:
            match note:
                case ["set", job, due, length]:
                    self.pending[job] = length
                    heappush(self._due, (due, job))
                    if self.chooser:
                        self.chooser.timer_set(job, due)
                case ["drop", job]:
                    self.pending.pop(job, None)
                    if self.chooser:
                        self.chooser.job_dropped(job)
                case ["clock", now]:
                    self._move(now)
        if len(self._due) > 2 * len(self.pending) + _FEW_TIMERS:
            self._due = [timer for timer in self._due if timer[1] in self.pending]
            heapify(self._due)

    def is_overdue(self) -> bool:
        return bool(self.pending) and self._next_due() <= self.now

    def jump(self) -> Wake:
        """Move on to the next timer."""
        if self.pending:
            self._move(self._next_due())
        return self._fire()

    def race(self, zero_timer: int) -> Wake:
        """Start a turn that has immediates. A search may say that it is late, so timers win."""
        is_late = self.chooser and not self.is_overdue() and self.chooser.is_turn_late(zero_timer)
        return self.jump() if is_late else (self.now, [])

    def charge(self, callbacks: int) -> Wake:
        """Move on for callbacks that have run while the loop was never idle."""
        self._callbacks += callbacks * bool(self.pending)
        if self.pending and self._callbacks > _FREE_CALLBACKS:
            doublings = max(self._callbacks - _CHEAP_CALLBACKS, 0) // _CALLBACKS_TO_DOUBLE
            self._move(self.now + (callbacks * _CALLBACK << min(doublings, 10)))
        return self._fire()

    def pace(self, elapsed: int) -> Wake:
        """Move on by real time."""
        self._move(self.now + elapsed)
        self.skipped -= elapsed
        return self._fire()

    def rest(self) -> None:
        self._callbacks = 0

    def _next_due(self) -> int:
        while self._due[0][1] not in self.pending:
            heappop(self._due)
        return self._due[0][0]

    def _move(self, now: int) -> None:
        if now > self.now:
            self.skipped += now - self.now
            self.now = now
            if self.chooser:
                self.chooser.clock_jumped(now)

    def _fire(self) -> Wake:
        lengths = {}
        while self.is_overdue():
            job = heappop(self._due)[1]
            lengths[job] = self.pending.pop(job)
        return self.now, grouped_by_duration(lengths, lengths.get)
