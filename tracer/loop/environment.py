"""Tells which program the current thread works for. Every patched function asks this first."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

from tracer.loop.clock import Clock
from tracer.loop.outside import Outside
from tracer.loop.seal import Seal

T = TypeVar("T")


class Loops(Protocol):
    """The event loops of an installed program."""

    current: object

    def new(self, named: type | None = None) -> Any: ...

    def get_current(self) -> object: ...


@dataclass
class Environment:
    """What the threads of one program share. Only an installed program has more than `outside`."""

    outside: Outside
    clock: Clock | None = None
    seal: Seal | None = None
    loops: Loops | None = None
    """Without it, asyncio keeps the current loop and chooses a new one's class, as for a test."""
    make_loop: Callable[[type | None], Any] | None = None
    """Makes one of our loops in place of an instance of asyncio's or uvloop's class."""

    def is_home(self) -> bool:
        """Whether the current thread is the one that runs the scheduler."""
        return self.outside.home == threading.get_ident()

    def adopt(self, thread: threading.Thread) -> None:
        """Make a thread the program's."""
        _owners[thread] = self
        self.outside.expect_thread(thread)

    def foreign_threads(self) -> list[threading.Thread]:
        """The threads that are neither the scheduler's nor started by the program."""
        others = (each for each in threading.enumerate() if each.ident != self.outside.home)
        return [each for each in others if _owners.get(each) is not self]

    def borrow(self, thread: threading.Thread, is_done: Callable[[], bool]) -> None:
        """Count a foreign thread that the program has woken as outstanding, until `is_done`."""
        self.outside.expect("a thread", is_done)
        if thread in _owners:
            _borrowers[thread] = self


_owners: WeakKeyDictionary[threading.Thread, Environment] = WeakKeyDictionary()
_borrowers: WeakKeyDictionary[threading.Thread, Environment] = WeakKeyDictionary()
"""For a thread that an earlier run has left behind, the program that it works for now."""


class _ThisThread(threading.local):
    env: Environment | None = None

    def __init__(self) -> None:
        # A thread first gets here as it announces its start, before `current_thread` knows it.
        own = (each for each in threading.enumerate() if each.ident == threading.get_ident())
        self.env = next(filter(None, map(_owners.get, own)), None)


this_thread = _ThisThread()


def home_clock() -> Clock | None:
    """The clock of the installed program whose scheduler this thread runs."""
    return env.clock if (env := this_thread.env) and env.is_home() else None


def home_loops() -> Loops | None:
    """The event loops of the installed program whose scheduler this thread runs."""
    return env.loops if (env := this_thread.env) and env.is_home() else None


def home_loop_maker() -> Callable[[type | None], Any] | None:
    """What makes the event loops of the program whose scheduler this thread runs."""
    return env.make_loop if (env := this_thread.env) and env.is_home() else None


def as_host(function: Callable[..., T], *args: object, **options: object) -> T:
    """Make a call that is not the program's: it sees the real clock, and is no contact."""
    previous, this_thread.env = this_thread.env, None
    try:
        return function(*args, **options)
    finally:
        this_thread.env = previous


def join_borrower() -> None:
    """Have a thread that was just woken work for the program that woke it, if its own is over."""
    if _borrowers and (env := this_thread.env) and env.clock is None:
        this_thread.env = _borrowers.get(threading.current_thread(), env)


def was_started_by_a_run(thread: threading.Thread) -> bool:
    return thread in _owners


if sys.platform != "win32":
    # A forked child is a program of its own, in real time.
    os.register_at_fork(after_in_child=lambda: setattr(this_thread, "env", None))
