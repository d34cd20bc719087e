"""Lets `os._exit` end a run with its trace kept, and one Ctrl-C reach a loop that is blocked."""

from __future__ import annotations

import operator
import os
import signal
import sys
import threading
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.loop.signals import handler_of, set_handler
from tracer.recording.journal import Journal
from tracer.trace.events import Tick

_PATIENCE_SECONDS = 1.0
_EXIT_SIGNAL = getattr(signal, "SIGURG", None)
"""Wakes the program when a thread has ended it. SIGINT may be ignored, or have a handler."""


@contextmanager
def stopping(journal: Journal) -> Iterator[None]:
    stopper = _Stopper(journal)

    def _exit(status: int) -> NoReturn:
        stopper.exit(status)

    with PatchSet(table.EXIT.using(lambda _: _exit), table.CTRL_C.using(stopper.on_sigint)):
        try:
            yield
        finally:
            stopper.close()


class _Stopper:
    def __init__(self, journal: Journal) -> None:
        self.real_exit = os._exit
        self._journal: Journal | None = journal
        self._process, self._thread = os.getpid(), threading.get_ident()
        self._hosts_threads = set(sys._current_frames()) - {self._thread}
        self._running = threading.Lock()
        self._running.acquire()
        self._takes_signals = self._thread == threading.main_thread().ident
        if _EXIT_SIGNAL and self._takes_signals and handler_of(_EXIT_SIGNAL) == signal.SIG_DFL:
            set_handler(_EXIT_SIGNAL, self._on_exit_signal)

    def close(self) -> None:
        self._journal = None
        self._running.release()
        if _EXIT_SIGNAL and handler_of(_EXIT_SIGNAL) == self._on_exit_signal:
            set_handler(_EXIT_SIGNAL, int(signal.SIG_DFL))

    def exit(self, status: int) -> NoReturn:
        """A forked child, or a watchdog of the host's such as pytest-timeout, means the process."""
        journal, thread = self._journal, threading.get_ident()
        if not journal or os.getpid() != self._process or thread in self._hosts_threads:
            self.real_exit(status)
        if not journal.closed:
            journal.error = SystemExit(operator.index(status))
            journal.exit_status = operator.index(status) % 256
        if thread != self._thread:
            self._signal_until(_EXIT_SIGNAL, lambda: False)
        journal.halt()

    def on_sigint(self, cancel_main_task: Callable[..., None]) -> object:
        """On Ctrl-C, `asyncio.run` only cancels its main task, which a blocked loop never hears."""

        def on_sigint(*args: object, **options: object) -> None:
            cancel_main_task(*args, **options)
            if self._journal:
                journal, since = self._journal, self._journal.step + 1

                def has_ticked() -> bool:
                    return Tick in map(type, journal.events[journal.index(since) :])

                self._signal_until(signal.SIGINT, has_ticked)

        return on_sigint

    def _on_exit_signal(self, *_: object) -> None:
        if self._journal and self._journal.closed:
            self._journal.halt()

    def _signal_until(self, number: int | None, is_heard: Callable[[], bool]) -> None:
        def watch(number: int) -> None:
            while not self._running.acquire(timeout=_PATIENCE_SECONDS):
                if is_heard():
                    return
                if sys.platform == "win32":
                    signal.raise_signal(number)  # Python runs its handler on the main thread.
                else:
                    signal.pthread_kill(self._thread, number)
            self._running.release()

        if number and self._takes_signals:
            # The unpatched function, so that the thread does not count as the program's.
            start_new_thread(watch, (number,))
