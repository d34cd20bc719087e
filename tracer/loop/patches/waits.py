"""A blocking wait that runs out has taken its whole timeout, on the program's clock as well.

Otherwise `while time.time() < deadline: queue.get(timeout=1)` would never reach its deadline.
"""

from __future__ import annotations

import select
import sys
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from tracer.loop.observer import Halt
from tracer.loop.outside import here, home_clock
from tracer.loop.patches.patching import BuiltIn, Patch, Patches
from tracer.loop.scheduler import MILLISECOND


def ran_out(timeout: float | None) -> None:
    # While anything is outstanding, the clock has kept pace by itself.
    if timeout and (clock := home_clock()) and not clock.scheduler.outside.active:
        # Rounded, as the timeout may be what is left of another, by the real clock.
        clock.scheduler.outside.pass_time(round(timeout * 1000) * MILLISECOND)


def before_blocking(obstacle: object) -> None:
    """This thread is about to wait, with no timeout, on a condition or a lock."""
    _end_if_given_up()
    if (clock := home_clock()) and clock.scheduler.observer:
        clock.scheduler.observer.thread_blocks(obstacle)


def _end_if_given_up() -> None:
    if here.outside and here.outside.is_given_up:
        raise Halt


def _giving_nothing(wait: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(wait)
    def timed(self: object, timeout: float | None = None) -> object:
        if not (result := wait(self, timeout)):
            ran_out(timeout)
        return result

    return timed


def _raising(wait: Callable[..., object]) -> Callable[..., object]:
    @wraps(wait)
    def timed(self: Any, *args: object, **options: object) -> object:
        try:
            return wait(self, *args, **options)
        except TimeoutError:
            ran_out(self.gettimeout())
            raise

    return timed


def _conditions() -> Iterator[Patch]:
    """Events, queues, semaphores, barriers and a pool's futures all wait on one."""
    timed = _giving_nothing(threading.Condition.wait)

    @wraps(timed)
    def wait(self: threading.Condition, timeout: float | None = None) -> object:
        if timeout is None:
            before_blocking(self)
        result = timed(self, timeout)
        _end_if_given_up()
        return result

    yield threading.Condition, "wait", wait


def _selectors() -> Iterator[Patch]:
    selector = sys.modules["selectors"].DefaultSelector
    yield selector, "select", _giving_nothing(selector.select)


def _select() -> Iterator[Patch]:
    original = select.select

    def timed(read: Any, write: Any, error: Any, timeout: float | None = None) -> object:
        if not any(ready := original(read, write, error, timeout)):
            ran_out(timeout)
        return ready

    yield select, "select", BuiltIn(wraps(original)(timed))


def _sockets() -> Iterator[Patch]:
    socket = sys.modules["socket"].socket
    for name in ("accept", "connect", "recv", "recv_into", "recvfrom", "recvfrom_into"):
        yield socket, name, _raising(getattr(socket, name))


WAIT_PATCHES = (
    Patches("threading", _conditions),
    Patches("selectors", _selectors),
    Patches("select", _select),
    Patches("socket", _sockets),
)
