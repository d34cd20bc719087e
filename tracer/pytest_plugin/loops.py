"""Supplies our event loop to whichever plugin runs a test, and keeps it going between tests.

pytest-asyncio, anyio and unittest make and close loops as they always do. A loop of a wider scope
outlives a run, so each run borrows the open loops, and between runs they are on the real clock.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakSet

from tracer.loop.clock import Clock
from tracer.loop.environment import Environment, this_thread
from tracer.loop.event_loop import EventLoop, NamedLoop
from tracer.loop.observer import Halt
from tracer.loop.outside import real_ns
from tracer.loop.patches.table import PROGRAM_PATCHES
from tracer.loop.scheduler import SECOND, Scheduler
from tracer.loop.tasks import Serials, all_tasks

_GRAIN = SECOND // 512
"""A float holds any multiple of this exactly, so differences of `time.monotonic()` repeat."""


class Loops:
    """The event loops that traced tests and their fixtures have made."""

    def __init__(self) -> None:
        self.on_halt: Callable[[], BaseException] = Halt
        """Gives the exception to raise when a finding has stopped a loop."""
        self._open = WeakSet[EventLoop]()
        self._wide = WeakSet[EventLoop]()
        self._clock = _real_clock(real_ns())
        self._serials = Serials()

    @property
    def are_shared(self) -> bool:
        """Whether a fixture of a wider scope has a loop open."""
        return any(not loop.is_closed() for loop in self._wide)

    def uptime(self) -> int:
        """A start for the next run's clock, so that no object sees time go backward."""
        latest = max(real_ns(), self._clock.scheduler.present() + self._clock.offset)
        return latest + -latest % _GRAIN

    def tasks(self) -> list[asyncio.Task[Any]]:
        """The unfinished tasks, except on a loop that another thread is running."""
        return [task for loop in self._stopped() for task in all_tasks(loop)]

    @contextmanager
    def lent_to(self, env: Environment, *, keeps_time: bool) -> Iterator[None]:
        """Put the loops on a run's clock. With `keeps_time`, later runs go on from its time."""
        assert env.clock
        env.loops, env.make_loop, self._serials = None, self._make, Serials()
        earlier = self._clock
        self._move_to(env.clock)
        try:
            yield
        finally:
            for task in self.tasks():
                with suppress(AttributeError):
                    del task._tracer_note  # type: ignore[attr-defined]
            self._move_to(_real_clock(self.uptime()) if keeps_time else earlier)

    @contextmanager
    def for_wide_fixture(self) -> Iterator[None]:
        """Inside, time is real and nothing is recorded, but a new loop is one of ours."""
        _patch_loop_classes("uvloop" in sys.modules)
        env, clock, older = this_thread.env, self._clock, set(self._open)
        self._move_to(_real_clock(self.uptime()))
        this_thread.env = Environment(self._clock.scheduler.outside, make_loop=self._make)
        try:
            yield
        finally:
            this_thread.env = env
            self._wide |= self._open - older
            if env and env.clock is clock:  # A test has asked for the fixture in mid-run.
                self._move_to(clock)

    def _make(self, named: type | None) -> EventLoop:
        loop = object.__new__(_Loop)
        loop._named, loop._owner, loop._home = named or EventLoop, self, threading.get_ident()
        EventLoop.__init__(loop, self._clock, self._serials)
        self._open.add(loop)
        return loop

    def _stopped(self) -> list[EventLoop]:
        return [loop for loop in self._open if not (loop.is_closed() or loop.is_running())]

    def _move_to(self, clock: Clock) -> None:
        self._clock = clock
        for loop in self._stopped():
            loop.move_to_clock(clock)


class _Loop(NamedLoop):
    _owner: Loops
    _home: int

    def run_forever(self) -> None:
        __tracebackhide__ = True
        try:
            super().run_forever()
        except Halt:
            if threading.get_ident() != self._home:
                raise
            raise self._owner.on_halt() from None


@cache
def _patch_loop_classes(_has_uvloop: bool) -> None:
    """The patch by which a call of a loop's class reaches `make_loop` is a permanent one."""
    with PROGRAM_PATCHES:
        pass


def _real_clock(uptime: int) -> Clock:
    """On this clock a loop is like asyncio's own: it never jumps, and never claims a deadlock."""
    scheduler = Scheduler()
    scheduler.outside.go_live()
    scheduler.outside.expect("a thread", lambda: False)
    return Clock(scheduler, uptime)
