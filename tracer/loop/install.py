"""Puts a whole program on a scheduler: its loops, its clocks and its chance."""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import TYPE_CHECKING, Any

from tracer.loop.clock import READING, UPTIME, Clock
from tracer.loop.outside import here
from tracer.loop.patches.clocks import TIME_PATCHES, collections_timed_for_real, virtual_wall_clock
from tracer.loop.patches.files import FILE_PATCHES
from tracer.loop.patches.locks import LOCK_PATCHES
from tracer.loop.patches.order import ASYNCIO_PATCHES
from tracer.loop.patches.outside import OUTSIDE_PATCHES
from tracer.loop.patches.patching import Patch, Patches
from tracer.loop.patches.waits import WAIT_PATCHES
from tracer.loop.scheduler import SECOND, Scheduler

if TYPE_CHECKING:
    from tracer.loop.event_loop import EventLoop


class _Program:
    """What one installed program has of its own."""

    def __init__(self, clock: Clock, seed: int) -> None:
        self.clock = clock
        self.seed = seed
        self.generators = 0
        self.loops: list[EventLoop] = []
        self.current_loop: object = _UNSET

    def new_loop(self) -> EventLoop:
        from tracer.loop.event_loop import EventLoop

        loop = EventLoop(self.clock, self.loops[0].serials if self.loops else None)
        self.loops = [*(other for other in self.loops if not other.is_closed()), loop]
        return loop

    def close_loops(self) -> None:
        for loop in self.loops:
            if not (loop.is_closed() or loop.is_running()):
                loop.abandon()
                loop.close()


class _Policy:
    """Gives a program our loops, and leaves the current loop of its caller as it was."""

    def __init__(self, program: _Program, real: object) -> None:
        self._program, self.real = program, real

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """It passes for the real one, so a program can put it back with `set_event_loop_policy`."""
        return type(self.real)

    def new_event_loop(self) -> EventLoop:
        return self._program.new_loop()

    def set_event_loop(self, loop: object) -> None:
        self._program.current_loop = loop

    def get_event_loop(self) -> object:
        program = self._program
        if program.current_loop is _UNSET:
            program.current_loop = program.new_loop() if sys.version_info < (3, 14) else None
        if program.current_loop is None:
            thread = threading.current_thread().name
            raise RuntimeError(f"There is no current event loop in thread {thread!r}.")
        return program.current_loop

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)


class _Installed(threading.local):
    program: _Program | None = None


_UNSET = object()
_installed = _Installed()


@contextmanager
def installed(scheduler: Scheduler, *, seed: int = 0, epoch: float | None = None) -> Iterator[None]:
    """Inside, this thread's asyncio loops run on `scheduler`, and its clocks follow that.

    `seed` is for `random`. `epoch` fixes the wall clock's start, in seconds since 1970.
    """
    clock = Clock(scheduler, UPTIME, READING)
    clock.epoch = None if epoch is None else round(epoch * SECOND)
    program, outside = _Program(clock, seed), scheduler.outside
    with ExitStack() as stack:
        stack.enter_context(virtual_wall_clock())
        stack.enter_context(collections_timed_for_real())
        for patches in _PATCHES:
            patches.hold()
            stack.callback(patches.release)
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        if asyncio := sys.modules.get("asyncio"):
            # The caller may be inside a loop of its own, which stands still meanwhile.
            stack.enter_context(_outside_any_loop(asyncio))
        stack.callback(setattr, here, "outside", here.outside)
        stack.callback(setattr, _installed, "program", _installed.program)
        stack.callback(setattr, outside, "clock", None)
        stack.callback(program.close_loops)
        outside.home, outside.clock = threading.get_ident(), clock
        here.outside, _installed.program = outside, program
        yield


@contextmanager
def _outside_any_loop(asyncio: Any) -> Iterator[None]:
    loop, hooks = asyncio._get_running_loop(), sys.get_asyncgen_hooks()
    task = loop and asyncio.current_task(loop)
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    sys.set_asyncgen_hooks(None, None)
    try:
        yield
    finally:
        sys.set_asyncgen_hooks(*hooks)
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)


def _loops() -> Iterator[Patch]:
    """Every way to a loop leads through the policy, so a program is given one of its own."""
    events = sys.modules["asyncio.events"]
    name = "_get_event_loop_policy" if sys.version_info >= (3, 14) else "get_event_loop_policy"
    function = getattr(events, name)
    original = FunctionType(function.__code__, vars(events))

    def get_policy() -> object:
        policy = original()
        real = policy.real if type(policy) is _Policy else policy
        return _Policy(program, real) if (program := _installed.program) else real

    yield events, "_event_loop_policy", original()  # One that the program sets goes with it.
    # asyncio's C half keeps the function itself, so its body is replaced and not its name.
    yield events, "_get_tracer_policy", get_policy
    yield function, "__code__", (lambda: globals()["_get_tracer_policy"]()).__code__


def _random() -> Iterator[Patch]:
    original = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None and (program := _installed.program):
            program.generators += 1
            a = (program.generators << 64) + program.seed
        original(self, a, version)

    yield random.Random, "seed", seed
    yield random, "seed", vars(random)["_inst"].seed


_PATCHES = (
    *TIME_PATCHES,
    Patches("asyncio", _loops),
    ASYNCIO_PATCHES,
    Patches("random", _random),
    *OUTSIDE_PATCHES,
    *WAIT_PATCHES,
    LOCK_PATCHES,
    *FILE_PATCHES,
)
