"""Moves the clock under code that keeps reading it, so that a wait for a deadline ends."""

from __future__ import annotations

from collections import deque
from itertools import takewhile
from traceback import walk_stack
from types import FrameType
from typing import TYPE_CHECKING

from tracer.loop.spins.meter import Meter
from tracer.loop.spins.origin import RECORDER_PACKAGES
from tracer.loop.timeline import Timeline

if TYPE_CHECKING:
    from tracer.loop.spins.fingerprint import Fingerprint

FREE_READINGS = 10_000
READING_COST = 1_000
"""The nanoseconds that each reading after the free ones adds to the clock."""
_LEAST_MOVE = 100_000
"""Charges add up to this many nanoseconds first, as each move of the clock is a recorded step."""
_FIRST_GAP = 840
"""The readings between two fingerprints: a multiple of the number that a short pass takes."""
_WIDEST_GAP = _FIRST_GAP * 32
_OBJECTS = 1_000


class Readings:
    """Charges time for readings of the clock, and far more while the program's state repeats."""

    def __init__(self, scheduler: Timeline) -> None:
        self._scheduler = scheduler
        self._meter = Meter(scheduler, FREE_READINGS, READING_COST)
        self._earlier: deque[Fingerprint] = deque(maxlen=16)
        self._owed = 0
        self._stride = 0
        """What a reading adds to the clock while the state repeats."""
        self._next_look = self._gap = _FIRST_GAP

    def charge(self, reader: FrameType | None) -> bool:
        """Count a reading of the virtual clock, on the scheduler's thread. False: it was free."""
        meter = self._meter
        if meter.has_rested():
            self._start_afresh()
        self._owed += meter.price(1)
        if meter.count >= self._next_look:
            self._look(reader)
        if self._stride:
            # The deadline is not known, so the clock nears it by ever longer steps.
            self._stride += 4
            self._owed += self._stride
        if self._owed >= _LEAST_MOVE:
            self._scheduler.charge(self._owed)
            self._owed = 0
        return meter.count > FREE_READINGS or bool(self._stride)

    def _start_afresh(self) -> None:
        self._owed = self._stride = 0
        self._next_look = self._gap = _FIRST_GAP
        self._earlier.clear()

    def _look(self, reader: FrameType | None) -> None:
        from tracer.loop.spins.fingerprint import fingerprint

        scheduler = self._scheduler
        stack = takewhile(_is_programs, (frame for frame, _ in walk_stack(reader)))
        state = fingerprint([*stack, scheduler.batch, *scheduler.queues.values()], _OBJECTS)
        if state in self._earlier:
            self._stride, self._gap = self._stride or 4 * READING_COST, _FIRST_GAP
        else:
            self._stride = 0
            self._gap = min(self._gap * 2, _WIDEST_GAP) if self._earlier else _FIRST_GAP
            self._earlier.append(state)
        self._next_look = self._meter.count + self._gap


def _is_programs(frame: FrameType) -> bool:
    """The program's part of the stack ends at the scheduler, or at what started the script."""
    module = str(frame.f_globals.get("__name__"))
    return module != "tracer.loop.scheduler" and not module.startswith(RECORDER_PACKAGES)
