"""The clock that a program reads: the scheduler's time, with an origin and a date."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from math import ceil
from types import FrameType

from tracer.loop.conditions import Conditions
from tracer.loop.outside import real_sleep
from tracer.loop.scheduler import SECOND, Scheduler
from tracer.loop.spins.readings import Readings

UPTIME = 100_000 * SECOND
"""Where `time.monotonic` starts. Programs take 0 for "long ago"."""
READING = 1_000
"""The nanoseconds between two readings, which is about the least that `time.time` can show."""
_DATE_GRAIN = SECOND // 512
"""A float holds any multiple of this exactly, so differences of `time.time()` repeat."""


def package_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0] if frame else ""


def nanoseconds(seconds: float) -> int:
    """Convert a delay, rounding up so that no wait is cut short, but ignoring a float's error."""
    return ceil(seconds * 1e9 - 0.01) or int(seconds > 0)


class Clock:
    """The scheduler's time as the program sees it.

    Each reading is `reading` later than the last, and that gain is kept. So, as on a real clock,
    an elapsed time is never zero, nor a rounding error short of the sleep that it measures.
    Timers do not see the gain.
    """

    def __init__(self, scheduler: Scheduler, origin: int = 0, reading: int = 0) -> None:
        self.scheduler = scheduler
        self.offset = origin
        """What a reading adds to the scheduler's time."""
        self.epoch = 0
        """The wall clock's start."""
        self._is_pinned = False
        self.on_reading: Callable[[], None] | None = None
        """Called when the program reads the virtual time on the scheduler's thread."""
        self._origin = origin
        self._reading = reading
        self._readings = Readings(scheduler)

    @property
    def gain(self) -> int:
        return self.offset - self._origin

    def set_date(self, conditions: Conditions, real: int) -> None:
        if conditions.epoch is not None:
            self.epoch, self._is_pinned = round(conditions.epoch * SECOND), True
        else:
            date = round(conditions.held_date * SECOND) if conditions.held_date else real
            # A run that goes on from an earlier one must not start before that one's last date.
            self.epoch = date if conditions.uptime_ns else date - date % _DATE_GRAIN

    def read(self, reader: FrameType | None) -> int:
        scheduler = self.scheduler
        # The standard library's readings are free: their number differs between Pythons.
        if not scheduler.outside.active and package_of(reader) not in sys.stdlib_module_names:
            scheduler.readings += 1
            self.offset += self._reading
            if threading.get_ident() == scheduler.outside.home:
                if self._readings.charge(reader):
                    self.offset -= self._reading  # The charge has moved the clock instead.
                if self.on_reading:
                    self.on_reading()
        return scheduler.present() + self.offset

    def read_wall(self, reader: FrameType | None, real: int) -> int:
        elapsed = self.read(reader) - self._origin
        is_real = self.scheduler.outside.is_live and not self._is_pinned
        return real if is_real else self.epoch + elapsed

    def sleep(self, seconds: float) -> None:
        """Carry out a `time.sleep` of the scheduler's thread."""
        scheduler, outside = self.scheduler, self.scheduler.outside
        duration = nanoseconds(seconds)
        outside.keep_pace()
        if scheduler.observer:
            scheduler.observer.blocked(duration)
        end = scheduler.present() + duration
        while scheduler.now < end:
            if outside.is_outstanding() or outside.is_live:
                real_sleep(min(max(end - scheduler.now, 0) / SECOND, 0.05))
            else:
                scheduler.advance(end)
        outside.keep_pace()
