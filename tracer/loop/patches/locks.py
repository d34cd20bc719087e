"""A `threading.Lock` that records its holder, for the user's code. Libraries keep the real one."""

from __future__ import annotations

import copyreg
import sys
import threading
from _thread import LockType, allocate_lock
from typing import Any, NamedTuple

from tracer.loop.environment import this_thread
from tracer.loop.patches.blocking import before_blocking, timed_out
from tracer.loop.spins.origin import Origin, origin_of

_RECHECK_SECONDS = 0.05


class Hold(NamedTuple):
    """The thread that holds a lock, and the line where it took it."""

    thread: int
    file: str
    line: int
    is_block: bool
    """Whether a `with` took it, so that no other thread will release it."""


class WatchedLock:
    __slots__ = ("__weakref__", "_real", "hold")

    def __init__(self) -> None:
        self._real = allocate_lock()
        self.hold: Hold | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return LockType

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        return self._take(blocking, timeout, is_block=False)

    def __enter__(self) -> bool:
        return self._take(True, -1, is_block=True)

    def _take(self, blocking: bool, timeout: float, *, is_block: bool) -> bool:
        if blocking and timeout == -1:
            if not self._real.acquire(False):
                self.wait()
        elif not self._real.acquire(blocking, timeout):
            timed_out(timeout if blocking else None)
            return False
        taker = sys._getframe(1).f_back or sys._getframe()
        self.hold = Hold(threading.get_ident(), taker.f_code.co_filename, taker.f_lineno, is_block)
        return True

    def wait(self) -> None:
        """Wait for the lock in short stages, as its holder may get stuck later."""
        while not self._real.acquire(timeout=_RECHECK_SECONDS):
            before_blocking(self)

    def release(self) -> None:
        self.hold = None
        self._real.release()

    def __exit__(self, *_: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def __repr__(self) -> str:
        return repr(self._real)

    def __reduce__(self) -> Any:
        return self._real.__reduce__()


class _LockClass(type):
    def __call__(cls) -> object:
        is_observed = this_thread.env and this_thread.env.outside.scheduler.observer
        if is_observed and origin_of(sys._getframe(1).f_globals.get("__name__")) is Origin.USER:
            return WatchedLock()
        return allocate_lock()

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, LockType)


def _by_name(_: object) -> Any:
    from pkgutil import resolve_name

    return resolve_name, ("threading:Lock",)


def lock_class(_: object) -> object:
    return _LockClass("lock", (), {"__module__": "_thread"})


# To a trace and to a fingerprint, it is the real thing.
WatchedLock.__module__, WatchedLock.__name__, WatchedLock.__qualname__ = "_thread", "lock", "lock"
# `multiprocessing` sends `threading.Lock` itself to a manager's process.
copyreg.pickle(_LockClass, _by_name)
