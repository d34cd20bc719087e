"""How a program's values are written down.

None, booleans, ordinary integers, finite floats and short strings stand for themselves. Whatever
can change is an object with a number, and a value only refers to it.
"""

from __future__ import annotations

import ast
from typing import TypeAlias

from msgspec import Struct

_WORDS = {"null": None, "_": None, "true": True, "false": False}
_FLOATS = ("nan", "inf", "-inf", "NaN", "Infinity", "-Infinity", "-0")


class Tagged(Struct, array_like=True, frozen=True, gc=False, tag=str.lower, tag_field="tag"):
    """Saved as a JSON array that starts with the class's name in lower case."""


class Ref(Tagged, frozen=True):
    """An object, whose content depends on the step."""

    id: int


class TaskRef(Tagged, frozen=True, tag="task"):
    """A task, or the promise of an async function's call."""

    id: int


class Group(Tagged, frozen=True):
    """A tuple or a frozenset; with `fields`, a named tuple or a frozen record used as a key."""

    type: str
    items: tuple[Value, ...]
    fields: tuple[str, ...] = ()


class Literal(Tagged, frozen=True):
    """A built-in value that JSON cannot hold, as source: bytes, `nan`, a huge integer, `null`."""

    source: str


class Opaque(Tagged, frozen=True):
    """A value known only by how it reads: `ValueError('no')`, `<generator pages>`."""

    text: str


class Cut(Tagged, frozen=True):
    """The start of a value that is past the size limit, and its full length."""

    type: str
    head: str
    size: int


Value: TypeAlias = bool | int | float | str | Ref | TaskRef | Group | Literal | Opaque | Cut | None


def size_in_memory(text: str | bytes) -> int:
    """One wide character makes Python keep all of a text in up to four bytes a character."""
    return len(text) if text.isascii() else 4 * len(text)


def read_literal(source: str) -> object:
    """The value that a literal spells, or its source if it spells none. Nothing runs."""
    if source in _WORDS:
        return _WORDS[source]
    try:
        return float(source) if source in _FLOATS else ast.literal_eval(source.removesuffix("n"))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return source
