"""Values that are written out whole wherever they occur: tuples, frozensets, and keys."""

from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeAlias

import msgspec

from tracer.recording.heap import constants
from tracer.recording.heap.constants import INT_BITS
from tracer.recording.heap.kinds import Kind
from tracer.recording.heap.lock import LOCK, is_locked
from tracer.recording.heap.registry import Registry
from tracer.recording.heap.room import ITEM_BYTES
from tracer.recording.heap.shadows import Bundle, Held, value_of, values_of
from tracer.recording.limits import Limits
from tracer.trace.values import Group, Value

_FEW = 4

CaptureAll: TypeAlias = Callable[[Iterable[Any]], tuple[list[Held], list[Value]]]


class Groups:
    def __init__(
        self,
        registry: Registry,
        capture: Callable[[Any], Any],
        capture_all: CaptureAll,
        limits: Limits,
        weigh: Callable[[int], None],
    ) -> None:
        self.depth = 0
        """How many groups are open. The content of an object within one starts afresh."""
        self._registry, self._weigh = registry, weigh
        self._capture, self._capture_all = capture, capture_all
        self._most_items, self._deepest = limits.text, limits.depth
        self._left = self._most_items

    def inline(self, kind: Kind, obj: Any, capture_all: CaptureAll) -> Held:
        """A tuple or a frozenset, or what it is cut to."""
        if kind.base is frozenset:
            return self._frozenset(obj)
        items = obj if type(obj) is tuple else [*tuple.__iter__(obj)]
        group = self._group(kind.name, kind.fields, items, capture_all)
        return constants.cut_container(obj, tuple) if group is None else group

    def key(self, obj: Any) -> Any:
        """Like `Heap.capture`, but equal keys come out equal wherever that can be known."""
        cls = type(obj)
        if cls is str or cls is int:
            return self._capture(obj)
        if cls is MethodType and type(obj.__func__) is FunctionType:
            method = self._group("method", (), (obj.__self__, obj.__name__), self._capture_all)
            return method or self._capture(obj)
        kind = self._registry.kind_of(cls)
        if kind.base is tuple or kind.base is frozenset:
            return self.inline(kind, obj, self._keys)
        if kind.is_record and kind.read:
            entries = kind.read(obj)
            names, values = tuple(str(name) for name, _ in entries), [v for _, v in entries]
            return self._group(kind.name, names, values, self._keys) or Group(kind.name, ())
        return self._capture(obj)

    def in_order(self, members: Iterable[object]) -> Iterable[object]:
        """A set's members in an order that every run agrees on; anything else as it is."""
        is_set = type(members) is set or type(members) is frozenset
        return sorted(members, key=self.order) if is_set else members

    def order(self, member: Any) -> tuple[int, float, str]:
        """Sorts a set's members by something other than their hashes and addresses."""
        if type(member) is int and member.bit_length() < INT_BITS:
            return 0, member, ""
        if type(member) is str:
            return 1, 0, member
        if shadow := self._registry.find(member):
            return 2, shadow.id, ""
        kind = self._registry.kind_of(type(member))
        if kind.shape == "object" and kind.read:
            return 3, 0, f"{kind.name}{constants.brief(dict(kind.read(member)))}"
        if kind.base is tuple:
            return 4, 0, constants.brief(member, 4)
        held = self._frozenset(member) if kind.base is frozenset else self._capture(member)
        return 5, 0, msgspec.json.encode(value_of(held)).decode()

    def _keys(self, objects: Iterable[Any]) -> tuple[list[Held], list[Value]]:
        held = [self.key(obj) for obj in objects]
        return held, values_of(held)

    def _frozenset(self, obj: frozenset[object]) -> Held:
        fits = frozenset.__len__(obj) <= self._most_items
        members = sorted(frozenset.__iter__(obj), key=self.order) if fits else None
        group = None if members is None else self._group("frozenset", (), members, self._keys)
        return group or constants.cut_container(obj, frozenset)

    def _group(
        self, name: str, fields: tuple[str, ...], items: Sequence[object], capture_all: CaptureAll
    ) -> Group | Bundle | None:
        """None if it is past the limits. Tuples that share tuples can unfold without end."""
        if self._registry.has_threads and not is_locked():
            with LOCK:
                return self._group(name, fields, items, capture_all)
        self._left = (self._left if self.depth else self._most_items) - len(items)
        if self._left < 0 or self.depth >= self._deepest:
            return None
        self.depth += 1
        try:
            held, values = capture_all(items)
        finally:
            self.depth -= 1
        if len(values) > _FEW:
            self._weigh(len(values) * ITEM_BYTES)
        group = Group(name, tuple(values), fields)
        return group if held == values else Bundle(group, held)
