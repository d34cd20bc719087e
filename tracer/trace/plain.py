"""Recorded values as ordinary Python data, for the Python API."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tracer.trace.events import New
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

if TYPE_CHECKING:
    from tracer.trace.model import Trace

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


def plain(trace: Trace, value: Value, step: int) -> object:
    """Aliases and cycles are kept. What has no plain form becomes the text that shows it."""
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
                return f"<task {trace.task_names.get(task, task)}>"
            case Cut(_, head, _):
                return f"{head}…"
            case Opaque(text):
                return text

    def build(target: int, depth: int) -> object:
        birth = trace.index.birth(target)
        if not isinstance(birth, New):
            return "…"
        content = trace.index.content(target, step)
        if isinstance(content, list):
            items: Any = deque() if birth.type == "deque" else []
            made[target] = items
            items.extend([convert(item, depth) for item in content])
            if birth.type in _SEQUENCES and all(item is not items for item in items):
                made[target] = _SEQUENCES[birth.type](items)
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
    """A key may be of a user's class that derives from list or dict, and hashes all the same."""
    try:
        hash(key)
    except TypeError:
        return repr(key)
    return key


def _bytearray(items: list[Any]) -> object:
    return bytearray(items) if all(type(i) is int and 0 <= i < 256 for i in items) else items


_SEQUENCES: dict[str, Any] = {"tuple": tuple, "bytearray": _bytearray}
