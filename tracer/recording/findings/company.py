"""Whether a thread or a signal could change the program's state at any moment."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Container
from typing import TYPE_CHECKING

from tracer.loop.outside import is_pool_code, real_sleep
from tracer.recording.signals import handler_of

if TYPE_CHECKING:
    from tracer.recording.session import Session

_REAL_SECONDS_TO_WAKE = 0.05


def has_signal_handler(session: Session) -> bool:
    handlers = map(handler_of, signal.valid_signals())
    codes = (getattr(getattr(each, "func", each), "__code__", None) for each in handlers)
    # asyncio installs a stand-in for each handler that is added to a loop.
    return any(
        code.co_filename in session.files or code.co_name == "_sighandler_noop"
        for code in filter(None, codes)
    )


def has_thread(besides: Container[threading.Thread]) -> bool:
    """Whether there is a thread, other than an executor's that has nothing to do."""
    threads = [each for each in threading.enumerate() if each not in besides]
    if threads and all(map(_awaits_work, threads)):
        # One that has just been given work looks idle until it wakes.
        real_sleep(_REAL_SECONDS_TO_WAKE)
    return not all(map(_awaits_work, threads))


def _awaits_work(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and is_pool_code(frame.f_code)
