"""Hooks for lines, calls and variables."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from copy import copy
from sys import _getframe
from threading import get_ident
from types import FrameType, FunctionType, MethodType
from typing import Any, Self, TypeVar

from msgspec import Struct

from tracer.recording.heap.compare import compare
from tracer.recording.heap.constants import INT_BITS, encodable
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import definition
from tracer.recording.heap.lock import LOCK, is_locked, locked
from tracer.recording.heap.shadows import ABSENT, NODES, Held, Shadow, same, value_of
from tracer.recording.heap.sites import CallSite, FunctionSite
from tracer.recording.hooks.pacing import Pacer
from tracer.recording.journal import Journal
from tracer.trace.events import Call, Delete, Line, Resume, Return, Set, Yield
from tracer.trace.header import BLOCK, Function
from tracer.trace.values import Opaque, Value

T = TypeVar("T")
VariableHome = FunctionSite | FunctionType
"""Where a shared variable lives: a module's globals, or the cell of a one-variable closure."""

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")


class Cell:
    """A captured variable. It lives as long as its call, or a function that closes over it."""

    __slots__ = ("__weakref__", "held", "scope")

    def __init__(self, scope: int, held: Held) -> None:
        self.scope = scope
        self.held = held


class _Block:
    """Adds its `Return` when it is dropped. No Python code runs then, which could lose a Ctrl-C."""

    __slots__ = ("__del__", "held")
    __del__: Callable[[], None]
    held: list[Held]


class Activation(Struct):
    """One running call. `variables` are in the order of its site's, and absent until bound."""

    scope: int
    variables: list[Held]
    cells: list[Cell] | None = None
    lent: list[tuple[CallSite | None, object]] | None = None
    """What has been handed to untraced calls that have not returned yet."""
    result: Value = None
    suspended: bool = False


class FrameHooks:
    """A hook finds its call by its caller's frame, so calls may start and end in any order."""

    def __init__(self, journal: Journal, heap: Heap, pacer: Pacer) -> None:
        self.line = self._add = journal.add
        self.spend, self.spend_light, self.built = pacer.spend, pacer.spend_light, pacer.built
        self.functions: list[Function] = []
        self.active: dict[FrameType, Activation] = {}
        self.on_other_thread: Callable[[], Any] = lambda: self
        """Gives the hooks for a thread other than the scheduler's."""
        self._check = journal.check
        self._thread = get_ident()
        self._journal = journal
        self._capture, self._capture_all = heap.capture, heap.capture_all
        self._numbers = heap.numbers
        self._events = journal.events
        self._heap = heap
        self._cells: dict[int, weakref.ref[Cell]] = {}
        self._modules: dict[FunctionSite, weakref.ref[Any]] = {}
        self._held: list[Shadow | None] = []

    def for_other_threads(self, add: Callable[[Any], None]) -> Self:
        """Hooks that share these hooks' tables, add their steps by `add`, and run no detector."""
        twin = copy(self)
        twin.line = twin._add = add
        twin._check = lambda: None
        return twin

    def callback(self, line: Line) -> None:
        """A lambda is a line of its own only when it is not part of its caller's line."""
        if get_ident() != self._thread:
            self = self.on_other_thread()
        if _getframe(1).f_back not in self.active:
            self._add(line)

    def enter(self, site: FunctionSite, closure: FunctionType | None, *args: Any) -> None:
        if get_ident() != self._thread:
            self = self.on_other_thread()
        if len(self._events) >= self._journal.next_check:
            self._check()
        variables, values = self._capture_all(args)
        variables += site.unbound
        call = Activation(next(self._numbers), variables)
        outer = self._open_cells(call, site.function, closure) if closure is not None else None
        number = self._number(site) if site.number is None else site.number
        self._add(Call(call.scope, number, tuple(values), outer))
        self.active[_getframe(1)] = call

    def block(self, site: FunctionSite, *args: Any) -> _Block:
        """A lambda's body, or one pass of a comprehension, begins with these variables."""
        if get_ident() != self._thread:
            self = self.on_other_thread()
        if len(self._events) >= self._journal.next_check:
            self._check()
        block = _Block()
        block.held, values = self._capture_all(args)
        frame: Any = _getframe(1)
        while (around := self.active.get(frame)) is None and frame.f_code.co_name[0] == "<":
            if (frame := frame.f_back) is None:
                break
        scope = next(self._numbers)
        number = self._number(site) if site.number is None else site.number
        self._add(Call(scope, number, tuple(values), None if around is None else around.scope))
        block.__del__ = MethodType(self._add, Return(scope, None, False))
        return block

    def enter_module(self, site: FunctionSite) -> None:
        if get_ident() != self._thread:
            self = self.on_other_thread()
        frame = _getframe(1)
        name = frame.f_globals["__name__"]
        site.globals = self._heap.adopt(sys.modules[name], definition(f"module {name}"))
        site.globals.value = Opaque(f"<module {name}>")
        self._modules[site] = weakref.ref(sys.modules[name])
        self._add(Call(site.globals.id, self._number(site), (), None))
        self.active[frame] = Activation(site.globals.id, [])

    def result(self, value: T) -> T:
        if (call := self.active.get(_getframe(1))) is not None:
            call.result = self._heap.value(value)
        return value

    def yielding(self, value: T) -> T:
        if call := self.active.get(_getframe(1)):
            call.suspended = True
            self._add(Yield(call.scope))
        return value

    def resumed(self, value: T) -> T:
        if get_ident() != self._thread:
            self = self.on_other_thread()
        if call := self.active.get(_getframe(1)):
            self.resume(call)
        return value

    def resume(self, call: Activation) -> None:
        if call.suspended:
            call.suspended = False
            self._add(Resume(call.scope))

    def local(self, slot: int, name: str, value: Any) -> Any:
        try:
            call = self.active[_getframe(1)]
        except KeyError:
            if not (around := self._around_comprehension(_getframe(1))):
                return value
            call = around
        old = call.variables[slot]
        if type(value) is int and value.bit_length() < INT_BITS:  # By far the commonest.
            if old != value or type(old) is not int:
                call.variables[slot] = value
                self._add(Set(call.scope, name, value))
        elif (held := self._capture(value)) is not old and (held != old or not same(old, held)):
            call.variables[slot] = held
            self._add(Set(call.scope, name, held.value if type(held) in NODES else held))
        return value

    def shared(self, place: VariableHome, name: str, value: T) -> T:
        if self._heap.has_threads and not is_locked():
            locked(self.shared, place, name, value)
        elif type(place) is FunctionSite:
            if place.globals and (edit := place.globals.put(name, self._capture(value))):
                self._add(edit)
        elif (cell := self._cell(place)) and not same(cell.held, held := self._capture(value)):
            cell.held = held
            self._add(Set(cell.scope, name, value_of(held)))
        return value

    def unbind(self, place: VariableHome | int, name: str) -> None:
        """A local's place is its slot."""
        if isinstance(place, int):
            if call := self.active.get(_getframe(1)):
                call.variables[place] = ABSENT
                self._add(Delete(call.scope, name))
        elif isinstance(place, FunctionSite):
            if place.globals and (edit := place.globals.remove(name)):
                self._add(edit)
        elif cell := self._cell(place):
            cell.held = ABSENT
            self._add(Delete(cell.scope, name))

    def live_scopes(self) -> list[int]:
        """Those of the running calls, and of the variables that closures still hold."""
        cells = filter(None, (reference() for reference in [*self._cells.values()]))
        return [call.scope for call in [*self.active.values()]] + [cell.scope for cell in cells]

    def name_of(self, step: Call | Resume) -> str:
        """The name of the function that has just been called or resumed."""
        if type(step) is Call:
            return self.functions[step.function].name.replace(BLOCK, "lambda")
        frames = (frame for frame, call in [*self.active.items()] if call.scope == step.scope)
        return encodable(next(frames).f_code.co_name)

    def hold(self, *values: object) -> None:
        """Keep the shadows of these values until the next call of this."""
        self._held = list(map(self._heap.find, values))

    def closure(self, function: FunctionType) -> FunctionType:
        if not self._heap.is_full:  # Or else its variables are followed only until their call ends.
            cells = (self._cells.get(id(cell)) for cell in function.__closure__ or ())
            self._heap.tie(function, [cell() for cell in cells if cell])
        return function

    def rescan_module(self, site: FunctionSite) -> None:
        if site.globals and (module := self._modules[site]()):
            compare(self._heap, site.globals, module)

    def _number(self, site: FunctionSite) -> int:
        with LOCK:
            site.number = len(self.functions)
            self.functions.append(site.function)
            return site.number

    def _cell(self, closure: Any) -> Cell | None:
        reference = self._cells.get(id(closure.__closure__[0]))
        return reference() if reference else None

    def _open_cells(self, call: Activation, function: Function, closure: Any) -> int | None:
        """Take on the call's captured variables, and find the scope that it closes over."""
        outer = None
        call.cells = []
        for name, real in zip(closure.__code__.co_freevars, closure.__closure__):  # noqa: B905
            if name in function.captured or (name := _unmangled(name)) in function.captured:
                call.cells.append(Cell(call.scope, ABSENT))
                if name in function.parameters:
                    slot = function.parameters.index(name)
                    call.cells[-1].held, call.variables[slot] = call.variables[slot], ABSENT
                self._cells[id(real)] = weakref.ref(call.cells[-1])
            elif (reference := self._cells.get(id(real))) and (cell := reference()):
                outer = max(cell.scope, outer or 0)
        return outer

    def _around_comprehension(self, frame: FrameType | None) -> Activation | None:
        """Before Python 3.12, `:=` in a comprehension runs in a frame of its own."""
        while frame and frame.f_code.co_name in _COMPREHENSIONS:
            frame = frame.f_back
        return self.active.get(frame) if frame else None


def _unmangled(name: str) -> str:
    """`__x` for `_Class__x`."""
    return name[name.find("__") :]
