"""Reads frames and objects without running the user's code or changing what it would see."""

import dis
import sys
import types
from contextlib import suppress
from inspect import CO_OPTIMIZED
from typing import Any
from weakref import finalize
from zlib import crc32

from tracer.classes import module_of

UNKNOWN = "unknown"
_MOST_BYTES = 1 << 22
_NAMES: dict[int, tuple[list[str], list[str]]] = {}
"""The results of `names_in_code`, by the `id` of a code object, for as long as that lives."""


def hidden_state(value: Any) -> object:
    """The state that an object written in C hides from the garbage collector."""
    for base in type(value).__mro__:
        home, members = module_of(base).lstrip("_"), vars(base)
        if base in (str, bytes, int, float, complex, range) or home in ("datetime", "decimal"):
            return members["__repr__"](value) if "__repr__" in members else None
        if base is enumerate:
            return members["__reduce__"](value)[1][1]
        if home == "functools" and "cache_info" in members:
            return members["cache_info"](value)
        if module_of(base) == "_random":
            return hash(members["getstate"](value))
        if home == "io" and base.__name__.startswith(("Buffered", "Bytes", "String", "File")):
            with suppress(OSError, ValueError, KeyError):
                return members["tell"](value)
        if home in ("builtins", "collections", "itertools") and "__length_hint__" in members:
            if base.__name__ in ("iterator", "reversed"):  # They would ask the user's object.
                return UNKNOWN
            with suppress(TypeError):
                return members["__length_hint__"](value)
        if home in ("array", "numpy") or base in (bytearray, memoryview):
            with suppress(TypeError, ValueError, BufferError), memoryview(value) as view:
                return crc32(view.cast("B")) if view.nbytes <= _MOST_BYTES else UNKNOWN
    return None


def variables_of(frame: types.FrameType) -> dict[str, Any]:
    if not frame.f_code.co_flags & CO_OPTIMIZED:
        return {}
    live = frame.f_locals
    variables = dict(live)
    # Up to 3.12 the frame keeps this dict, and so its values, unless it is the user's `locals()`.
    if type(live) is dict and sys.getrefcount(live) <= 3:
        live.clear()
    return variables


def names_in_code(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The globals and the attributes that some code names, with the functions within it."""
    if (known := _NAMES.get(id(code))) is None:
        variables, attributes = list[str](), list[str]()
        for each in dis.get_instructions(code):
            if type(each.argval) is types.CodeType:
                inner = names_in_code(each.argval)
                variables += inner[0]
                attributes += inner[1]
            elif each.opcode in dis.hasname:
                is_variable = each.opname.endswith(("_GLOBAL", "_GLOBALS", "_NAME"))
                (variables if is_variable else attributes).append(each.argval)
        known = _NAMES[id(code)] = [*dict.fromkeys(variables)], [*dict.fromkeys(attributes)]
        finalize(code, _NAMES.pop, id(code)).atexit = False
    return known


def attributes_of(value: object) -> dict[str, object]:
    attributes: dict[str, object] = {}
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            with suppress(AttributeError):  # An empty slot.
                if name == "__dict__" and type(member) is types.GetSetDescriptorType:
                    attributes.update(member.__get__(value))
                elif type(member) is types.MemberDescriptorType:
                    attributes[name] = member.__get__(value)
    return attributes
