"""Calls a callback as JavaScript does, where a function may ignore the arguments that it gets."""

from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast

T = TypeVar("T")

_TAKES_STAR_ARGS = 0x04  # inspect.CO_VARARGS; importing `inspect` costs more than most runs.


def call(function: Callable[..., T], *args: object) -> T:
    """Call `function` with as many of `args` as it has room for."""
    return function(*args[: _room(function)]) if args else function()


def require_function(callback: object, caller: str) -> None:
    if not callable(callback):
        raise TypeError(f"{caller} needs a function to call, not {type(callback).__name__}")


def _room(function: Callable[..., object]) -> int | None:
    """How many positional arguments a function takes; None for any number."""
    method = function.__func__ if type(function) is MethodType else None
    if isinstance(function, type) and type(start := cast(Any, function).__init__) is FunctionType:
        method = start
    if method:
        room = _room(method)
        return room and room - 1
    if type(function) is FunctionType:
        if not function.__code__.co_flags & _TAKES_STAR_ARGS:
            return function.__code__.co_argcount
        wrapped = getattr(function, "__wrapped__", None)
        return _room(wrapped) if wrapped else None
    return None if function is print else _room_in_signature(function)


def _room_in_signature(function: Callable[..., object]) -> int | None:
    from inspect import Parameter, signature

    try:
        kinds = [parameter.kind for parameter in signature(function).parameters.values()]
    except (TypeError, ValueError):  # Some built-ins have no signature.
        return None
    if Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind <= Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
