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
from msgspec import Struct

from tracer.trace.events import Batch, Change, Clear, Delete, Edit, Set, Splice
from tracer.trace.values import Opaque, Value

if TYPE_CHECKING:
    from tracer.recording.heap.kinds import Kind


class Node(Struct, eq=False):
    """A value that keeps shadows alive."""

    value: Value


Held: TypeAlias = Value | Node


class Bundle(Node, eq=True):
    """A tuple with objects in it."""

    parts: list[Held]


class Shadow(Node, weakref=True):
    """One object. Each edit changes the copy, and returns the step that says so."""

    id: int
    kind: Kind
    content: Any
    """A list or a deque of held values, or a dict of them by recorded key."""
    keys: dict[Value, Node] | None = None
    ambiguous: bool = False
    """Whether two of its keys read alike, so that a key does not say which entry it means."""
    lent: int = 0
    """The `id` of the object's type, if untraced code may change it, or drop it, at any time."""
    seen: int = 0
    credit: int = 0
    writer: int = 0
    """The thread that last recorded a change, once several threads are recorded."""

    def put(self, key: Any, held: Any) -> Set | None:
        """Set a key or an attribute, unless it has this value already."""
        if type(key) in NODES:
            self.keys = self.keys or {}
            self.keys[key.value] = key
            key = key.value
        old = self.content.get(key, ABSENT)
        if old is held or (old == held and same(old, held)):
            return None
        self.content[key] = held
        return Set(self.id, key, held.value if type(held) in NODES else held)

    def remove(self, key: Value) -> Delete | None:
        if self.keys:
            self.keys.pop(key, None)
        return None if self.content.pop(key, ABSENT) is ABSENT else Delete(self.id, key)

    def clear(self) -> Clear | None:
        edit = Clear(self.id) if self.content else None
        self.content.clear()
        self.keys = None
        return edit

    def replace(self, index: int, held: Any) -> Set | None:
        """Set a list's item, unless it has this value already."""
        old = self.content[index]
        if old is held or (old == held and same(old, held)):
            return None
        self.content[index] = held
        return Set(self.id, index, held.value if type(held) in NODES else held)

    def append(self, held: Any) -> Splice:
        start = len(self.content)
        self.content.append(held)
        return Splice(self.id, start, 0, (held.value if type(held) in NODES else held,))

    def pop(self, index: int) -> Splice:
        del self.content[index]
        return Splice(self.id, index, 1, ())

    def batch(self, edits: Iterable[Edit | None]) -> Change | None:
        """One operation's edits, as one step."""
        made = [edit for edit in edits if edit is not None]
        return Batch(self.id, tuple(made)) if len(made) > 1 else made[0] if made else None

    def splice(self, start: int, removed: int, items: list[Held]) -> Splice | None:
        if not (removed or items):
            return None
        content = self.content
        if type(content) is deque:
            content.rotate(-start)
            for _ in range(removed):
                content.popleft()
            content.extendleft(reversed(items))
            content.rotate(start)
        else:
            content[start : start + removed] = items
        return Splice(self.id, start, removed, tuple(values_of(items)))


_encode = msgspec.json.Encoder().encode
ABSENT = Node(None)
NODES = frozenset({Bundle, Shadow})
"""Asking this is quicker than an `isinstance` that fails."""


def value_of(held: Any) -> Value:
    return held.value if type(held) in NODES else held  # type: ignore[no-any-return]


def values_of(items: Iterable[Any]) -> list[Value]:
    return [held.value if type(held) in NODES else held for held in items]


def same(old: Held, new: Held) -> bool:
    """Stricter than `==`, by which 1 is True and 0.0 is -0.0. Hot paths try `==` first."""
    if old is new:
        return True
    kind = type(old)
    if kind is not type(new):
        return False
    if kind is int or kind is str or kind is Shadow or kind is Opaque:
        return old == new
    old, new = value_of(old), value_of(new)
    return old == new and _encode(old) == _encode(new)
