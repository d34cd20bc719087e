"""Replacements that put `time` and `datetime` on the virtual clock of an installed program."""

from __future__ import annotations

import gc
import sys
import time
import timeit  # noqa: F401  Imported before any patch, so that its benchmarks keep the real clock.
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import FrameType
from typing import Any

from tracer.loop.clock import Clock, package_of
from tracer.loop.environment import as_host, home_clock, this_thread
from tracer.loop.scheduler import SECOND

_REAL_TIME_PACKAGES = frozenset(
    {"concurrent", "multiprocessing", "queue", "selectors", "socket", "subprocess", "threading"}
    | {"asyncio", "_pytest", "pytest_timeout"}
)
"""Packages that time real waits, and so read the real clock."""
_STEADY_CLOCKS = [
    number
    for name, number in vars(time).items()
    if name.startswith(("CLOCK_MONOTONIC", "CLOCK_BOOTTIME", "CLOCK_UPTIME"))
]


def _clock_for(caller: FrameType | None) -> Clock | None:
    env = this_thread.env
    return env.clock if env and package_of(caller) not in _REAL_TIME_PACKAGES else None


def _virtual(real: Callable[..., float], in_seconds: bool) -> object:
    def read(*which: int) -> float:
        caller = sys._getframe().f_back
        if (which and which[0] not in _STEADY_CLOCKS) or not (clock := _clock_for(caller)):
            return real(*which)
        return clock.read(caller) / SECOND if in_seconds else clock.read(caller)

    return read


in_seconds, in_nanoseconds = partial(_virtual, in_seconds=True), partial(_virtual, in_seconds=False)


def sleep(real: Callable[[float], None]) -> object:
    def virtual(seconds: float, /) -> None:
        clock = _clock_for(sys._getframe().f_back) and home_clock()
        if clock and isinstance(seconds, int | float) and 0 <= seconds < 9e9:
            clock.sleep(seconds)
        else:
            real(seconds)  # It also refuses a bad argument in Python's own words.

    return virtual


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


def date() -> int:
    caller = sys._getframe().f_back
    clock, real = _clock_for(caller), _real_date()()
    return clock.read_wall(caller, real) if clock else real


@contextmanager
def virtual_date(*, is_pinned: bool) -> Iterator[int]:
    """Put `time.time` and `datetime.now` on the virtual clock. Yields the real date, in ns."""
    real = _real_date()
    is_frozen = getattr(sys.modules.get("freezegun.api"), "freeze_factories", None)
    if is_frozen or (_time_machine().escape_hatch.is_travelling() and not is_pinned):
        # The host has chosen the date, as a test's fixture may.
        yield time.time_ns() if is_frozen else real()
        return
    with _time_machine().travel(0) as traveller:
        traveller.time_ns = date
        yield real()


@contextmanager
def gc_callbacks_in_real_time() -> Iterator[None]:
    """The host may time the garbage collector, as Hypothesis does. Such readings come at any
    moment, and must not count as the program's."""
    originals: dict[Any, Any] = {partial(as_host, callback): callback for callback in gc.callbacks}
    gc.callbacks[:] = originals
    try:
        yield
    finally:
        gc.callbacks[:] = [originals.get(each, each) for each in gc.callbacks]


class LogStart:
    """What `logging` subtracts from a record's time to give `%(relativeCreated)d`."""

    def __init__(self, real: float) -> None:
        self._real = real

    def __rsub__(self, now: float) -> float:
        clock = this_thread.env.clock if this_thread.env else None
        if clock is None:
            return now - self._real
        return now - (clock.epoch if sys.version_info >= (3, 13) else clock.epoch / SECOND)
