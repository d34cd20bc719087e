"""Gives Ctrl-C to a program that listens for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from signal import SIGINT, default_int_handler
from threading import current_thread, main_thread

from tracer.loop.signals import handler_of, set_handler


@contextmanager
def offering_ctrl_c(takes: Callable[[], bool]) -> Iterator[None]:
    """The first Ctrl-C raises nothing if the program `takes` it. A host's handler is left alone."""

    def handler(*_: object) -> None:
        set_handler(SIGINT, default_int_handler)
        if not takes():
            raise KeyboardInterrupt

    if current_thread() is main_thread() and handler_of(SIGINT) is default_int_handler:
        set_handler(SIGINT, handler)
    try:
        yield
    finally:
        if handler_of(SIGINT) is handler:
            set_handler(SIGINT, default_int_handler)
