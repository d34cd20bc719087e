"""Turns the program's objects into recorded values, and gives each that can change a shadow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from math import isfinite
from sys import getsizeof
from types import FunctionType, SimpleNamespace
from typing import Any

from tracer.classes import module_of, of_class
from tracer.recording.heap import constants
from tracer.recording.heap.constants import HEAD, INT_BITS
from tracer.recording.heap.contents import Contents
from tracer.recording.heap.groups import Groups
from tracer.recording.heap.kinds import Kind, definition
from tracer.recording.heap.lock import LOCK
from tracer.recording.heap.registry import Registry
from tracer.recording.heap.room import ITEM_BYTES, SCOPE_BYTES, cut_largest, weight_of
from tracer.recording.heap.shadows import NODES, Held, Shadow
from tracer.recording.journal import Journal
from tracer.recording.limits import Limits
from tracer.trace.events import ATTRIBUTES_OF, Batch, Change, New, Splice
from tracer.trace.values import Literal, Opaque, Ref, Value

FREE_COMPARISONS = 8
"""How often a newly lent container is compared, whatever its size."""
_LONGEST_INLINE = 32
"""A longer tuple or frozenset is an object, so that passing it around costs nothing."""
_ROOM_PER_ITEM = 75
"""Bytes that live objects may take, for each item that one value may have. Then values are cut."""
_EDIT_BYTES = 100
_OBJECT_ITEMS = 12
"""What an object counts for, beside its items."""
_MOST_PASSING = 20
"""A new container with more items is cut where it only passes by."""


Capturer = tuple[Callable[[Any, Any], Held], Any]
"""A function for one class's instances, and its first argument. `partial` is slower to call."""


class Heap(Registry):
    def __init__(self, journal: Journal, limits: Limits, modules: Container[str]) -> None:
        super().__init__(modules)
        self.add: Callable[[Any], None] = journal.add
        self.alert = False
        """Whether anything can change unseen, so that the program's reads have to be watched."""
        self.has_defaults = False
        """Whether there is a defaultdict, which reading can change."""
        self.lent: set[int] = set()
        """The addresses of lent objects, and of some that have gone: a quick first look."""
        self.confirm: Callable[[Shadow, object], None] = lambda shadow, obj: None
        """Makes sure that a lent object's shadow is up to date."""
        self.epoch = 0
        """Goes up whenever untraced code may have run."""
        self.limits = limits
        self._weigh = journal.weigh
        self._room = self._all_room = max(limits.items, Limits.items) * _ROOM_PER_ITEM
        self._least_room = -self._all_room // 10
        """With no room, large values are cut. Past this small ones are too, and then old ones."""
        self._budget = limits.items
        self.groups = Groups(self, self.capture, self.capture_all, limits, journal.weigh)
        self.contents = Contents(self.capture, self.capture_all, self.groups)
        self._capturers: dict[int, Capturer] = self.class_table()
        self._views: list[tuple[type, Callable[[Any], dict[str, object]]]] = []
        self._stand_ins: list[tuple[type, Callable[[Any], Value | None]]] = []
        self._unread: deque[tuple[Shadow, object]] = deque()

    def view(self, cls: type, fields: Callable[[Any], dict[str, object]]) -> None:
        """Record a library's objects as having these attributes. `compare.refresh` re-reads one."""
        self._views.append((cls, fields))

    def stand_in(self, cls: type, write: Callable[[Any], Value | None]) -> None:
        """Record a library's objects as the value that `write` gives, unless that is None."""
        self._stand_ins.append((cls, write))

    def lend(self, shadow: Shadow, obj: object) -> None:
        """Note that untraced code may change this object at any time."""
        self.lent.add(id(obj))
        shadow.lent, self.alert = id(type(obj)), True
        shadow.seen = self.epoch
        shadow.credit = FREE_COMPARISONS * len(shadow.content)

    def side_object(self, obj: object, kind: Kind) -> Shadow:
        """A new, empty object for the attributes of an exception or a container."""
        number, own = next(self.numbers), Kind(ATTRIBUTES_OF + kind.name, "object", None)
        side = Shadow(Ref(number), number, own, {})
        self.add(New(number, own.shape, own.name, ()))
        if kind.is_weak:  # Otherwise each store gets an object of its own.
            self.tie(obj, None)
            self._sides[id(obj)] = side
        return side

    def weigh(self, change: Change) -> None:
        """Count a change that may be large towards the size of the recording."""
        if type(change) is Batch:
            self._weigh(len(change.edits) * _EDIT_BYTES)
        elif type(change) is Splice:
            self._weigh(len(change.items) * ITEM_BYTES)

    @property
    def is_full(self) -> bool:
        """Whether even small new objects are cut."""
        return self._room < self._least_room

    def census(self, scopes: list[int]) -> list[int]:
        """The numbers of the live objects, and these. What the dead ones took is free again."""
        shadows = self.shadows()
        self._room = self._all_room - sum(map(weight_of, shadows)) - len({*scopes}) * SCOPE_BYTES
        if self._room < 2 * self._least_room:
            cut_largest(shadows, -self._room, self.add)
        return [shadow.id for shadow in shadows] + scopes

    def is_traced(self, function: object) -> bool:
        """Whether this is a function of the user's, which records its own changes."""
        return (
            type(function) is FunctionType and function.__globals__.get("__name__") in self.modules
        )

    def capture(self, obj: Any) -> Any:
        """What a variable or a container now holds. Objects are recorded when first seen."""
        cls = type(obj)
        if cls is int:
            if obj.bit_length() < INT_BITS:
                return obj
        elif cls is str:
            if len(obj) <= HEAD and obj.isascii():
                return obj
        elif obj is None or cls is bool or (cls is float and isfinite(obj)):
            return obj
        elif (known := self._shadows.get(id(obj))) is not None and (shadow := known()) is not None:
            if not shadow.lent:
                return shadow
            if shadow.lent == id(cls):
                self.confirm(shadow, obj)
                return shadow
        try:
            capture, detail = self._capturers[id(cls)]
        except KeyError:
            capture, detail = self._learn(cls)
        return capture(detail, obj)

    def capture_all(self, objects: Iterable[Any]) -> tuple[list[Held], list[Value]]:
        """What holds each of these objects, and how each is written."""
        held, values = [], []
        for obj in objects:
            cls = type(obj)
            if not (
                (cls is int and obj.bit_length() < INT_BITS)
                or (cls is str and len(obj) <= HEAD and obj.isascii())
            ) and (type(obj := self.capture(obj)) in NODES):
                values.append(obj.value)
            else:
                values.append(obj)
            held.append(obj)
        return held, values

    def value(self, obj: Any) -> Value:
        """A value that passes by, such as a result. A large new container is cut."""
        cls = type(obj)
        if (
            (cls is list or cls is dict or cls is set)
            and len(obj) > _MOST_PASSING
            and not self.find(obj)
        ):
            return constants.cut_container(obj, cls)
        held = self.capture(obj)
        return held.value if type(held) in NODES else held  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[object, ...]:
        """Code that is pickled whole takes the heap along, and only ever asks it these."""
        return SimpleNamespace, (), {"alert": False, "has_defaults": False}

    def close(self) -> None:
        super().close()
        self.alert = self.has_defaults = False
        self._views.clear()
        self._stand_ins.clear()

    def _learn(self, cls: type) -> Capturer:
        capturer = self._capturer(cls, self.kind_of(cls))
        if write := next((w for base, w in self._stand_ins if issubclass(cls, base)), None):
            capturer = _first_of, (write, *capturer)
        self._capturers[id(cls)] = capturer
        return capturer

    def _capturer(self, cls: type, kind: Kind) -> Capturer:
        if writer := constants.writer_for(cls):
            is_definition = cls is FunctionType or issubclass(cls, type)
            return self._definition if is_definition else self._constant, writer
        if kind.base is tuple or kind.base is frozenset:
            return self._immutable, kind
        if fields := next((f for base, f in self._views if issubclass(cls, base)), None):
            kind = replace(
                kind, read=lambda obj: list(fields(obj).items()), attribute=None, is_view=True
            )
        return self._new if kind.read or kind.is_weak else _by_name, kind

    def _constant(self, writer: constants.Writer, obj: object) -> Held:
        text = value = writer(obj, self.limits.text)
        if type(value) is Opaque:
            text = value.text
        elif type(value) is Literal:
            text = value.source
        if type(text) is str and len(text) > HEAD:
            self._weigh(getsizeof(text))
        return value

    def _definition(self, writer: constants.Writer, obj: Any) -> Held:
        if type(obj) is FunctionType:
            if self.is_traced(obj):
                return self._new(definition(f"function {obj.__name__}"), obj)
        elif module_of(obj) in self.modules and not constants.writer_for(obj):
            return self._new(definition(f"class {of_class(obj, '__name__')}"), obj)
        return self._constant(writer, obj)

    def _immutable(self, kind: Kind, obj: object) -> Held:
        if kind.size(obj) > _LONGEST_INLINE:
            return self._new(kind, obj)
        return self.groups.inline(kind, obj, self.capture_all)

    def _new(self, kind: Kind, obj: object) -> Held:
        """Objects within objects wait in line, so that any depth can be read."""
        unread = self._unread
        with LOCK:
            is_first = not unread
            if is_first:
                self._budget = min(self.limits.items, max(self._room // ITEM_BYTES, HEAD))
            size = 0 if kind.base is None else kind.size(obj)
            most = min(self._budget, self.limits.text) if kind.base is bytearray else self._budget
            if size > most or (self._room < self._least_room and _is_data(kind)):
                if kind.base:
                    return constants.cut_container(obj, kind.base)
                return Opaque(f"<{kind.name} …>")
            budget, self._budget = self._budget, self._budget - size - _OBJECT_ITEMS
            shadow = self.adopt(obj, kind)
            if kind.fills_itself:
                self.has_defaults = True
            elif kind.has_library_descriptors:
                self.lend(shadow, obj)
            unread.append((shadow, obj))
            if is_first:
                self.groups.depth -= (depth := self.groups.depth)
                try:
                    while unread:
                        waiting, obj = unread[0]
                        kind, items = waiting.kind, tuple(self.contents.fill(waiting, obj))
                        self.add(New(waiting.id, kind.shape, kind.name, items))
                        unread.popleft()
                finally:
                    self.groups.depth += depth
                    unread.clear()
                self._room -= (taken := (budget - self._budget) * ITEM_BYTES)
                self._weigh(taken)
        return shadow


def _is_data(kind: Kind) -> bool:
    """Whether a program may pile such objects up, unlike asyncio's objects."""
    return kind.read is not None and not kind.is_view


def _first_of(ways: tuple[Any, Any, Any], obj: object) -> Any:
    stand_in, capture, detail = ways
    value = stand_in(obj)
    return capture(detail, obj) if value is None else value


def _by_name(kind: Kind, _: object) -> Held:
    return Opaque(f"<{kind.name}>")
