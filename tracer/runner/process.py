"""Gives a run what a process of its own would have, and takes it back afterwards."""

from __future__ import annotations

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from tracer.classes import module_of
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.loop.signals import handler_of, set_handler
from tracer.recording.heap.collector import own_garbage
from tracer.recording.rewrite.instrument import deeper_recursion
from tracer.runner.exit_handlers import ExitHandlers

if TYPE_CHECKING:
    from concurrent.futures import Future

_HOOK_FRAMES = 30


class Process:
    """Unless `whole_program`, the run is one call in a process that goes on, as a cell is."""

    def __init__(self, argv: Sequence[str], files: Container[str], *, whole_program: bool) -> None:
        self._argv = list(argv)
        self._whole_program = whole_program
        self._exit_handlers = ExitHandlers(files, whole_program=whole_program)
        self._older_threads = set(threading.enumerate())
        self._older_handlers = {ref for ref in _log_handlers() if ref()}
        self._script_ended = threading.Event()

    @contextmanager
    def installed(self) -> Iterator[None]:
        saved = sys.argv, sys.unraisablehook, sys.excepthook
        thread_hook = threading.excepthook
        sys.argv = self._argv
        try:
            with (
                own_garbage(),
                deeper_recursion(_depth() + _HOOK_FRAMES),
                warnings.catch_warnings(),
                chdir("."),
                _own_signals(),
                self._exit_handlers.installed(),
                self._own_main_thread(),
                _own_logs(self._older_handlers),
            ):
                yield
        finally:
            threading.excepthook = thread_hook
            sys.argv, sys.unraisablehook, sys.excepthook = saved

    def join_threads(self, submitted: Iterable[Future[object]]) -> None:
        """Wait for the program's threads, and the work given to pools, as Python's exit does."""
        self._script_ended.set()
        while waits := [*self._joins(), *(w.exception for w in [*submitted] if not w.done())]:
            for wait in waits:
                with suppress(Exception):  # Work may be cancelled meanwhile.
                    wait()

    def exit(self, failed: Callable[[Exception], None]) -> None:
        """Call the exit handlers, close the logs and flush. `failed` hears of a handler's error."""
        self._exit_handlers.run(failed)
        for ref in reversed(_log_handlers()):
            if (handler := ref()) and ref not in self._older_handlers:
                if self._whole_program:
                    logging.shutdown([ref])
                else:
                    _flush(handler)
        for stream in (sys.stdout, sys.stderr):
            try:
                _flush(stream)
            except OSError as error:  # The program has put a file of its own there.
                failed(error.with_traceback(None))

    @contextmanager
    def _own_main_thread(self) -> Iterator[None]:
        """To the program's threads, the main one ends with the script."""
        main, ended = threading.main_thread(), self._script_ended

        def is_programs() -> bool:
            return threading.current_thread() not in self._older_threads

        def join(timeout: float | None = None) -> None:
            (ended.wait if is_programs() else partial(type(main).join, main))(timeout)

        def is_alive() -> bool:
            return not ended.is_set() if is_programs() else type(main).is_alive(main)

        with PatchSet(
            table.MAIN_THREAD.using(lambda _: join, "_main_thread.join"),
            table.MAIN_THREAD.using(lambda _: is_alive, "_main_thread.is_alive"),
        ):
            try:
                yield
            finally:
                ended.set()

    def _joins(self) -> Iterator[Callable[[], object]]:
        for thread in set(threading.enumerate()) - self._older_threads:
            # An executor's idle workers would wait for ever; Python tells them to stop.
            target = getattr(thread, "_target", None)
            home = getattr(target, "__module__", "") or module_of(type(thread))
            if not thread.daemon and not home.startswith("concurrent.futures"):
                yield thread.join


@contextmanager
def _own_signals() -> Iterator[None]:
    """Ctrl-C and `kill` must not go on calling a program that is over."""
    handlers = {number: handler_of(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None and handler_of(number) is not handler:
                    set_handler(number, handler)


def _flush(stream: Any) -> None:
    with suppress(AttributeError, ValueError):  # The program has closed or replaced it.
        stream.flush()


def _log_handlers() -> list[Callable[[], logging.Handler | None]]:
    """Weak references to every handler, oldest first."""
    return [*vars(logging)["_handlerList"]]


@contextmanager
def _own_logs(older: Container[object]) -> Iterator[None]:
    """`logging.basicConfig` works as in a new process, and the program's handlers go with it."""
    root = logging.root
    handlers, level, root.handlers = root.handlers, root.level, []
    disabled = root.manager.disable
    if level != logging.WARNING:
        root.setLevel(logging.WARNING)
    try:
        yield
    finally:
        root.handlers = handlers
        if root.manager.disable != disabled:
            logging.disable(disabled)
        if root.level != level:
            root.setLevel(level)
        if added := [ref() for ref in _log_handlers() if ref() and ref not in older]:
            for logger in list(root.manager.loggerDict.values()):
                for handler in list(getattr(logger, "handlers", ())):
                    if handler in added and not isinstance(handler, logging.NullHandler):
                        logger.removeHandler(handler)  # type: ignore[union-attr]


def _depth() -> int:
    depth, frame = 0, sys._getframe().f_back
    while frame:
        depth, frame = depth + 1, frame.f_back
    return depth
