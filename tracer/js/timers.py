"""Node's ways to call a function later. Each passes any further arguments on to it."""

from __future__ import annotations

from tracer.js.callbacks import call, require_function
from tracer.js.reactions import Handler
from tracer.js.realm import Job, current_realm
from tracer.loop.scheduler import MILLISECOND

_LONGEST_DELAY = 2**31 - 1


class Callback(Job):
    """A plain call. An exception that leaves it ends the run, as it ends Node."""

    __slots__ = ("args", "function")

    def __init__(self, caller: str, function: Handler, args: tuple[object, ...]) -> None:
        require_function(function, caller)
        super().__init__(current_realm())
        self.function = function
        self.args = args

    def perform(self) -> None:
        call(self.function, *self.args)


class Macrotask(Callback):
    """A callback that can be cleared. Set by a promise's executor, it is that promise's source."""

    __slots__ = ()

    def __init__(self, caller: str, function: Handler, args: tuple[object, ...]) -> None:
        super().__init__(caller, function, args)
        if (promise := self.realm.constructing) and promise.source is None:
            promise.source = self


class Immediate(Macrotask):
    __slots__ = ()


class Timeout(Macrotask):
    __slots__ = ("delay", "duration")

    def __init__(self, caller: str, function: Handler, ms: float, args: tuple[object, ...]) -> None:
        if not isinstance(ms, int | float):
            raise TypeError(f"{caller} needs a delay in milliseconds, not {type(ms).__name__}")
        super().__init__(caller, function, args)
        self.delay = (int(ms) if 1 <= ms <= _LONGEST_DELAY else 1) * MILLISECOND
        self._set(self.realm.scheduler.present())

    def _set(self, start: int) -> None:
        scheduler = self.realm.scheduler
        self.duration = scheduler.stretched(self.delay)
        scheduler.schedule(start + self.duration, self)


class Interval(Timeout):
    __slots__ = ()

    def perform(self) -> None:
        began = self.realm.scheduler.present()
        super().perform()
        if not self._cancelled:
            self._set(began)


def next_tick(function: Handler, *args: object) -> None:
    """`process.nextTick`: before the microtasks, unless they are already draining."""
    job = Callback("next_tick", function, args)
    job.realm.scheduler.enqueue("next-tick", job)


def queue_microtask(function: Handler) -> None:
    job = Callback("queue_microtask", function, ())
    job.realm.scheduler.enqueue("microtasks", job)


def set_immediate(function: Handler, *args: object) -> Immediate:
    """Call `function` once the loop has run the timers that are due."""
    job = Immediate("set_immediate", function, args)
    job.realm.scheduler.enqueue("immediates", job)
    return job


def set_timeout(function: Handler, ms: float = 0, *args: object) -> Timeout:
    """Call `function` after `ms` whole milliseconds, and at least one."""
    return Timeout("set_timeout", function, ms, args)


def set_interval(function: Handler, ms: float = 0, *args: object) -> Interval:
    return Interval("set_interval", function, ms, args)


def clear_timeout(timer: Timeout | None) -> None:
    """Cancel a timeout or an interval. Anything else is ignored, as in Node."""
    if isinstance(timer, Timeout):
        _clear(timer)


clear_interval = clear_timeout


def clear_immediate(immediate: Immediate | None) -> None:
    if isinstance(immediate, Immediate):
        _clear(immediate)


def _clear(job: Macrotask) -> None:
    if not job._cancelled:
        job.realm.scheduler.cancel(job)
