"""Recorded values as ordinary Python data, for the Python API."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from tracer.trace.events import New
from tracer.trace.index import Index
from tracer.trace.kinds import is_date
from tracer.trace.values import (
    Cut,
    Group,
    Literal,
    Opaque,
    Ref,
    Tagged,
    TaskRef,
    Value,
    read_literal,
)

_DEEPEST = 100


@dataclass
class Instance:
    """An object of a class. Its recorded attributes read as attributes of this one."""

    type: str
    attributes: dict[str, object] = field(default_factory=dict)

    def __getattr__(self, name: str) -> object:
        try:
            return self.__dict__["attributes"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __hash__(self) -> int:
        return hash(self.type)


def plain(index: Index, value: Value, step: int) -> object:
    """A value as it stood after a step, aliases and cycles kept. One with no plain form is text."""
    made: dict[int, object] = {}

    def convert(value: Value, depth: int) -> Any:
        if not isinstance(value, Tagged):
            return value
        if depth > _DEEPEST:
            return "…"
        match value:
            case Ref(target):
                return made[target] if target in made else build(target, depth + 1)
            case Group(kind, items):
                parts = [convert(item, depth + 1) for item in items]
                return frozenset(map(_hashable, parts)) if kind == "frozenset" else tuple(parts)
            case Literal(source):
                return read_literal(source)
            case TaskRef(task):
                return f"<task {index.task_names.get(task, task)}>"
            case Cut(_, head, _):
                return f"{head}…"
            case Opaque(text):
                return text

    def build(target: int, depth: int) -> object:
        birth = index.birth(target)
        if not isinstance(birth, New):
            return "…"
        content = index.content(target, step)
        if isinstance(content, list):
            items: Any = deque() if birth.type == "deque" else []
            made[target] = items
            items.extend([convert(item, depth) for item in content])
            if birth.type in _SEQUENCES and all(item is not items for item in items):
                made[target] = _SEQUENCES[birth.type](items)
        elif is_date(birth):
            made[target] = convert(content[birth.items[0]], depth)
        elif birth.shape == "set":
            made[target] = "…"
            members = {_hashable(convert(member, depth)) for member in content}
            made[target] = frozenset(members) if birth.type == "frozenset" else members
        else:
            entries: dict[Any, object] = {}
            made[target] = entries if birth.shape == "dict" else Instance(birth.type, entries)
            for key, item in content.items():
                entries[_hashable(convert(key, depth))] = convert(item, depth)
        return made[target]

    return convert(value, 0)


def _hashable(key: object) -> object:
    """A key, or its `repr`: a user's subclass of list or dict may hash, and its copy does not."""
    try:
        hash(key)
    except TypeError:
        return repr(key)
    return key


def _bytearray(items: list[Any]) -> object:
    return bytearray(items) if all(type(i) is int and 0 <= i < 256 for i in items) else items


_SEQUENCES: dict[str, Any] = {"tuple": tuple, "bytearray": _bytearray}
