"""Replacements that notice the threads, child processes and signal handlers of a program."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from inspect import unwrap
from itertools import islice
from typing import Any

from tracer.loop.clock import package_of
from tracer.loop.environment import this_thread
from tracer.loop.patches.contacts import before_process

_CONDITION_WAIT = unwrap(threading.Condition.wait).__code__


def start_thread(original: Callable[..., None]) -> object:
    def start(self: threading.Thread) -> None:
        if env := this_thread.env:
            env.adopt(self)
        original(self)

    return start


def start_bare_thread(original: Callable[..., int]) -> object:
    def start(function: Callable[..., object], args: tuple[Any, ...], kwargs: Any = None) -> object:
        if not this_thread.env:
            return original(function, args, kwargs or {})
        thread = threading.Thread(target=function, args=args, kwargs=kwargs, daemon=True)
        thread.start()
        return thread.ident

    return start


def submit(original: Callable[..., Any]) -> object:
    def submit(self: object, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
        if not (env := this_thread.env):
            return original(self, function, *args, **kwargs)

        def work() -> object:
            # The pool may be older than the program, and outlive it.
            env.outside.borrow_worker()
            previous, this_thread.env = this_thread.env, env
            try:
                return function(*args, **kwargs)
            finally:
                this_thread.env = previous

        env.outside.reach("a thread")
        future = original(self, work)
        env.outside.submitted.add(future)
        env.outside.expect_end(future, type(future).done)
        return future

    return submit


def notify(original: Callable[..., None]) -> object:
    def notify(self: Any, n: int = 1) -> None:
        env, woken = this_thread.env, [*islice(self._waiters, max(n, 0))]
        threads = env.foreign_threads() if env and woken else []
        threads = [thread for thread in threads if _waiter_of(thread) in woken]
        # The caller holds the condition's lock, so no thread goes on before it is borrowed.
        original(self, n)
        for thread in threads:
            assert env
            env.borrow(thread, partial(_waits_again, thread, self))

    return notify


def _waiter_of(thread: threading.Thread) -> object:
    """The lock on which a thread sleeps inside `Condition.wait`, or None."""
    top = sys._current_frames().get(thread.ident or 0)
    return top.f_locals.get("waiter") if top and top.f_code is _CONDITION_WAIT else None


def _waits_again(thread: threading.Thread, condition: Any) -> bool:
    return not thread.is_alive() or _waiter_of(thread) in condition._waiters


def popen(original: Callable[..., None]) -> object:
    def __init__(self: Any, *args: object, **kwargs: object) -> None:
        before_process()
        original(self, *args, **kwargs)
        if env := this_thread.env:
            # asyncio reaps its own children, and listens for their end until it has.
            is_asyncio = package_of(sys._getframe(1)) == "asyncio"
            env.outside.expect("a subprocess", lambda: is_asyncio or self.poll() is not None)

    return __init__


def start_process(original: Callable[..., None]) -> object:
    active_children = sys.modules["multiprocessing.process"].active_children

    def start(self: object) -> None:
        before_process()
        original(self)
        if env := this_thread.env:
            env.outside.expect("a subprocess", lambda: self not in active_children())

    return start


def fork(original: Callable[[], int]) -> object:
    def fork() -> int:
        before_process()
        child = original()
        # `start_process` counts the children of `multiprocessing`.
        if (env := this_thread.env) and package_of(sys._getframe(1)) != "multiprocessing":
            env.outside.expect("a subprocess", partial(_has_ended, child))
        return child

    return fork


def _has_ended(child: int) -> bool:
    """Whether a child process has ended. It is left for the program to reap."""
    if sys.platform == "win32" or (sys.platform == "darwin" and sys.version_info < (3, 13)):
        return True  # There is no `waitid`, so forks are not watched.
    try:
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return True


def set_signal_handler(original: Callable[..., object]) -> object:
    module = sys.modules["signal"]

    def signal(number: int, handler: object) -> object:
        previous = original(number, handler)
        is_own = package_of(sys._getframe(1)) not in ("asyncio", "tracer")
        is_handler = callable(handler) and handler is not module.default_int_handler
        if (env := this_thread.env) and is_own and is_handler:
            env.outside.expect("a signal handler", lambda: module.getsignal(number) is not handler)
        return previous

    return signal
