"""Puts a whole program on a scheduler: its event loops, its clocks and its random seed."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from tracer.loop.clock import READING, UPTIME, Clock
from tracer.loop.conditions import ClockMode, Conditions
from tracer.loop.environment import Environment, this_thread
from tracer.loop.patches.clocks import gc_callbacks_in_real_time, virtual_date
from tracer.loop.patches.table import LOOP_PATCHES, PROGRAM_PATCHES
from tracer.loop.scheduler import Scheduler
from tracer.loop.seal import Seal, SealObserver

if TYPE_CHECKING:
    from tracer.loop.event_loop import EventLoop

_UNSET = object()


def installed(
    scheduler: Scheduler,
    *,
    clock: ClockMode = "auto",
    epoch: float | None = None,
    seed: int | None = 0,
) -> AbstractContextManager[object]:
    """Inside, this thread's asyncio loops run on `scheduler`, and its clocks follow that.

    `seed` is for `random`. `epoch` fixes the wall clock's start, in seconds since 1970.
    """
    return sealed(scheduler, Conditions(clock=clock, epoch=epoch, seed=seed), SealObserver())


@contextmanager
def sealed(scheduler: Scheduler, conditions: Conditions, observer: SealObserver) -> Iterator[Seal]:
    """Do as `installed` does, with all the conditions of a run and an observer of its contacts."""
    clock, outside = Clock(scheduler, conditions.uptime_ns or UPTIME, READING), scheduler.outside
    loops, seal = _Loops(clock), Seal(clock, conditions, observer)
    env = Environment(outside, clock, seal, loops, loops.new)
    with (
        virtual_date(is_pinned=conditions.epoch is not None) as real_date,
        gc_callbacks_in_real_time(),
        LOOP_PATCHES,
        PROGRAM_PATCHES,
        nullcontext() if conditions.shares_random else seal.seeds.installed(),
        _outside_any_loop(),
    ):
        clock.set_date(conditions, real_date)
        outside.home = threading.get_ident()
        outside.before_jump, clock.on_reading = seal.before_jump, seal.clock_was_read
        previous, this_thread.env = this_thread.env, env
        try:
            try:
                yield seal
            finally:
                loops.close()
        finally:
            this_thread.env = previous
            if not outside.is_live:
                seal.paths.dates.restore()
            # Threads that outlive the run keep `env`, and must see the real clock from now on.
            env.clock = env.seal = env.loops = env.make_loop = None
            outside.before_jump = clock.on_reading = None


def _outside_any_loop() -> AbstractContextManager[None]:
    """The caller may be inside a loop of its own, which stands still meanwhile."""
    if "asyncio" not in sys.modules:
        return nullcontext()
    from tracer.loop.asyncio_internals import outside_any_loop

    return outside_any_loop()


class _Loops:
    """The event loops of one installed program, which share its clock."""

    def __init__(self, clock: Clock) -> None:
        self.current: object = _UNSET
        """What the program last gave to `asyncio.set_event_loop`."""
        self._clock = clock
        self._open: list[EventLoop] = []

    def new(self, named: type | None = None) -> EventLoop:
        """Make a loop. With `named`, it passes for an instance of that class."""
        from tracer.loop.event_loop import EventLoop, NamedLoop

        loop: Any = object.__new__(NamedLoop if named else EventLoop)
        loop._named = named
        EventLoop.__init__(loop, self._clock, self._open[0].serials if self._open else None)
        self._open = [*(other for other in self._open if not other.is_closed()), loop]
        return self._open[-1]

    def get_current(self) -> object:
        """Answer `asyncio.get_event_loop` as this Python does on its main thread."""
        if self.current is _UNSET:
            self.current = self.new() if sys.version_info < (3, 14) else None
        if self.current is None:
            thread = threading.current_thread().name
            raise RuntimeError(f"There is no current event loop in thread {thread!r}.")
        return self.current

    def close(self) -> None:
        for loop in self._open:
            if not (loop.is_closed() or loop.is_running()):
                loop.abandon()
                loop.close()
