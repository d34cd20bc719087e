"""Gives each thread its hooks: the scheduler's thread has quicker ones than the others."""

import threading
from collections.abc import Iterable
from operator import attrgetter
from typing import Any
from weakref import WeakSet

from tracer.loop.observer import Halt
from tracer.recording.hooks.fuel import Empty, Gauges
from tracer.recording.hooks.objects import Hooks

_nothing: Any = staticmethod(lambda *_: None)
_first: Any = staticmethod(lambda *args: args[0])
_last: Any = staticmethod(lambda *args: args[-1])


class Idle:
    """Hooks that do nothing, for code that outlives its run or goes to another process."""

    shows_turns = False
    line = spend = spend_light = block = callback = enter = enter_module = leave = _nothing
    stored = unbind = hold = rescan = returned = recover = raised = _nothing
    result = yielding = resumed = closure = items = attributes = _first
    operand = touch = reading = expose = share = built = _first
    local = shared = in_place = callee = lend = _last

    @property
    def fuel(self) -> Empty:
        return Empty(self.spend)

    @fuel.setter
    def fuel(self, _: object) -> None:
        pass

    light_fuel = fuel


NAMES = [name for name in vars(Idle) if name[0] != "_" and name not in Gauges.__slots__]


class Outlived(Idle):
    """Ends the threads that outlive their program, each at the next turn of a loop."""

    def __init__(self, threads: Iterable[threading.Thread]) -> None:
        self._threads = WeakSet(threads)

    def spend(self) -> None:
        if (thread := threading.current_thread()) in self._threads:
            vars(thread)["_invoke_excepthook"] = _nothing  # The host's hook would report it.
            raise Halt

    spend_light = spend


class Switch(Gauges):
    """The object whose hooks the instrumented code calls.

    Asking for the thread at every line would cost more than recording the line. So the switch
    holds the scheduler's thread's hooks until another thread first calls a function of the user's.
    """

    __slots__ = (*NAMES, "_others", "_own", "_per_thread", "_thread")

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self._others: Hooks | Idle = Idle()
        self.use(Idle())

    def use(self, own: Hooks | Idle, others: Hooks | Idle | None = None) -> None:
        """Give new hooks to the scheduler's thread, and perhaps to all the others."""
        self._own, self._others = own, others or self._others
        if isinstance(self, _SplitSwitch):
            self._per_thread = _PerThread(self._thread, own, self._others)
        else:
            for name in NAMES:
                setattr(self, name, getattr(own, name))

    def split(self) -> None:
        """From now on, look at the thread for every hook."""
        if not isinstance(self, _SplitSwitch):
            self._per_thread = _PerThread(self._thread, self._own, self._others)
            self.__class__ = _SplitSwitch

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Idle, ()


class _PerThread(threading.local):
    def __init__(self, thread: int, own: Hooks | Idle, others: Hooks | Idle) -> None:
        self.hooks = own if threading.get_ident() == thread else others


class _SplitSwitch(Switch):
    __slots__ = ()


for _name in NAMES:
    setattr(_SplitSwitch, _name, property(attrgetter(f"_per_thread.hooks.{_name}")))
