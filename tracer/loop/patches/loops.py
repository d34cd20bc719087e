"""Replacements that give a program our event loop however it asks for one, and notice others."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from tracer.classes import module_of
from tracer.loop.clock import package_of
from tracer.loop.environment import home_loop_maker, home_loops, this_thread
from tracer.loop.observer import Halt


def new_event_loop(original: Callable[[], object]) -> object:
    return lambda: loops.new() if (loops := home_loops()) else original()


def get_event_loop(original: Callable[..., object]) -> object:
    from tracer.loop.asyncio_internals import running_loop

    def get(*args: object, **options: object) -> object:
        if loops := home_loops():
            return running_loop() or loops.get_current()
        return original(*args, **options)

    return get


def set_event_loop(original: Callable[..., None]) -> object:
    def set_(*args: object, **options: object) -> None:
        if loops := home_loops():
            *_, loops.current = *args, *options.values()  # A policy's method also gets `self`.
        else:
            original(*args, **options)

    return set_


def construct(original: Callable[[type], object]) -> object:
    """Calling asyncio's or uvloop's own class gives our loop. A subclass may do anything, so it
    is left alone. A class that once had a `__new__` cannot inherit the built-in one again."""

    def __new__(cls: type, *args: object, **options: object) -> object:
        is_stock = module_of(cls).partition(".")[0] in ("asyncio", "uvloop")
        has_stock_parts = all(
            module_of(type(part)).startswith(("builtins", "selectors", "asyncio"))
            for part in (*args, *options.values())
        )
        if is_stock and has_stock_parts and (make_loop := home_loop_maker()):
            return make_loop(cls)
        return original(cls)

    return __new__


def set_asyncgen_hooks(original: Callable[..., None]) -> object:
    def set_hooks(*args: object, **hooks: object) -> None:
        if (first := hooks.get("firstiter")) and package_of(sys._getframe(1)) != "tracer":
            _loop_starts(getattr(first, "__self__", None))
        original(*args, **hooks)

    return set_hooks


def run_forever(original: Callable[[Any], None]) -> object:
    def run(self: object) -> None:
        _loop_starts(self)
        original(self)

    return run


def _wind_down(loop: Any) -> None:
    """Stop a refused loop before it runs anything. An exception would leave it half started."""
    vars(threading.current_thread())["_invoke_excepthook"] = lambda _: None
    if loop is None:
        raise Halt
    for task in sys.modules["asyncio"].all_tasks(loop):
        task.cancel()
    loop.call_soon(loop.stop)


def _loop_starts(loop: object) -> None:
    if not ((env := this_thread.env) and env.seal):
        return
    if not env.is_home():
        try:
            env.seal.unseen_loop("an event loop on another thread")
        except Halt:
            _wind_down(loop)
    elif not hasattr(loop, "serials"):
        name = "another library" if loop is None else f"class {type(loop).__name__}"
        env.seal.unseen_loop(f"an event loop of {name}")
