"""Gives each thread its hooks: only the program's first thread is recorded line by line."""

import threading
from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from types import BuiltinFunctionType
from typing import Any, TypeVar
from weakref import WeakSet

from tracer.loop.observer import Halt
from tracer.recording.heap import escapes
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.operations import MUTATORS
from tracer.recording.hooks.frames import Place
from tracer.recording.hooks.objects import Hooks
from tracer.recording.journal import Journal

T = TypeVar("T")

_nothing: Any = staticmethod(lambda *_: None)
_first: Any = staticmethod(lambda *args: args[0])
_last: Any = staticmethod(lambda *args: args[-1])


class Idle:
    """Hooks that do nothing, for code that outlives its run or goes to another process."""

    line = loop = callback = enter = enter_module = leave = _nothing
    stored = unbind = hold = rescan = returned = recover = raised = _nothing
    result = yielding = resumed = closure = items = attributes = _first
    operand = touch = reading = expose = share = built = _first
    local = shared = in_place = callee = lend = _last


NAMES = [name for name in vars(Idle) if not name.startswith("_")]


class OtherThread(Idle):
    """Leaves what a thread changes for the recorded thread to write down, in one piece."""

    def __init__(self, hooks: Hooks, heap: Heap, journal: Journal) -> None:
        self._deferred = hooks.deferred
        self._shared = hooks.shared
        self._heap = heap
        self._journal = journal

    def loop(self, *_: object) -> None:
        if self._journal.closed:
            raise Halt

    def shared(self, place: Place, name: str, value: T) -> T:
        cells = getattr(place, "__closure__", None)
        key = (id(cells[0]) if cells else place, name)
        self._defer(key, partial(self._shared, place, name, value))
        return value

    def items(self, obj: T, *_: object) -> T:
        if shadow := self._heap.find(obj):
            escapes.lend(self._heap, shadow, obj)
            self._defer(id(obj), partial(escapes.returned, self._heap, [obj], kept=True))
        return obj

    attributes = stored = items

    def in_place(self, _: str, value: T) -> T:
        return self.items(value)

    lend = in_place

    def callee(self, site: Any, callee: Any) -> Any:
        if type(callee) is BuiltinFunctionType:
            if callee.__name__ in MUTATORS:
                self.items(callee.__self__)
            site.open |= callee.__name__.startswith(("heap", "insort", "setattr"))
        return callee

    def _defer(self, key: object, record: Any) -> None:
        if not self._journal.closed:
            self._deferred[key] = record
            self._heap.alert = True


class Outlived(Idle):
    """Ends the threads that outlive their program, each at the next turn of a loop."""

    def __init__(self, threads: Iterable[threading.Thread]) -> None:
        self._threads = WeakSet(threads)

    def loop(self, *_: object) -> None:
        if (thread := threading.current_thread()) in self._threads:
            vars(thread)["_invoke_excepthook"] = _nothing  # The host's hook would report it.
            raise Halt


class Switch:
    """The object whose hooks the instrumented code calls.

    Asking for the thread at every line would cost more than recording the line. So the switch
    holds the recorded thread's hooks until another thread first calls a function of the user's.
    """

    __slots__ = (*NAMES, "_others", "_own", "_per_thread", "_thread")

    def __init__(self, others: Idle) -> None:
        self._thread = threading.get_ident()
        self._others = others
        self.use(Idle())

    def use(self, own: Hooks | Idle, others: Idle | None = None) -> None:
        """Give new hooks to the recorded thread, and perhaps to all the others."""
        self._own, self._others = own, others or self._others
        if isinstance(self, _SplitSwitch):
            self._per_thread = _PerThread(self._thread, own, self._others)
        else:
            for name in NAMES:
                setattr(self, name, getattr(own, name))

    def split(self) -> None:
        """From now on, look at the thread for every hook."""
        self._per_thread = _PerThread(self._thread, self._own, self._others)
        self.__class__ = _SplitSwitch

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Idle, ()


class _PerThread(threading.local):
    def __init__(self, thread: int, own: Hooks | Idle, others: Idle) -> None:
        self.hooks = own if threading.get_ident() == thread else others


class _SplitSwitch(Switch):
    __slots__ = ()


for _name in NAMES:
    setattr(_SplitSwitch, _name, property(attrgetter(f"_per_thread.hooks.{_name}")))
