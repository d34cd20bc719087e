"""How the process ends: not before a trace is saved, and not long after."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.runner.session import Session

_GRACE_SECONDS = 1.0


class Kill:
    """Has `kill`, `timeout` or a closed terminal stop the run, and leave the process to save it."""

    def __init__(self) -> None:
        self.status = 0
        """The exit status that stands for the signal, once one has come."""
        self._session: Session | None = None
        self._signals = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]

    @contextmanager
    def put_off(self) -> Iterator[None]:
        for number in self._signals:
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, self._on_signal)
        if hasattr(os, "register_at_fork"):  # A pool ends its workers with SIGTERM.
            os.register_at_fork(after_in_child=self._allow)
        try:
            yield
        finally:
            self._allow()

    @contextmanager
    def stops(self, session: Session) -> Iterator[None]:
        self._session = session
        yield

    def _allow(self) -> None:
        for number in self._signals:
            if signal.getsignal(number) == self._on_signal:
                signal.signal(number, signal.SIG_DFL)

    def _on_signal(self, number: int, _: object) -> None:
        self.status = 128 + number
        if self._session and not self._session.journal.closed:
            self._session.stop(f"stopped by {signal.Signals(number).name}")


def leave_soon(status: int) -> None:
    """Python waits for threads at exit, and those of a stopped program may never end."""

    def leave() -> None:
        if _has_threads():
            os._exit(status)

    if _has_threads():
        timer = threading.Timer(_GRACE_SECONDS, leave)
        timer.daemon = True
        timer.start()


def _has_threads() -> bool:
    return any(not t.daemon and t is not threading.main_thread() for t in threading.enumerate())
