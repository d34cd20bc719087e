"""A run changes process-wide things, such as the clock, so a process has one at a time."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tracer.trace.errors import TracerError

_lock = threading.RLock()
_in_child: list[Callable[[], None]] = []


@contextmanager
def exclusive(stop_recording: Callable[[], None]) -> Iterator[None]:
    """If the program forks, the child calls `stop_recording`: nobody would read its trace."""
    with _lock:
        if _in_child:
            raise TracerError(
                "the traced program starts a recording of its own."
                ' Put that call under `if __name__ == "__main__":`'
            )
        _in_child.append(stop_recording)
        try:
            yield
        finally:
            _in_child.clear()


def _after_fork() -> None:
    for stop_recording in _in_child:
        stop_recording()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
