"""Hooks for lines, calls and variables."""

from __future__ import annotations

import sys
import weakref
from sys import _getframe
from types import FrameType, FunctionType
from typing import Any, TypeVar

from tracer.recording.heap.compare import compare
from tracer.recording.heap.constants import WIDEST_INT
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import TRACEBACK, definition
from tracer.recording.heap.shadows import ABSENT, Held, Node, Shadow, same, values_of
from tracer.recording.journal import Journal
from tracer.recording.rewrite.sites import CallSite, FunctionSite
from tracer.trace.events import Call, Delete, Line, Resume, Return, Set, Yield
from tracer.trace.header import Function
from tracer.trace.values import Opaque, Value

T = TypeVar("T")
Place = FunctionSite | FunctionType | None
"""Where a variable lives: a module's globals, the cell of a one-variable closure, or the frame."""

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")


class Cell:
    """A captured variable. It lives as long as its call, or a function that closes over it."""

    __slots__ = ("__weakref__", "held", "scope")

    def __init__(self, scope: int, held: Held) -> None:
        self.scope = scope
        self.held = held


class Activation:
    """One running call."""

    __slots__ = ("cells", "lent", "result", "scope", "suspended", "variables")

    def __init__(self, scope: int, variables: dict[str, Held]) -> None:
        self.scope = scope
        self.variables = variables
        self.cells: list[Cell] | None = None
        self.lent: list[tuple[CallSite | None, object]] | None = None
        """What has been handed to untraced calls that have not returned yet."""
        self.result: Value = None
        self.suspended = False


class FrameHooks:
    """A hook finds its call by its caller's frame, so calls may start and end in any order."""

    def __init__(self, journal: Journal, heap: Heap) -> None:
        self.line = self._add = journal.add
        self.functions: list[Function] = []
        self.active: dict[FrameType, Activation] = {}
        self._journal = journal
        self._events = journal.events
        self._heap = heap
        self._cells: dict[int, weakref.ref[Cell]] = {}
        self._modules: dict[FunctionSite, weakref.ref[Any]] = {}
        self._held: list[Shadow | None] = []

    def loop(self, line: Line) -> None:
        self._add(line)
        if len(self._events) >= self._journal.next_check:
            self._journal.check()

    def callback(self, line: Line) -> None:
        """A lambda is a line of its own only when it is not part of its caller's line."""
        if _getframe(2) not in self.active:
            self._add(line)

    def enter(self, site: FunctionSite, closure: FunctionType | None, *args: object) -> None:
        if len(self._events) >= self._journal.next_check:
            self._journal.check()
        held = list(map(self._heap.capture, args))
        variables = dict(zip(site.function.parameters, held))  # noqa: B905
        call = Activation(next(self._heap.numbers), variables)
        outer = self._open_cells(call, site.function, closure) if closure else None
        number = self._number(site) if site.number is None else site.number
        self._add(Call(call.scope, number, tuple(values_of(held)), outer))
        self.active[_getframe(1)] = call

    def enter_module(self, site: FunctionSite) -> None:
        frame = _getframe(1)
        name = frame.f_globals["__name__"]
        site.globals = Shadow(next(self._heap.numbers), definition(f"module {name}"))
        site.globals.value = Opaque(f"<module {name}>")
        self._heap.adopt(sys.modules[name], site.globals)
        self._modules[site] = weakref.ref(sys.modules[name])
        self._add(Call(site.globals.id, self._number(site), (), None))
        self.active[frame] = Activation(site.globals.id, {})

    def result(self, value: T) -> T:
        if call := self.active.get(_getframe(1)):
            call.result = self._heap.value(value)
        return value

    def finish(self, frame: FrameType, call: Activation) -> None:
        error = sys.exception()
        traceback = None if error is None else TRACEBACK.__get__(error)
        if traceback and traceback.tb_frame is frame:
            self._add(Return(call.scope, self._heap.value(error), True))
        else:
            self._add(Return(call.scope, call.result, False))

    def yielding(self, value: T) -> T:
        if call := self.active.get(_getframe(1)):
            call.suspended = True
            self._add(Yield(call.scope))
        return value

    def resumed(self, value: T) -> T:
        if call := self.active.get(_getframe(1)):
            self.resume(call)
        return value

    def resume(self, call: Activation) -> None:
        if call.suspended:
            call.suspended = False
            self._add(Resume(call.scope))

    def local(self, name: str, value: T) -> T:
        call = self.active.get(_getframe(1)) or self._around_comprehension(_getframe(1))
        if call is None:
            return value
        held: Any = value
        if type(held) is not int or not -WIDEST_INT < held < WIDEST_INT:
            held = self._heap.capture(value)
        old = call.variables.get(name, ABSENT)
        if old is not held and not (type(old) is type(held) and same(old, held)):
            call.variables[name] = held
            self._add(Set(call.scope, name, held.value if isinstance(held, Node) else held))
        return value

    def shared(self, place: Place, name: str, value: T) -> T:
        if isinstance(place, FunctionSite):
            if place.globals and (edit := place.globals.put(name, self._heap.capture(value))):
                self._add(edit)
        elif cell := self._cell(place):
            held = self._heap.capture(value)
            if not same(cell.held, held):
                cell.held = held
                self._add(Set(cell.scope, name, held.value if isinstance(held, Node) else held))
        return value

    def unbind(self, place: Place, name: str) -> None:
        if isinstance(place, FunctionSite):
            if place.globals and (edit := place.globals.remove(name)):
                self._add(edit)
        elif cell := self._cell(place):
            cell.held = ABSENT
            self._add(Delete(cell.scope, name))
        elif place is None and (call := self.active.get(_getframe(1))):
            call.variables.pop(name, None)
            self._add(Delete(call.scope, name))

    def hold(self, *values: object) -> None:
        """Keep the shadows of these values until the next call of this."""
        self._held = list(map(self._heap.find, values))

    def closure(self, function: FunctionType) -> FunctionType:
        cells = (self._cells.get(id(cell)) for cell in function.__closure__ or ())
        self._heap.tie(function, [cell() for cell in cells if cell])
        return function

    def rescan_module(self, site: FunctionSite) -> None:
        if site.globals and (module := self._modules[site]()):
            compare(self._heap, site.globals, module)

    def _number(self, site: FunctionSite) -> int:
        site.number = len(self.functions)
        self.functions.append(site.function)
        return site.number

    def _cell(self, closure: Any) -> Cell | None:
        reference = closure and self._cells.get(id(closure.__closure__[0]))
        return reference() if reference else None

    def _open_cells(self, call: Activation, function: Function, closure: Any) -> int | None:
        """Take on the call's captured variables, and find the scope that it closes over."""
        outer = None
        call.cells = []
        for name, real in zip(closure.__code__.co_freevars, closure.__closure__):  # noqa: B905
            if name in function.captured or (name := _unmangled(name)) in function.captured:
                call.cells.append(Cell(call.scope, call.variables.pop(name, ABSENT)))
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
