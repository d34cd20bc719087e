"""Replacements for blocking waits. One that times out moves the virtual clock by its timeout.

Otherwise `while time.time() < deadline: queue.get(timeout=1)` would never reach its deadline.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tracer.loop.environment import home_clock, join_borrower, this_thread
from tracer.loop.observer import Halt
from tracer.loop.scheduler import MILLISECOND


def timed_out(timeout: float | None) -> None:
    # While anything is outstanding, the clock has kept pace by itself.
    if timeout and (clock := home_clock()) and not clock.scheduler.outside.active:
        # Rounded, as the timeout may be what is left of another, by the real clock.
        clock.scheduler.outside.pass_time(round(timeout * 1000) * MILLISECOND)


def before_blocking(obstacle: object) -> None:
    """Tell the observer that this thread is about to wait, with no timeout, on `obstacle`."""
    _end_if_given_up()
    if (clock := home_clock()) and clock.scheduler.observer:
        clock.scheduler.observer.thread_blocks(obstacle)


def _end_if_given_up() -> None:
    if this_thread.env and this_thread.env.outside.is_given_up:
        raise Halt


def condition_wait(original: Callable[..., object]) -> object:
    def wait(self: object, timeout: float | None = None) -> object:
        if timeout is None:
            before_blocking(self)
        if not (result := original(self, timeout)):
            timed_out(timeout)
        join_borrower()
        _end_if_given_up()
        return result

    return wait


def falsy_on_timeout(original: Callable[..., object]) -> object:
    def wait(self: object, timeout: float | None = None) -> object:
        if not (result := original(self, timeout)):
            timed_out(timeout)
        return result

    return wait


def raising_on_timeout(original: Callable[..., object]) -> object:
    def wait(self: Any, *args: object, **options: object) -> object:
        try:
            return original(self, *args, **options)
        except TimeoutError:
            timed_out(self.gettimeout())
            raise

    return wait


def select(original: Callable[..., Any]) -> object:
    def wait(read: Any, write: Any, error: Any, timeout: float | None = None) -> object:
        if not any(ready := original(read, write, error, timeout)):
            timed_out(timeout)
        return ready

    return wait
