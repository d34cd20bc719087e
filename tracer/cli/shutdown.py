"""Keeps the process alive until its trace is saved, and ends it soon after."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.sessions import AnySession

_GRACE_SECONDS = 1.0


class Termination:
    """Makes SIGTERM and SIGHUP stop the run and not the process, which can then save the trace."""

    def __init__(self) -> None:
        self.status = 0
        """The exit status that stands for the signal, once one has come."""
        self._session: AnySession | None = None
        self._signals = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]

    @contextmanager
    def deferred(self) -> Iterator[None]:
        for number in self._signals:
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, self._on_signal)
        if hasattr(os, "register_at_fork"):  # A pool ends its workers with SIGTERM.
            os.register_at_fork(after_in_child=self._restore_defaults)
        try:
            yield
        finally:
            self._restore_defaults()

    @contextmanager
    def plugin(self, session: AnySession) -> Iterator[None]:
        self._session = session
        yield

    def _restore_defaults(self) -> None:
        for number in self._signals:
            if signal.getsignal(number) == self._on_signal:
                signal.signal(number, signal.SIG_DFL)

    def _on_signal(self, number: int, _: object) -> None:
        self.status = 128 + number
        if self._session and not self._session.journal.closed:
            self._session.stop(f"stopped by {signal.Signals(number).name}")


def exit_soon(status: int) -> None:
    """Force the exit after a grace period, as a stopped program's threads may never end."""

    def force_exit() -> None:
        if _has_threads():
            os._exit(status)

    if _has_threads():
        timer = threading.Timer(_GRACE_SECONDS, force_exit)
        timer.daemon = True
        timer.start()


def _has_threads() -> bool:
    return any(not t.daemon and t is not threading.main_thread() for t in threading.enumerate())
