"""How long a sealed run may go on before it is asked whether it will end, in either language."""

from collections.abc import Iterable

from tracer.loop.scheduler import SECOND

PATIENCE = 5_000_000
"""Steps before the first look at whether the run is getting anywhere."""
NAMED_AFTER, STOPPED_AFTER = 5, 60
"""Seconds for which the program may keep the loop from going on."""
WARNING = f"It is stopped after {STOPPED_AFTER} s, unless --max-steps is given"


def endless_message(steps: int) -> str:
    return f"stopped after {steps:,} steps, as nothing that runs can end by itself (--max-steps)"


class Grace:
    """A timer may end a run that seems endless, so those that are set by then get their turn."""

    def __init__(self) -> None:
        self._awaited: set[int] | None = None
        self._now = 0

    def reset(self) -> None:
        """The run has been seen at work."""
        self._awaited = None

    def lasts(self, pending: Iterable[int], now: int) -> bool:
        """`pending` are the numbers of the timers that are set. None fires if the clock stands."""
        self._awaited = {*pending} if self._awaited is None else self._awaited.intersection(pending)
        has_moved, self._now = now > self._now, now
        return has_moved and bool(self._awaited)


class Stopwatch:
    """Adds up the real time for which a run has been held up, from readings in nanoseconds."""

    def __init__(self, now: int) -> None:
        self._read_at, self._before, self._elapsed = now, 0, 0

    def read(self, now: int, *, is_held_up: bool, longest: int = 1) -> None:
        """A gap of over `longest` seconds was a wait, as for input, and not the program's work."""
        gap = min(now - self._read_at, longest * SECOND)
        self._read_at, self._before = now, self._elapsed
        self._elapsed = self._elapsed + gap if is_held_up else 0

    def reset(self) -> None:
        self._elapsed = 0

    @property
    def is_to_be_named(self) -> bool:
        """True at one reading only."""
        return self._before < NAMED_AFTER * SECOND <= self._elapsed

    @property
    def is_to_be_stopped(self) -> bool:
        return self._elapsed >= STOPPED_AFTER * SECOND
