"""Gives an installed program the scheduler's loop however it asks for one, and notices others."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from functools import wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any

from tracer.loop.clock import Clock, package_of
from tracer.loop.outside import here
from tracer.loop.patches.patching import BuiltIn, Patch, Patches

if TYPE_CHECKING:
    from tracer.loop.event_loop import EventLoop

_UNSET = object()


class Loops:
    """The loops of one installed program, which share its clock."""

    def __init__(self, clock: Clock) -> None:
        self.current: object = _UNSET
        self._clock = clock
        self._open: list[EventLoop] = []

    def new(self, named: type | None = None) -> EventLoop:
        """With `named`, the loop passes for an instance of that class."""
        from tracer.loop.event_loop import EventLoop, NamedLoop

        loop: Any = object.__new__(NamedLoop if named else EventLoop)
        loop._named = named
        EventLoop.__init__(loop, self._clock, self._open[0].serials if self._open else None)
        self._open = [*(other for other in self._open if not other.is_closed()), loop]
        return self._open[-1]

    def close(self) -> None:
        for loop in self._open:
            if not (loop.is_closed() or loop.is_running()):
                loop.abandon()
                loop.close()


class _Installed(threading.local):
    loops: Loops | None = None


on_this_thread = _Installed()


class _Policy:
    """Gives a program our loops, and leaves the current loop of its caller as it was."""

    def __init__(self, loops: Loops, real: object) -> None:
        self._loops, self.real = loops, real

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """It passes for the real one, so a program can put it back with `set_event_loop_policy`."""
        return type(self.real)

    def new_event_loop(self) -> EventLoop:
        return self._loops.new()

    def set_event_loop(self, loop: object) -> None:
        self._loops.current = loop

    def get_event_loop(self) -> object:
        loops = self._loops
        if loops.current is _UNSET:
            loops.current = loops.new() if sys.version_info < (3, 14) else None
        if loops.current is None:
            thread = threading.current_thread().name
            raise RuntimeError(f"There is no current event loop in thread {thread!r}.")
        return loops.current

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)


def _policy() -> Iterator[Patch]:
    """Where asyncio has policies, they keep the current loop, so a program gets one of its own."""
    events = sys.modules["asyncio.events"]
    name = "_get_event_loop_policy" if sys.version_info >= (3, 14) else "get_event_loop_policy"
    if not (function := getattr(events, name, None)):
        return
    original = FunctionType(function.__code__, vars(events))

    def get_policy() -> object:
        policy = original()
        real = policy.real if type(policy) is _Policy else policy
        return _Policy(loops, real) if (loops := on_this_thread.loops) else real

    yield events, "_event_loop_policy", original()  # One that the program sets goes with it.
    # asyncio's C half keeps the function itself, so its body is replaced and not its name.
    yield events, "_get_tracer_policy", get_policy
    yield function, "__code__", (lambda: globals()["_get_tracer_policy"]()).__code__


def _by_name(base: Any) -> Iterator[Patch]:
    """A call of asyncio's or uvloop's own class gives our loop. A subclass may do anything."""
    if "__new__" not in vars(base):
        # It stays, since a class that once had a `__new__` cannot inherit the fast one again.
        inherited = base.__new__
        base.__new__ = lambda cls, *_, **__: inherited(cls)
    original = base.__new__

    def __new__(cls: type, *args: object, **options: object) -> object:
        is_stock = cls.__module__.partition(".")[0] in ("asyncio", "uvloop")
        has_stock_parts = all(
            type(part).__module__.startswith(("builtins", "selectors", "asyncio"))
            for part in (*args, *options.values())
        )
        if on_this_thread.loops and is_stock and has_stock_parts:
            return on_this_thread.loops.new(cls)
        return original(cls)

    yield base, "__new__", __new__


def _starts(loop: object) -> None:
    if not (here.outside and (seal := here.outside.seal)):
        return
    if threading.get_ident() != here.outside.home:
        seal.unseen_loop("an event loop on another thread")
    elif not hasattr(loop, "serials"):
        name = "another library" if loop is None else f"class {type(loop).__name__}"
        seal.unseen_loop(f"an event loop of {name}")


def _any_loop() -> Iterator[Patch]:
    """Every event loop, trio's too, takes over the async generators as it starts."""
    original = sys.set_asyncgen_hooks

    @wraps(original)
    def set_asyncgen_hooks(*args: Any, **hooks: Any) -> None:
        if (first := hooks.get("firstiter")) and package_of(sys._getframe(1)) != "tracer":
            _starts(getattr(first, "__self__", None))
        original(*args, **hooks)

    yield sys, "set_asyncgen_hooks", BuiltIn(set_asyncgen_hooks)


def _asyncio() -> Iterator[Patch]:
    yield from _policy()
    yield from _by_name(sys.modules["asyncio"].BaseEventLoop)


def _uvloop() -> Iterator[Patch]:
    loop = sys.modules["uvloop"].Loop
    original = loop.run_forever

    def run_forever(self: object) -> None:
        _starts(self)
        original(self)

    yield from _by_name(loop)
    yield loop, "run_forever", run_forever


LOOP_PATCHES = (Patches("sys", _any_loop), Patches("asyncio", _asyncio), Patches("uvloop", _uvloop))
