"""Takes Ctrl-C for a search. The program could catch it, or take long to clean up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from signal import SIGINT, default_int_handler
from threading import current_thread, main_thread

from tracer.loop.signals import handler_of, set_handler


@contextmanager
def taking_ctrl_c(stop: Callable[[], object]) -> Iterator[list[int]]:
    """Call `stop` at Ctrl-C, and note the signal in the list. A host's handler is left alone."""
    heard: list[int] = []

    def handler(number: int, _: object) -> None:
        heard.append(number)
        stop()

    is_ours = current_thread() is main_thread() and handler_of(SIGINT) is default_int_handler
    if is_ours:
        set_handler(SIGINT, handler)
    try:
        yield heard
    finally:
        if is_ours:
            set_handler(SIGINT, default_int_handler)
