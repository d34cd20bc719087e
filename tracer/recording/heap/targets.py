"""Stand-ins for the object in `obj.name = value` and `obj[key] = value`.

A stand-in does the real store and then records it. So it fits wherever Python allows a target,
keeps Python's order of evaluation, and needs no hidden variable in the user's frame.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tracer.recording.heap import escapes, operations
from tracer.recording.heap.compare import compare
from tracer.recording.heap.heap import Heap
from tracer.recording.heap.kinds import UNSET
from tracer.recording.heap.lock import LOCK, is_locked, locked
from tracer.recording.heap.shadows import Shadow
from tracer.recording.heap.shortcuts import record_item
from tracer.recording.heap.tracebacks import hide_frame

InPlace = Callable[[object], None] | None
"""For `+=` and its like: records what the operator did to the value about to be stored."""


class Items(Struct):
    heap: Heap
    shadow: Shadow | None
    obj: Any
    in_place: InPlace

    def __getitem__(self, key: object) -> object:
        try:
            value = self.obj[key]
        except BaseException as error:
            hide_frame(error)
            raise
        shadow = self.shadow
        if shadow and shadow.kind.fills_itself and len(shadow.content) != dict.__len__(self.obj):
            operations.record(self.heap, shadow, self.obj, "__getitem__", (key,), value)
        return value

    def __setitem__(self, key: object, value: object) -> None:
        if self.in_place is not None:
            self.in_place(value)
        try:
            self.obj[key] = value
        except BaseException as error:
            hide_frame(error)
            raise
        if self.shadow is None or not record_item(self.heap, self.shadow, self.obj, key, value):
            self._record("__setitem__", (key, value))

    def __delitem__(self, key: object) -> None:
        try:
            del self.obj[key]
        except BaseException as error:
            hide_frame(error)
            raise
        self._record("__delitem__", (key,))

    def _record(self, method: str, args: tuple[object, ...]) -> None:
        if (shadow := self.shadow) is None:
            return
        kind = shadow.kind
        if kind.is_plain or (kind.base and method == "__delitem__" and not kind.own_items):
            operations.record(self.heap, shadow, self.obj, method, args, None)
        elif kind.own_items or kind.read is None:
            return
        elif kind.base is None:
            escapes.returned(self.heap, [self.obj], kept=False)
        else:
            compare(self.heap, shadow, self.obj)


class Attributes(tuple[Heap, Shadow | None, Any, InPlace]):
    """A tuple, because every attribute name has to reach the real object."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> object:
        try:
            return getattr(self[2], name)
        except BaseException as error:
            hide_frame(error)
            raise

    def __setattr__(self, name: str, value: object) -> None:
        heap, shadow, obj, in_place = self
        if in_place:
            in_place(value)
        try:
            setattr(obj, name, value)
        except BaseException as error:
            hide_frame(error)
            raise
        record_attribute(heap, shadow, obj, name)

    def __delattr__(self, name: str) -> None:
        heap, shadow, obj, _ = self
        try:
            delattr(obj, name)
        except BaseException as error:
            hide_frame(error)
            raise
        record_attribute(heap, shadow, obj, name)


def record_attribute(heap: Heap, shadow: Shadow | None, obj: object, name: str) -> None:
    """Read back what was stored, since a descriptor may have put something else there."""
    if heap.has_threads and not is_locked():
        locked(record_attribute, heap, shadow, obj, name)
        return
    if shadow is None or shadow.kind.base is not None:
        _record_apart(heap, obj, name)
    if shadow is None:
        return
    read = shadow.kind.attribute
    if read is not None and (value := read(obj, name)) is not UNSET:
        if (edit := shadow.put(name, heap.capture(value))) is not None:
            heap.add(edit)
        if shadow.kind.read is None and not ((held := heap.find(value)) and held.lent):
            escapes.returned(heap, [value], kept=True)  # A library's object has it now.
    elif read and (gone := shadow.remove(name)):
        heap.add(gone)
    elif read or shadow.kind.stores_attributes_as_items:
        compare(heap, shadow, obj)


def _record_apart(heap: Heap, obj: object, name: str) -> None:
    """An exception is recorded as text and a container as items, so their attributes go apart."""
    kind = heap.kind_of(type(obj))
    if kind.side_attribute is None:
        return
    with LOCK:
        value, known = kind.side_attribute(obj, name), heap.side_of(obj)
        if known is None and value is UNSET:
            return
        side = known or heap.side_object(obj, kind)
        if edit := side.remove(name) if value is UNSET else side.put(name, heap.capture(value)):
            heap.add(edit)
