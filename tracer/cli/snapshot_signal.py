"""Saves the recording so far on SIGUSR1, while the program goes on."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING

from tracer.loop.environment import as_host
from tracer.loop.signals import handler_of, set_handler
from tracer.trace.errors import TracerError

if TYPE_CHECKING:
    from tracer.sessions import AnySession


@contextmanager
def saving_on_signal(destination: str | PathLike[str], session: AnySession) -> Iterator[None]:
    """A program that sets its own handler for the signal takes it over."""

    def save() -> None:
        try:
            (trace := session.trace()).save(destination)
            session.announce(f"tracer: saved {len(trace):,} steps to {destination}")
        except TracerError as error:
            session.announce(f"tracer: {error}")

    number = getattr(signal, "SIGUSR1", None)
    if number and handler_of(number) == signal.SIG_DFL:
        set_handler(number, lambda *_: as_host(save))
    try:
        yield
    finally:
        if number:  # One that comes while the last trace is being saved must not end the process.
            set_handler(number, lambda *_: None)
