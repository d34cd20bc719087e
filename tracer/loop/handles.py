"""asyncio's handles, as the scheduler's jobs."""

from __future__ import annotations

import asyncio
from asyncio import format_helpers
from asyncio.log import logger
from contextvars import Context
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracer.loop.event_loop import EventLoop


class Handle(asyncio.Handle):
    """Made empty and filled in by the loop, which saves a call in the hottest code of all."""

    __slots__ = ()
    __init__ = object.__init__
    _callback: Any
    _args: Any
    _context: Context
    _loop: EventLoop
    _repr: Any = None
    _source_traceback: Any = None

    def cancel(self) -> None:
        if self._cancelled:
            return
        self._loop.scheduler.cancel(self)
        self._callback = self._args = None

    def _run(self) -> None:
        try:
            # Unpacking is slow, and a task's steps have one argument or none.
            if not (args := self._args):
                self._context.run(self._callback)
            elif len(args) == 1:
                self._context.run(self._callback, args[0])
            else:
                self._context.run(self._callback, *args)
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:
            self._report(error)
        del self, args  # A traceback may hold this frame, which must not keep the task alive.

    def _report(self, error: BaseException) -> None:
        source = vars(format_helpers)["_format_callback_source"](self._callback, self._args)
        context = {"message": f"Exception in callback {source}", "exception": error, "handle": self}
        if self._source_traceback:
            context["source_traceback"] = self._source_traceback
        self._loop.call_exception_handler(context)


class TimerHandle(Handle, asyncio.TimerHandle):
    __slots__ = ()
    _when: float
    # By identity: asyncio's own would compare the arguments, which are the program's objects.
    __eq__ = object.__eq__
    __hash__ = object.__hash__


class FullHandle(Handle):
    """Has the two fields that only debug mode needs, and the others do without."""

    __slots__ = ()
    _repr = vars(asyncio.Handle)["_repr"]
    _source_traceback = vars(asyncio.Handle)["_source_traceback"]

    def cancel(self) -> None:
        if self._loop._debug:
            self._repr = repr(self)
        super().cancel()


class DebugHandle(FullHandle):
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
        del self  # As in `Handle._run`.


class DebugTimerHandle(DebugHandle, TimerHandle):
    __slots__ = ()
