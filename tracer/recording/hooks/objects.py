"""Hooks for what the program does to objects: stores, calls and reads."""

from collections.abc import Callable
from sys import _getframe, exception
from types import FrameType, MethodType
from typing import Any, TypeVar

from tracer.recording.heap import escapes, operations
from tracer.recording.heap.calls import Calls
from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.shadows import Shadow
from tracer.recording.heap.sites import CallSite, FunctionSite
from tracer.recording.heap.targets import Attributes, Items, record_attribute
from tracer.recording.heap.tracebacks import TRACEBACK
from tracer.recording.hooks.frames import Activation, FrameHooks
from tracer.recording.hooks.pacing import Pacer
from tracer.recording.journal import Journal
from tracer.trace.events import Return

T = TypeVar("T")


class Hooks(FrameHooks):
    """All the hooks that instrumented code calls."""

    def __init__(self, journal: Journal, heap: Heap, pacer: Pacer) -> None:
        super().__init__(journal, heap, pacer)
        escapes.confirm_on_capture(heap)
        self.calls = Calls(heap, self._unknown_callee)
        self.callee = self.calls.resolve
        self.on_exception: Callable[[BaseException | None], None] = lambda _: None
        """Hears of an exception before the program's `except`, `finally` or `with` does."""
        self._find, self._lent = heap.find, heap.lent
        self._operand: tuple[object, ...] = ()

    # Stores

    def items(self, obj: Any, in_place: str | None = None) -> Any:
        shadow = self._find(obj)
        if shadow is not None and shadow.lent:
            escapes.touch(self._heap, shadow, obj)
        if in_place is not None:
            return Items(self._heap, shadow, obj, MethodType(self.in_place, in_place))
        is_recorded = shadow is not None and shadow.kind.read is not None
        return Items(self._heap, shadow, obj, None) if is_recorded else obj

    def attributes(self, obj: Any, in_place: str | None = None) -> Any:
        shadow = self._find(obj)
        if in_place:
            return Attributes((self._heap, shadow, obj, MethodType(self.in_place, in_place)))
        is_recorded = shadow or issubclass(type(obj), BaseException)
        return Attributes((self._heap, shadow, obj, None)) if is_recorded else obj

    def stored(self, obj: object, name: str) -> None:
        record_attribute(self._heap, self._find(obj), obj, name)

    def operand(self, value: T) -> T:
        """Keep the right side of `|=` or its like, which says where to look for the change."""
        cls = type(value)
        self._operand = (value,) if cls is set or cls is dict or cls is frozenset else ()
        return value

    def in_place(self, method: str, value: T) -> T:
        operand, self._operand = self._operand, ()
        if type(value) is not int and (shadow := self._find(value)):
            kind = shadow.kind
            if kind.base is None:
                if kind.read and not kind.own_items:
                    escapes.returned(self._heap, [value], kept=False)
            elif type(value) is kind.base and (operand or kind.shape == "list"):
                operations.record(self._heap, shadow, value, method, operand or (value,), None)
            else:
                compare(self._heap, shadow, value)
        return value

    # Reads

    def touch(self, obj: T) -> T:
        if id(obj) in self._lent and (shadow := self._find(obj)) and shadow.lent:
            escapes.touch(self._heap, shadow, obj)
        return obj

    def reading(self, obj: Any) -> Any:
        if not self._heap.has_defaults or type(obj) is dict or type(obj) is list:
            return obj
        shadow = self._find(obj)
        return Items(self._heap, shadow, obj, None) if shadow and shadow.kind.fills_itself else obj

    def expose(self, obj: T) -> T:
        """The program takes an object's `__dict__`, through which it can change it unseen."""
        self._remember(None, obj, _getframe(1))
        return obj

    def share(self, obj: T) -> T:
        """The program takes a method that changes this container, and may give it to anyone."""
        if (shadow := self._find(obj)) and shadow.kind.base and not shadow.lent:
            self._heap.lend(shadow, obj)
        return obj

    def rescan(self, module: FunctionSite) -> None:
        self._settle(self.active.get(_getframe(1)))
        self.rescan_module(module)

    # Calls

    def _unknown_callee(self, site: CallSite, callee: Any) -> Any:
        self.calls.open(site, callee)
        self._remember(site, callee, _getframe(2))
        return callee

    def lend(self, site: CallSite, argument: T) -> T:
        if site.open:
            self._remember(site, argument, _getframe(1))
        return argument

    def returned(self, site: CallSite) -> None:
        call = self._nearest(_getframe(1))
        if call and call.lent:
            lent = [obj for origin, obj in call.lent if origin is site]
            call.lent = [loan for loan in call.lent if loan[0] is not site]
            self.calls.returned(site, lent)

    def recover(self) -> None:
        """An exception may have skipped the hooks that follow a call or a `yield`."""
        if (error := exception()) is not None:
            self.on_exception(error)
        self._settle(self.active.get(_getframe(1)))

    def raised(self) -> None:
        self.on_exception(exception())

    def leave(self) -> None:
        frame = _getframe(1)
        if (call := self.active.pop(frame, None)) is None:
            return
        if call.lent is not None or call.suspended:
            self._settle(call)
        if self._heap.alert and self._holds_lent(call):
            escapes.leaving(self._heap, [*frame.f_locals.values()])
        error = exception()
        if error is not None and (passed := TRACEBACK.__get__(error)) and passed.tb_frame is frame:
            self._add(Return(call.scope, self._heap.value(error), True))
        else:
            self._add(Return(call.scope, call.result, False))

    def _holds_lent(self, call: Activation) -> bool:
        """A quick look at the shadows, as it is slow to ask a frame for its variables."""
        variables = call.variables
        if call.cells is not None:
            variables = variables + [cell.held for cell in call.cells]
        elif not variables:
            return True  # It may be a module, whose variables are kept elsewhere.
        for held in variables:
            if type(held) is Shadow:
                if held.lent:
                    return True
                for attribute in (*held.content.values(),) if held.kind.shape == "object" else ():
                    if type(attribute) is Shadow and attribute.lent:
                        return True
        return False

    def _settle(self, call: Activation | None) -> None:
        if call:
            self.resume(call)
            if call.lent:
                lent, call.lent = call.lent, None
                escapes.returned(self._heap, [obj for _, obj in lent], kept=True)

    def _remember(self, site: CallSite | None, obj: object, frame: FrameType) -> None:
        if call := self._nearest(frame):
            call.lent = call.lent or []
            call.lent.append((site, obj))

    def _nearest(self, frame: FrameType | None) -> Activation | None:
        """A lambda, a comprehension or a class body counts as part of the call that runs it."""
        while frame and frame not in self.active:
            frame = frame.f_back
        return self.active[frame] if frame else None
