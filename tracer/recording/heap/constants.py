"""Values that never change, or whose inside is not recorded, written down without user code."""

import math
import sys
from collections import deque
from collections.abc import Callable
from enum import Enum
from itertools import islice
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any

from tracer.classes import module_of, of_class
from tracer.trace.values import Cut, Literal, Opaque, Value

INT_BITS = 64
"""An integer that needs as many, apart from its sign, is written as text."""
HEAD = 100
"""How many characters of a cut value are kept."""

Writer = Callable[[Any, int], Value]
"""Takes an object and the longest text that may stay whole."""

_SAFE_REPR = {
    "builtins": {"range", "complex", "ellipsis", "NotImplementedType"},
    "datetime": {"date", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
    "ipaddress": {"IPv4Address", "IPv6Address"},
    "pathlib": {"PosixPath", "WindowsPath", "PurePosixPath", "PureWindowsPath"},
    "re": {"Pattern"},
    "uuid": {"UUID"},
}
_MOST_DIGITS = 4000  # Python refuses to print an integer of many more.
_BRIEF_ITEMS = 6


def writer_for(cls: type) -> Writer | None:
    """How to write down an instance of `cls`, unless it is an object that can change."""
    module, name = module_of(cls).partition(".")[0], of_class(cls, "__name__")
    if name in _SAFE_REPR.get(module, ()):
        return _complex if cls is complex else _by_repr
    if module == "datetime" and name in ("datetime", "time"):
        return _moment
    if module == "numpy" and (numpy := sys.modules.get(module)):
        if issubclass(cls, numpy.number | numpy.bool_):
            return _numpy_scalar
        if issubclass(cls, numpy.ndarray):  # A weak reference to one would forbid `resize`.
            return lambda _, longest: _opaque(f"<{name}>", longest)
    return next((writer for base, writer in _WRITERS if issubclass(cls, base)), None)


def brief(obj: Any, depth: int = 2) -> str:
    """A short `repr` that looks only into built-in containers."""
    cls = type(obj)
    if obj is None or cls is bool:
        return repr(obj)
    if writer := writer_for(cls):
        if issubclass(cls, BaseException):
            return exception_text(obj, depth - 1)
        match writer(obj, HEAD * 3):
            case Literal(text) | Opaque(text):
                return text
            case Cut(kind, head, _):
                return f"{head!r}…" if kind == "str" else f"{head}…"
            case scalar:
                return repr(scalar)
    for base, (left, right) in _BRACKETS:
        if issubclass(cls, base):
            more = ", …" if base.__len__(obj) > _BRIEF_ITEMS else ""
            return f"{left}{_first_items(obj, base, depth)}{more}{right}"
    return f"<{of_class(cls, '__name__')}>"


def cut_container(obj: object, base: Any) -> Cut:
    name, size = of_class(type(obj), "__name__"), base.__len__(obj)
    return Cut(name, f"{dict(_BRACKETS)[base][0]}{_first_items(obj, base, 1)}"[:HEAD], size)


def exception_text(error: BaseException, depth: int = 2) -> str:
    """Like `repr(error)`, whatever the class overrides."""
    args = vars(BaseException)["args"].__get__(error)[:_BRIEF_ITEMS]
    inside = ", ".join(brief(arg, depth) for arg in args) if depth >= 0 else "…"
    return f"{of_class(type(error), '__name__')}({inside})"


def encodable(text: str) -> str:
    """Lone surrogates, which no file can hold, become their escapes."""
    return text.encode(errors="backslashreplace").decode()


def _first_items(obj: Any, base: Any, depth: int) -> str:
    if depth <= 0 or base in (set, frozenset) and base.__len__(obj) > HEAD:
        return "…"
    if base is dict:
        entries = islice(dict.items(obj), _BRIEF_ITEMS)
        return ", ".join(f"{brief(key, depth - 1)}: {brief(v, depth - 1)}" for key, v in entries)
    if base in (set, frozenset):
        return ", ".join(sorted(brief(m, depth - 1) for m in base.__iter__(obj))[:_BRIEF_ITEMS])
    return ", ".join(brief(item, depth - 1) for item in islice(base.__iter__(obj), _BRIEF_ITEMS))


def _opaque(text: str, longest: int) -> Value:
    return Opaque(encodable(text if len(text) <= longest else f"{text[:longest]}…"))


def _by_repr(obj: object, longest: int) -> Value:
    try:
        return _opaque(repr(obj), longest)
    except (ValueError, AttributeError):  # It holds an enormous integer, or is only half made.
        return Opaque(f"<{type(obj).__name__}>")


def _int(obj: int, longest: int) -> Value:
    number = int.__add__(obj, 0)
    if number.bit_length() < INT_BITS:
        return number
    digits = int(number.bit_length() * math.log10(2)) + 1
    if digits <= min(longest, _MOST_DIGITS, sys.get_int_max_str_digits() or longest):
        return Literal(repr(number))
    return Cut("int", hex(number >> max(number.bit_length() // 4 - 16, 0) * 4), digits)


def _float(obj: float, _: int) -> Value:
    number = float.__float__(obj)
    return number if math.isfinite(number) else Literal(repr(number))


def _numpy_scalar(obj: Any, longest: int) -> Value:
    number = obj.item()
    if type(number) is bool:
        return number
    writer = writer_for(type(number)) if type(number) in (int, float, complex) else None
    return (writer or _by_repr)(number if writer else obj, longest)


def _complex(number: complex, _: int) -> Value:
    return Literal(repr(number))


def _str(obj: str, longest: int) -> Value:
    if str.__len__(obj) > longest:
        return Cut("str", encodable(str.__getitem__(obj, slice(HEAD))), str.__len__(obj))
    text = str.__str__(obj)
    return text if encodable(text) == text else Literal(repr(text))


def _bytes(obj: bytes, longest: int) -> Value:
    size = bytes.__len__(obj)
    if size > longest:
        return Cut("bytes", repr(bytes.__getitem__(obj, slice(HEAD)))[:-1], size)
    return Literal(bytes.__repr__(obj))


def _moment(obj: Any, longest: int) -> Value:
    has_plain_zone = module_of(type(obj.tzinfo)) in ("datetime", "zoneinfo")
    return _by_repr(obj if has_plain_zone else obj.replace(tzinfo=None), longest)


def _member(member: Enum, longest: int) -> Value:
    fields = object.__getattribute__(member, "__dict__")
    label = fields.get("_name_") or brief(fields.get("_value_"))
    return _opaque(f"{of_class(type(member), '__name__')}.{label}", longest)


def _method(method: Any, longest: int) -> Value:
    owner = method.__self__
    function = method.__func__ if type(method) is MethodType else method
    name = function.__name__ if type(function) in (FunctionType, BuiltinFunctionType) else "?"
    if owner is None or type(owner) is ModuleType:
        return _opaque(f"<function {name}>", longest)
    return _opaque(f"<method {of_class(type(owner), '__name__')}.{name}>", longest)


def _module(module: ModuleType, longest: int) -> Value:
    name = vars(ModuleType)["__dict__"].__get__(module).get("__name__")
    return _opaque(f"<module {name if type(name) is str else '?'}>", longest)


def _slice(span: slice, longest: int) -> Value:
    return _opaque(f"slice{brief((span.start, span.stop, span.step))}", longest)


def _named(what: str) -> Writer:
    return lambda obj, longest: _opaque(f"<{what} {obj.__name__}>", longest)


_WRITERS: list[tuple[type, Writer]] = [
    (Enum, _member),
    (int, _int),
    (float, _float),
    (str, _str),
    (bytes, _bytes),
    (BaseException, lambda error, longest: _opaque(exception_text(error), longest)),
    (type, lambda cls, longest: _opaque(f"<class {of_class(cls, '__name__')}>", longest)),
    (slice, _slice),
    (ModuleType, _module),
    (FunctionType, _named("function")),
    (MethodType, _method),
    (BuiltinFunctionType, _method),
    (CoroutineType, _named("coroutine")),
    (GeneratorType, _named("generator")),
    (AsyncGeneratorType, _named("async generator")),
]
_BRACKETS: list[tuple[Any, tuple[str, str]]] = [
    (list, ("[", "]")),
    (tuple, ("(", ")")),
    (dict, ("{", "}")),
    (set, ("{", "}")),
    (frozenset, ("{", "}")),
    (deque, ("deque([", "])")),
    (bytearray, ("bytearray([", "])")),
]
