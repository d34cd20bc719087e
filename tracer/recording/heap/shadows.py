"""The recorder's copy of the program's state.

A shadow never refers to its object, so recording keeps nothing alive. Lists and dicts cannot be
weakly referenced, so shadows refer to each other as their objects do: when the last variable or
container lets go of a list, its shadow dies with it, before the address can be used again.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from tracer.trace.events import Clear, Delete, Set, Splice
from tracer.trace.values import Opaque, Ref, Value

if TYPE_CHECKING:
    from tracer.recording.heap.kinds import Kind


class Node:
    """A value that keeps shadows alive."""

    __slots__ = ("value",)
    value: Value


Held: TypeAlias = Value | Node


class Bundle(Node):
    """A tuple with objects in it."""

    __slots__ = ("parts",)

    def __init__(self, value: Value, parts: list[Held]) -> None:
        self.value = value
        self.parts = parts


class Shadow(Node):
    """One object. Each edit changes the copy, and returns the step that says so."""

    keys: dict[Value, Node] | None = None
    ambiguous = False
    """Whether two of its keys read alike, so that a key does not say which entry it means."""
    lent = 0
    """The `id` of the object's type, if untraced code may change it, or drop it, at any time."""
    seen = credit = 0

    def __init__(self, number: int, kind: Kind) -> None:
        self.id = number
        self.value = Ref(number)
        self.kind = kind
        self.content: Any = kind.mirror()
        """A list or a deque of held values, or a dict of them by recorded key."""

    def put(self, key: Any, held: Any) -> Set | None:
        """Set a key or an attribute, unless it has this value already."""
        if type(key) in _NODES:
            if self.keys is None:
                self.keys = {}
            self.keys[key.value] = key
            key = key.value
        old = self.content.get(key, ABSENT)
        if type(old) is type(held) and same(old, held):
            return None
        self.content[key] = held
        return Set(self.id, key, held.value if type(held) in _NODES else held)

    def remove(self, key: Value) -> Delete | None:
        if self.keys:
            self.keys.pop(key, None)
        return None if self.content.pop(key, ABSENT) is ABSENT else Delete(self.id, key)

    def clear(self) -> Clear | None:
        edit = Clear(self.id) if self.content else None
        self.content.clear()
        self.keys = None
        return edit

    def replace(self, index: int, held: Held) -> Set | None:
        """Set a list's item, unless it has this value already."""
        if same(self.content[index], held):
            return None
        self.content[index] = held
        return Set(self.id, index, value_of(held))

    def append(self, held: Held) -> Splice:
        self.content.append(held)
        return Splice(self.id, len(self.content) - 1, 0, [value_of(held)])

    def splice(self, start: int, removed: int, items: list[Held]) -> Splice | None:
        if not (removed or items):
            return None
        content = self.content
        if type(content) is deque and removed == 1 and not items:
            del content[start]
        elif type(content) is deque:
            content.rotate(-start)
            for _ in range(removed):
                content.popleft()
            content.extendleft(reversed(items))
            content.rotate(start)
        else:
            content[start : start + removed] = items
        return Splice(self.id, start, removed, values_of(items))


ABSENT = Node()
_NODES = frozenset({Bundle, Shadow})
"""Asking this is quicker than an `isinstance` that fails."""


def value_of(held: Any) -> Value:
    return held.value if type(held) in _NODES else held  # type: ignore[no-any-return]


def values_of(items: Iterable[Any]) -> list[Value]:
    return [held.value if type(held) in _NODES else held for held in items]


def same(old: Held, new: Held) -> bool:
    """Stricter than `==`, by which 1 is True and 0.0 is -0.0."""
    if old is new:
        return True
    kind = type(old)
    if kind is not type(new):
        return False
    if kind is int or kind is str or kind is Shadow or kind is Opaque:
        return old == new
    old, new = value_of(old), value_of(new)
    return old == new and msgspec.json.encode(old) == msgspec.json.encode(new)
