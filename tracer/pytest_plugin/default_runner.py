"""Runs a marked async test, and its async fixtures, when no other plugin is there to do it."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from functools import partial, update_wrapper, wraps
from typing import Any
from unittest import TestCase

import pytest

from tracer.pytest_plugin.options import function_attribute, is_anyios, is_async_function

_RUNNER = pytest.StashKey[asyncio.Runner]()
_UNSET = object()


@contextmanager
def running_test(item: pytest.Function) -> Iterator[None]:
    """Inside, a coroutine function that no plugin has claimed is a plain function."""
    owner, name = function_attribute(item)
    with pytest.MonkeyPatch.context() as patch:
        if not _is_claimed(item) and is_async_function(function := getattr(owner, name)):

            @wraps(function)
            def test(*args: object, **options: object) -> object:
                __tracebackhide__ = True
                return _run(item, function(*args, **options), copy_context())

            patch.setattr(owner, name, test)
        yield


@contextmanager
def running_fixture(item: pytest.Function, definition: "pytest.FixtureDef[Any]") -> Iterator[None]:
    """Inside, an async fixture is one that runs on the same loop as the test."""
    with pytest.MonkeyPatch.context() as patch:
        if is_async_function(function := _bound(definition.func, item.instance)):
            if not _is_claimed(item):
                patch.setattr(definition, "func", _synchronous(item, function))
            elif _is_pytest_asyncios(item) and not hasattr(function, "_force_asyncio_fixture"):
                # In strict mode it runs only the fixtures that its own decorator has seen.
                copy = update_wrapper(partial(function), function)
                sys.modules["pytest_asyncio"].fixture(copy)
                patch.setattr(definition, "func", copy)
        yield


def _is_claimed(item: pytest.Function) -> bool:
    return (
        _is_pytest_asyncios(item)
        or is_anyios(item)
        or item.get_closest_marker("trio") is not None
        or isinstance(item.instance, TestCase)
    )


def _is_pytest_asyncios(item: pytest.Function) -> bool:
    plugin = sys.modules.get("pytest_asyncio")
    return bool(plugin and plugin.is_async_test(item))


def _bound(function: Any, instance: object) -> Any:
    """A fixture in a test class gets the same `self` as the test."""
    if inspect.ismethod(function) and isinstance(instance, type(function.__self__)):
        return function.__func__.__get__(instance)
    return function


def _synchronous(item: pytest.Function, function: Any) -> Callable[..., Iterator[object]]:
    def fixture(**arguments: object) -> Iterator[object]:
        __tracebackhide__ = True
        started, context = function(**arguments), copy_context()

        async def advance() -> object:
            __tracebackhide__ = True
            return await (anext(started, None) if inspect.isasyncgen(started) else started)

        advance.__name__ = advance.__qualname__ = function.__name__  # This names its task.
        value = _run(item, advance(), context)
        # The test sees the context variables that the fixture has set.
        tokens = [var.set(new) for var, new in context.items() if var.get(_UNSET) is not new]
        yield value
        for token in tokens:
            token.var.reset(token)
        if inspect.isasyncgen(started):
            _run(item, advance(), context)

    return fixture


def _run(item: pytest.Function, coroutine: Coroutine[Any, Any, object], context: Context) -> object:
    __tracebackhide__ = True
    if _RUNNER not in item.stash:
        item.stash[_RUNNER] = asyncio.Runner()
        item.addfinalizer(partial(_close, item))
    return item.stash[_RUNNER].run(coroutine, context=context)


def _close(item: pytest.Function) -> None:
    runner = item.stash[_RUNNER]
    del item.stash[_RUNNER]
    runner.close()
