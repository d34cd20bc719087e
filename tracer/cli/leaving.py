"""Ends the process even if a program that was stopped has left threads behind."""

import os
import threading

from tracer.trace.model import Trace

_STOPPING = {"limit", "deadlock", "starvation", "busy-wait"}
_GRACE_SECONDS = 1.0

_was_stopped = threading.Event()


def note_how_it_ended(trace: Trace) -> None:
    if any(finding.kind in _STOPPING for finding in trace.findings):
        _was_stopped.set()


def leave_soon(status: int) -> None:
    """Python waits for threads at exit, and these may be waiting for the program for ever."""
    if _was_stopped.is_set() and threading.active_count() > 1:
        timer = threading.Timer(_GRACE_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
