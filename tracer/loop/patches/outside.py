"""Notices the ways out of a program that do not pass through its loop."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from tracer.loop.clock import package_of
from tracer.loop.outside import here
from tracer.loop.patches.contacts import before_process
from tracer.loop.patches.patching import Patch, Patches

if TYPE_CHECKING:
    from subprocess import Popen


def _threads() -> Iterator[Patch]:
    original = threading.Thread.start

    def start(self: threading.Thread) -> None:
        if outside := here.outside:
            outside.adopt(self)
        original(self)

    yield threading.Thread, "start", start


def _bare_threads() -> Iterator[Patch]:
    original = _thread.start_new_thread

    def start(function: Callable[..., object], args: tuple[Any, ...], kwargs: Any = None) -> object:
        if not here.outside:
            return original(function, args, kwargs or {})
        thread = threading.Thread(target=function, args=args, kwargs=kwargs, daemon=True)
        thread.start()
        return thread.ident

    yield _thread, "start_new_thread", start


def _pools() -> Iterator[Patch]:
    pool = sys.modules["concurrent.futures.thread"].ThreadPoolExecutor
    original = pool.submit

    def submit(self: object, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
        if not (outside := here.outside):
            return original(self, function, *args, **kwargs)

        def work() -> object:
            # The pool may be older than the program, and outlive it.
            outside.borrow_worker()
            owner, here.outside = here.outside, outside
            try:
                return function(*args, **kwargs)
            finally:
                here.outside = owner

        outside.reach("a thread")
        future = original(self, work)
        outside.submitted.add(future)
        outside.expect_end(future, type(future).done)
        return future

    yield pool, "submit", submit


def _subprocesses() -> Iterator[Patch]:
    popen = sys.modules["subprocess"].Popen
    original = popen.__init__

    def __init__(self: Popen[Any], *args: Any, **kwargs: Any) -> None:
        before_process()
        original(self, *args, **kwargs)
        if outside := here.outside:
            # asyncio reaps its own children, and listens for their end until it has.
            is_asyncio = package_of(sys._getframe(1)) == "asyncio"
            outside.expect("a subprocess", lambda: is_asyncio or self.poll() is not None)

    yield popen, "__init__", __init__


def _processes() -> Iterator[Patch]:
    module = sys.modules["multiprocessing.process"]
    original = module.BaseProcess.start

    def start(self: object) -> None:
        before_process()
        original(self)
        if outside := here.outside:
            outside.expect("a subprocess", lambda: self not in module.active_children())

    yield module.BaseProcess, "start", start


def _forks() -> Iterator[Patch]:
    if sys.platform == "win32":
        return
    original = os.fork

    def fork() -> int:
        before_process()
        child = original()
        # `multiprocessing`'s children are counted by `_processes`.
        if (outside := here.outside) and package_of(sys._getframe(1)) != "multiprocessing":
            outside.expect("a subprocess", partial(_has_ended, child))
        return child

    yield os, "fork", fork


def _has_ended(child: int) -> bool:
    """It is left for the program to reap."""
    if sys.platform == "win32" or (sys.platform == "darwin" and sys.version_info < (3, 13)):
        return True  # There is no `waitid`, so forks are not watched.
    try:
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return True


def _signals() -> Iterator[Patch]:
    module = sys.modules["signal"]
    original = module.signal

    def signal(number: int, handler: object) -> object:
        previous = original(number, handler)
        is_own = package_of(sys._getframe(1)) not in ("asyncio", "tracer")
        is_handler = callable(handler) and handler is not module.default_int_handler
        if (outside := here.outside) and is_own and is_handler:
            outside.expect("a signal handler", lambda: module.getsignal(number) is not handler)
        return previous

    yield module, "signal", signal


OUTSIDE_PATCHES = (
    Patches("threading", _threads),
    Patches("_thread", _bare_threads),
    Patches("concurrent.futures.thread", _pools),
    Patches("subprocess", _subprocesses),
    Patches("multiprocessing.process", _processes),
    Patches("signal", _signals),
    *([Patches("os", _forks)] if hasattr(os, "waitid") else []),
)

if sys.platform != "win32":
    # A forked child is a program of its own, in real time.
    os.register_at_fork(after_in_child=lambda: setattr(here, "outside", None))
