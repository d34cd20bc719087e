"""Puts `time` and `datetime` on the virtual clock, for the threads of an installed program."""

from __future__ import annotations

import gc
import sys
import time
import timeit  # Before any patch, so that its benchmarks, which measure work, keep the real clock.
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from types import FrameType
from typing import Any

from tracer.loop.clock import Clock, package_of
from tracer.loop.outside import as_host, here, home_clock, real_sleep
from tracer.loop.patches.patching import BuiltIn, Patch, Patches, Rebinding
from tracer.loop.scheduler import SECOND

_REAL_TIME_PACKAGES = frozenset(
    {"concurrent", "multiprocessing", "queue", "selectors", "socket", "subprocess", "threading"}
    | {"asyncio", "_pytest", "pytest_timeout"}
)
"""They time waits that are real."""
_STEADY_CLOCKS = [
    number
    for name, number in vars(time).items()
    if name.startswith(("CLOCK_MONOTONIC", "CLOCK_BOOTTIME", "CLOCK_UPTIME"))
]


def _clock_for(caller: FrameType | None) -> Clock | None:
    outside = here.outside
    return outside.clock if outside and package_of(caller) not in _REAL_TIME_PACKAGES else None


def _virtual(real: Callable[..., float], in_seconds: bool) -> Callable[..., float]:
    @wraps(real)
    def read(*which: int) -> float:
        caller = sys._getframe().f_back
        if (which and which[0] not in _STEADY_CLOCKS) or not (clock := _clock_for(caller)):
            return real(*which)
        return clock.read(caller) / SECOND if in_seconds else clock.read(caller)

    return BuiltIn(read)


@wraps(real_sleep)
def _sleep(seconds: float, /) -> None:
    clock = _clock_for(sys._getframe().f_back) and home_clock()
    if clock and isinstance(seconds, int | float) and 0 <= seconds < 9e9:
        clock.sleep(seconds)
    else:
        real_sleep(seconds)  # Which also refuses a bad argument in Python's own words.


_REPLACEMENTS = [(real_sleep, BuiltIn(_sleep))] + [
    (real, _virtual(real, in_seconds=not unit))
    for name in ("monotonic", "perf_counter", "clock_gettime")
    for unit in ("", "_ns")
    if (real := getattr(time, name + unit, None))
]


@cache
def _time_machine() -> Any:
    # It imports pytest wherever that is installed, which takes longer than a small run does.
    hidden = "pytest" not in sys.modules
    if hidden:
        sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        import time_machine
    finally:
        if hidden:
            del sys.modules["pytest"]
    return time_machine


@cache
def _real_date() -> Callable[[], int]:
    real: Callable[[], int] = _time_machine()._time_machine.original_time_ns
    return real


def _date() -> int:
    caller = sys._getframe().f_back
    clock, real = _clock_for(caller), _real_date()()
    return clock.read_wall(caller, real) if clock else real


@contextmanager
def virtual_wall_clock() -> Iterator[int]:
    """time-machine patches the C functions behind `time.time` and `datetime.now` themselves.

    Gives the real date, in nanoseconds.
    """
    real = _real_date()
    with _time_machine().travel(0) as traveller:
        traveller.time_ns = _date
        yield real()


def _own_travels() -> Iterator[Patch]:
    """A program's own time-machine ticks by this function, and so follows the clock."""
    yield sys.modules["_time_machine"], "original_time_ns", _date


@contextmanager
def collections_timed_for_real() -> Iterator[None]:
    """A caller may time the collector, as Hypothesis does. Such readings come at any moment,
    and must not count as the program's."""
    originals: dict[Any, Any] = {partial(as_host, callback): callback for callback in gc.callbacks}
    gc.callbacks[:] = originals
    try:
        yield
    finally:
        gc.callbacks[:] = [originals.get(each, each) for each in gc.callbacks]


class _LogStart:
    """What `logging` subtracts from a record's time to give `%(relativeCreated)d`."""

    def __init__(self, real: float) -> None:
        self._real = real

    def __rsub__(self, now: float) -> float:
        clock = here.outside.clock if here.outside else None
        if clock is None:
            return now - self._real
        return now - (clock.epoch if sys.version_info >= (3, 13) else clock.epoch / SECOND)


def _logging() -> Iterator[Patch]:
    module = sys.modules["logging"]
    yield module, "_startTime", _LogStart(module._startTime)


TIME_PATCHES = (
    Patches("time", Rebinding(_REPLACEMENTS, also_in=(time, timeit))),
    Patches("logging", _logging),
    Patches("_time_machine", _own_travels),
)
