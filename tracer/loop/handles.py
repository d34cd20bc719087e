"""asyncio's handles, as the scheduler's jobs."""

from __future__ import annotations

import asyncio
from asyncio.log import logger
from contextvars import Context
from typing import Any

from tracer.loop.asyncio_internals import format_callback, format_handle


class Handle(asyncio.Handle):
    """A handle that the loop creates empty and fills in, which saves a call in its hottest code."""

    __slots__ = ()
    __init__ = object.__init__
    _callback: Any
    _args: Any
    _context: Context
    _loop: Any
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
        source = format_callback(self._callback, self._args)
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
    """A handle with the two fields that only debug mode needs."""

    __slots__ = ()
    _repr = vars(asyncio.Handle)["_repr"]
    _source_traceback = vars(asyncio.Handle)["_source_traceback"]

    def cancel(self) -> None:
        if self._loop._debug:
            self._repr = repr(self)
        super().cancel()


class DebugHandle(FullHandle):
    """A handle that reports a slow callback, as asyncio's loop does in debug mode."""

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
            described = format_handle(self)
            logger.warning("Executing %s took %.3f seconds", described, took)
        del self  # As in `Handle._run`.


class DebugTimerHandle(DebugHandle, TimerHandle):
    __slots__ = ()
