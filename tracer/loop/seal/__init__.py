"""The rule between virtual and real time: a run is sealed until its first contact, then live."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

from tracer.loop.clock import Clock
from tracer.loop.conditions import Conditions
from tracer.loop.outside import real_ns
from tracer.loop.scheduler import SECOND
from tracer.loop.seal.native_sockets import NativeSockets
from tracer.loop.seal.paths import Paths
from tracer.loop.seal.seeds import Seeds

LONG_CALL = "a second of untraced work"
_STEP_ALLOWANCE = 100_000
"""The real nanoseconds that a traced step may take without counting as untraced work."""


class SealObserver:
    """Hears what a run is about to do, on the thread that does it. A hook may raise `Halt`."""

    steps: Callable[[], int] = staticmethod(int)
    """Counts the traced work so far, whose real time is the tracer's and not the program's."""
    expects_native_sockets = True
    """False for a run with no library that could open a socket in C."""

    def effect(self, what: str) -> None:
        """The run is about to make a contact or write a file, though it is allowed no effects."""

    def seed_would_leak(self, what: str, paths: Paths) -> None:
        """The run has drawn seeded values that it should not keep, and is about to make contact."""

    def going_live(self, what: str, wait: int) -> None:
        """A contact is about to happen, after a wait of so many nanoseconds."""

    def unseen_loop(self, what: str) -> None:
        """An event loop is about to run without the scheduler."""


class Seal:
    """Stands between one installed program and the outside. Any of its threads may call it."""

    def __init__(self, clock: Clock, conditions: Conditions, observer: SealObserver) -> None:
        self.conditions, self.observer = conditions, observer
        self.paths = Paths(conditions.scratch)
        self.seeds = Seeds(conditions.seed)
        self.is_watching = True
        """False once no contact can change anything, so that the patches need not report one."""
        self._clock = clock
        self._outside = clock.scheduler.outside
        self._sockets = NativeSockets() if observer.expects_native_sockets else None
        self._lock = threading.RLock()
        self._last_reading: tuple[int, int, int, int] | None = None
        """The real time, the part of it that the clock kept pace with, steps and modules."""
        if conditions.clock == "real":
            self._outside.go_live()

    @property
    def is_virtual(self) -> bool:
        return self.conditions.clock == "virtual"

    @property
    def skipped(self) -> int:
        return self._outside.skipped

    def effect(self, what: str) -> None:
        if not self.conditions.allows_effects:
            self.observer.effect(what)

    def contact(self, what: str) -> None:
        """Return when the contact may happen, which is when real time has caught up."""
        self.effect(what)
        with self._lock:
            if not self.is_watching:
                return
            if not self.conditions.keeps_seed:
                if self.seeds.were_drawn():
                    self.observer.seed_would_leak(what, self.paths)
                self.seeds.drop()
            if not self.is_virtual:
                self._go_live(what)
            self.paths.dates.show_all()
            self.is_watching = False

    def look(self, path: str) -> None:
        """A path is about to be read, listed or examined."""
        if self.paths.is_second_look(path, self.skipped):
            self.contact(f"a second look at {self.paths.shown(path)}")

    def clock_was_read(self) -> None:
        """A program that times a long call of a library must not be told that it took no time."""
        now, paced, steps = real_ns(), self._outside.paced, self.observer.steps()
        last, self._last_reading = self._last_reading, (now, paced, steps, len(sys.modules))
        if last and now - last[0] >= SECOND and last[3] == len(sys.modules):
            unpaced = now - last[0] - (paced - last[1])
            if unpaced - (steps - last[2]) * _STEP_ALLOWANCE >= SECOND:
                self._long_call(unpaced)

    def _long_call(self, duration: int) -> None:
        """Untraced code took so long that the program, which timed it, could tell."""
        if not self.is_virtual:
            self.effect(LONG_CALL)
            with self._lock:
                self._outside.pass_time(duration)
                self._go_live(LONG_CALL)  # It lets no value out, so the seed may stay for now.

    def unseen_loop(self, what: str) -> None:
        """Another event loop starts. Its timers are real, so its thread's clocks must be too."""
        self.observer.unseen_loop(what)
        if threading.get_ident() == self._outside.home:
            with self._lock:
                self._go_live(what)

    def before_jump(self) -> None:
        if self.is_watching and self._sockets and self._sockets.has_new():
            self.contact("a socket")

    def _go_live(self, what: str) -> None:
        outside = self._outside
        wait = 0 if outside.is_live or self.is_virtual else outside.skipped + self._clock.gain
        self.observer.going_live(what, wait)
        if not outside.is_live:
            outside.stand_still(wait)
            outside.go_live()
