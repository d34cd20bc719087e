"""Moves the clock under code that keeps reading it, so that a wait for a deadline ends."""

from __future__ import annotations

from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.loop.scheduler import Scheduler

FREE_READINGS = 1_000
_BETWEEN_LOOKS = 97
"""Readings. A prime, so that the looks fall on each line that reads in turn."""


class Readings:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._instant = 0
        self._readings = self._watched = 0
        """The readings at this instant, and those of them that have moved the clock."""
        self._is_watched = False

    def charge(self, reader: FrameType | None) -> None:
        """Count a reading of the virtual clock, on the scheduler's thread."""
        scheduler = self._scheduler
        if scheduler.now != self._instant:
            self._readings = self._watched = 0
        self._readings += 1
        if self._readings > FREE_READINGS:
            self._move_if_watched(reader)
        self._instant = scheduler.now

    def _move_if_watched(self, reader: FrameType | None) -> None:
        """By ever longer steps, so that a loop which waits for any time at all soon ends."""
        if (self._readings - FREE_READINGS) % _BETWEEN_LOOKS == 1:
            from tracer.loop.spins.watching import free_readings

            self._is_watched = self._readings > free_readings(reader)
        if self._is_watched:
            self._watched += 1
            self._scheduler.advance(self._scheduler.now + 2 * (FREE_READINGS + self._watched))
