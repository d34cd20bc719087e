"""Tells apart the recorded objects that are not plain data."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Protocol

from tracer.trace.events import New
from tracer.trace.values import Opaque, Value

if TYPE_CHECKING:
    from tracer.trace.index import Index

PRIMITIVE_STATE = ("holder", "value", "set", "items", "lock")
"""The fields that say how a lock, semaphore, event, queue or condition stands."""

DEFINITIONS = ("function ", "class ", "module ")
_PRIMITIVES = ("Lock", "Semaphore", "Event", "Condition", "Barrier", "Queue")
WAITING_LISTS = ("waiters", "getters", "putters")
_WAITING = frozenset(WAITING_LISTS)
_TYPING = re.compile(
    r"(_\w*)?GenericAlias|_\w*SpecialForm|_(Callable|Tuple)Type|Union|TypeVar|ParamSpec|TypeAliasType"
)
_UNIONS = (Opaque("<UnionType>"), Opaque("<Union>"))


class Indexed(Protocol):
    """A `Trace`, whose own module imports this one."""

    @property
    def index(self) -> Index: ...


def is_definition(trace: Indexed, value: Value) -> bool:
    """Whether a value is a module, a function or a class."""
    if type(value) is Opaque:
        return value.text[:1] == "<" and value.text.startswith((*DEFINITIONS, "method "), 1)
    birth = trace.index.object_of(value)
    return birth is not None and birth.type.startswith(DEFINITIONS)


def is_declaration(trace: Indexed, value: Value) -> bool:
    """Whether a value is no part of the program's state: a definition, or a type such as `Any`."""
    birth = trace.index.object_of(value)
    if birth and not birth.items and _TYPING.fullmatch(birth.type):
        return True
    return value in _UNIONS or is_definition(trace, value)


def is_promise(birth: New) -> bool:
    return birth.type.endswith(("Promise", "Future")) and birth.items[:1] == ("state",)


def is_date(birth: New) -> bool:
    """A JavaScript date can change, so it is an object. It reads as its one field."""
    return birth.type == "Date" and len(birth.items) == 2 and isinstance(birth.items[1], Opaque)


def is_primitive(birth: New) -> bool:
    """Whether an object is one of asyncio's locks, queues or events, which reads as one value."""
    return birth.type.endswith(_PRIMITIVES) and not _WAITING.isdisjoint(birth.items[:16:2])
