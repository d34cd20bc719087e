"""asyncio's handles, as the scheduler's jobs."""

from __future__ import annotations

import asyncio
from asyncio.log import logger
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracer.loop.event_loop import EventLoop


class Handle(asyncio.Handle):
    __slots__ = ()
    _callback: Callable[..., object] | None
    _args: Any
    _context: Context
    _loop: EventLoop
    _repr: str | None
    _source_traceback: list[Any] | None

    def cancel(self) -> None:
        if self._cancelled:
            return
        if self._loop._debug:
            self._repr = repr(self)
        self._loop.scheduler.cancel(self)
        self._callback = self._args = None


class TimerHandle(Handle, asyncio.TimerHandle):
    __slots__ = ()
    _when: float
    # By identity: asyncio's own would compare the arguments, which are the program's objects.
    __eq__ = object.__eq__
    __hash__ = object.__hash__


class DebugHandle(Handle):
    """Reports a slow callback, as asyncio's loop does in debug mode."""

    __slots__ = ()

    def _run(self) -> None:
        loop = self._loop
        began = loop.scheduler.present()
        loop._current_handle = self
        try:
            super()._run()
        finally:
            loop._current_handle = None
        if (took := (loop.scheduler.present() - began) / 1e9) >= loop.slow_callback_duration:
            described = asyncio.base_events._format_handle(self)  # type: ignore[attr-defined]
            logger.warning("Executing %s took %.3f seconds", described, took)


class DebugTimerHandle(DebugHandle, TimerHandle):
    __slots__ = ()
