"""What a program reads when it asks for the time."""

from __future__ import annotations

import sys
import threading
from math import ceil
from types import FrameType

from tracer.loop.outside import real_sleep
from tracer.loop.scheduler import SECOND, Scheduler
from tracer.loop.spins.readings import Readings

UPTIME = 100_000 * SECOND
"""Where `time.monotonic` starts. Programs take 0 for "long ago"."""
READING = 1_000
"""The nanoseconds between two readings, which is about the least that `time.time` can show."""
_WALL_GRAIN = 300 * SECOND


def package_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0] if frame else ""


def nanoseconds(seconds: float) -> int:
    """Rounded up, so that no wait is cut short, once a float's own error is set aside."""
    return ceil(seconds * 1e9 - 0.01) or int(seconds > 0)


class Clock:
    """The scheduler's time as the program sees it.

    Each reading is `reading` later than the last, and that gain is kept. So, as on a real clock,
    an elapsed time is never zero, nor a float's hair short of the sleep that it measures.
    Timers do not see the gain.
    """

    def __init__(self, scheduler: Scheduler, origin: int = 0, reading: int = 0) -> None:
        self.scheduler = scheduler
        self.offset = origin
        """What a reading adds to the scheduler's time."""
        self.epoch: int | None = None
        """The wall clock's start, which the first look at it settles."""
        self._origin = origin
        self._reading = reading
        self._readings = Readings(scheduler)

    def read(self, reader: FrameType | None) -> int:
        scheduler = self.scheduler
        # The standard library's readings are free: their number differs between Pythons.
        if not scheduler.outside.active and package_of(reader) not in sys.stdlib_module_names:
            scheduler.readings += 1
            self.offset += self._reading
            if threading.get_ident() == scheduler.outside.home:
                self._readings.charge(reader)
        return scheduler.present() + self.offset

    def read_wall(self, reader: FrameType | None, real: int) -> int:
        elapsed = self.read(reader) - self._origin
        if self.epoch is None:
            repeats = not self.scheduler.outside.reached
            self.epoch = real - real % _WALL_GRAIN if repeats else real - elapsed
        return self.epoch + elapsed

    def sleep(self, seconds: float) -> None:
        """`time.sleep`, on the scheduler's thread."""
        scheduler = self.scheduler
        duration = nanoseconds(seconds)
        if scheduler.observer:
            scheduler.observer.blocked(duration)
        end = scheduler.present() + duration
        while scheduler.outside.is_outstanding() and scheduler.now < end:
            real_sleep(min((end - scheduler.now) / SECOND, 0.05))
        scheduler.advance(end)
