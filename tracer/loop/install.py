"""Puts a whole program on a scheduler: its event loops, its clocks and its random seed."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from tracer.loop.clock import READING, UPTIME, Clock
from tracer.loop.conditions import ClockMode, Conditions
from tracer.loop.outside import here
from tracer.loop.patches.clocks import TIME_PATCHES, collections_timed_for_real, virtual_wall_clock
from tracer.loop.patches.contacts import CONTACT_PATCHES
from tracer.loop.patches.files import FILE_PATCHES
from tracer.loop.patches.locks import LOCK_PATCHES
from tracer.loop.patches.loops import LOOP_PATCHES, Loops, on_this_thread
from tracer.loop.patches.order import ASYNCIO_PATCHES
from tracer.loop.patches.outside import OUTSIDE_PATCHES
from tracer.loop.patches.randomness import CHANCE_PATCHES
from tracer.loop.patches.waits import WAIT_PATCHES
from tracer.loop.scheduler import Scheduler
from tracer.loop.seal import Seal, SealObserver

_PATCHES = (
    *TIME_PATCHES,
    *LOOP_PATCHES,
    ASYNCIO_PATCHES,
    *CHANCE_PATCHES,
    *OUTSIDE_PATCHES,
    *WAIT_PATCHES,
    LOCK_PATCHES,
    *CONTACT_PATCHES,
    *FILE_PATCHES,
)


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
    """`installed`, with all the conditions of a run and an observer of its contacts."""
    clock, outside = Clock(scheduler, UPTIME, READING), scheduler.outside
    loops, seal = Loops(clock), Seal(clock, conditions, observer)
    with ExitStack() as stack:
        clock.set_date(conditions, stack.enter_context(virtual_wall_clock()))
        stack.enter_context(collections_timed_for_real())
        for patches in _PATCHES:
            patches.hold()
            stack.callback(patches.release)
        stack.enter_context(seal.seeds.installed())
        if asyncio := sys.modules.get("asyncio"):
            # The caller may be inside a loop of its own, which stands still meanwhile.
            stack.enter_context(_outside_any_loop(asyncio))
        stack.callback(setattr, here, "outside", here.outside)
        stack.callback(setattr, on_this_thread, "loops", on_this_thread.loops)
        stack.callback(setattr, outside, "clock", None)
        stack.callback(setattr, outside, "seal", None)
        stack.callback(loops.close)
        outside.home, outside.clock, outside.seal = threading.get_ident(), clock, seal
        here.outside, on_this_thread.loops = outside, loops
        yield seal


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
