"""The `async_function` decorator, which gives an `async def` JavaScript's behaviour."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Coroutine
from functools import wraps
from types import AsyncGeneratorType, CoroutineType
from typing import Any, ParamSpec, TypeVar, overload

from tracer.js.async_calls import AsyncCall
from tracer.js.for_await import recompile_loops
from tracer.js.generators import AsyncGenerator
from tracer.js.promise import Promise

P = ParamSpec("P")
T = TypeVar("T")


@overload
def async_function(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Promise[T]]: ...
@overload
def async_function(function: Callable[P, AsyncIterator[T]]) -> Callable[P, AsyncGenerator[T]]: ...
def async_function(function: Callable[P, object]) -> Callable[P, object]:
    """Make an `async def` behave as `async function`, or as `async function*` if it yields."""
    recompile_loops(function)
    is_first_call = True

    @wraps(function)
    def start(*args: P.args, **kwargs: P.kwargs) -> object:
        nonlocal is_first_call
        if is_first_call:  # Its module may have defined more generators by now.
            is_first_call = False
            recompile_loops(function)
        made = function(*args, **kwargs)
        if isinstance(made, CoroutineType):
            return AsyncCall(made).start()
        if isinstance(made, AsyncGeneratorType):
            return AsyncGenerator(made)
        raise TypeError("@async_function goes on an `async def`")

    return start
