"""A sampling thread that finds the line at which a tick is waiting in real time.

A blocking call may be any C function, so it cannot be patched. It is recognised from outside: the
tick and the user's line stay the same, and the loop's thread uses no processor time.
"""

from __future__ import annotations

import _thread
import dis
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from inspect import unwrap
from traceback import walk_stack
from types import CodeType, FrameType
from typing import NamedTuple

from tracer.findings.run import RunView
from tracer.loop.clock import Clock, package_of
from tracer.loop.environment import as_host
from tracer.loop.outside import real_ns, real_sleep
from tracer.loop.patches.interception import IMPORTS
from tracer.loop.scheduler import MILLISECOND, SECOND
from tracer.recording.places import Place

PERIOD = 10 * MILLISECOND
_MOST_CPU_WHILE_WAITING = 2 * MILLISECOND
_NOT_THE_PROGRAMS = IMPORTS | {"asyncio", "bdb", "tracer"}
"""Packages whose waits are not blamed on the user's line that led to them."""
_QUERIES = frozenset({"execute", "executemany", "executescript", "fetchall", "fetchone", "commit"})
"""The DB-API's methods. An embedded database computes its answer on the caller's thread."""
_SLEEP = Clock.sleep.__code__


@dataclass
class Stall:
    """One call that holds up a tick. `stack` has the user's lines, outermost first."""

    stack: list[Place]
    function: str
    """The library function that the user's line called, if it is written in Python."""
    waited: int = 0
    """The time that surely went on the call, and not on waiting for a processor or the GIL."""
    duration: int = 0


class _Sample(NamedTuple):
    tick: tuple[int, int] | None
    real: int
    cpu: int


class Watchdog:
    """Calls `on_stall`, on its own thread, once a call has waited for `shortest` nanoseconds.

    The thread is hidden from `threading`. It must call nothing that is patched, as that would
    register it there.
    """

    def __init__(self, run: RunView, shortest: int, on_stall: Callable[[Stall], None]) -> None:
        self._run, self._shortest, self._on_stall = run, shortest, on_stall
        self._home = run.scheduler.outside.home
        self._cpu = _cpu_clock(self._home)
        self._stops: list[_thread.LockType] = []
        """Releasing one of these locks ends the thread that waits on it."""

    def start(self) -> None:
        if not self._stops:
            stop = _thread.allocate_lock()
            stop.acquire()
            self._stops.append(stop)
            as_host(_thread.start_new_thread, self._watch, (stop,))

    def stop(self) -> None:
        while self._stops:
            self._stops.pop().release()

    def around_fork(self, original: Callable[[], int]) -> object:
        """Wrap `os.fork`, which warns from Python 3.12 on if the process has a second thread."""

        def fork() -> int:
            if not self._stops:
                return original()
            self.stop()
            real_sleep(PERIOD / SECOND)
            if child := original():
                self.start()
            return child

        return fork

    def _watch(self, stop: _thread.LockType) -> None:
        if sys.platform != "win32":  # A signal must interrupt the program's call, and not ours.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        last, stall = self._sample(), None
        while not stop.acquire(timeout=PERIOD / SECOND):
            sample = self._sample()
            is_same_tick = sample.tick is not None and sample.tick == last.tick
            elapsed, cpu = sample.real - last.real, sample.cpu - last.cpu
            last, stall = sample, self._follow(stall, elapsed, cpu) if is_same_tick else None

    def _sample(self) -> _Sample:
        scheduler = self._run.scheduler
        loop = scheduler.outside.loop
        is_watched = scheduler.outside.active and loop is not None and loop.is_running()
        tick = (scheduler.turns, len(scheduler.batch)) if is_watched else None
        return _Sample(tick, real_ns(), self._cpu())

    def _follow(self, stall: Stall | None, elapsed: int, cpu: int) -> Stall | None:
        """Add the latest period to the stall that it belongs to, if it belongs to one."""
        top = sys._current_frames().get(self._home)
        if not (top and (seen := self._call_at(top))):
            return None
        if stall is None or stall.stack != seen.stack:
            stall = seen
        stall.duration += elapsed
        if stall.waited >= self._shortest:
            return stall
        if cpu < _MOST_CPU_WHILE_WAITING:
            # If this thread woke late, the other may have been kept from running too.
            stall.waited += elapsed if elapsed < 2 * PERIOD else 0
        elif top.f_lineno in _query_lines(top.f_code):
            stall.waited += cpu
        else:
            return None
        if stall.waited >= self._shortest:
            self._on_stall(stall)
        return stall

    def _call_at(self, top: FrameType) -> Stall | None:
        places, function = self._run.places, ""
        for frame, _ in walk_stack(top):
            if frame.f_code.co_filename in places.files:
                return Stall(places.running(frame), function)
            if not _is_patch(frame):
                if package_of(frame) in _NOT_THE_PROGRAMS:
                    break
                function = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"
        return None


def _is_patch(frame: FrameType) -> bool:
    """Whether a frame of tracer's only stands in for the function that the program called."""
    module, code = str(frame.f_globals.get("__name__")), frame.f_code
    is_wrapper = module.startswith("tracer.") and "<locals>" in code.co_qualname
    return is_wrapper or module.startswith("tracer.loop.patches") or code is _SLEEP


def _cpu_clock(thread: int) -> Callable[[], int]:
    """The processor time of a thread or, where the system does not tell that, of the process."""
    if sys.platform == "linux":
        return partial(unwrap(time.clock_gettime_ns), time.pthread_getcpuclockid(thread))
    return time.process_time_ns


@lru_cache(maxsize=64)
def _query_lines(code: CodeType) -> set[int | None]:
    methods = (i for i in dis.get_instructions(code) if i.opname in ("LOAD_METHOD", "LOAD_ATTR"))
    return {i.positions.end_lineno for i in methods if i.positions and i.argval in _QUERIES}
