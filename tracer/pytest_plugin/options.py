"""Decides which tests are traced, and reads the marker's keywords."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import get_args
from unittest import IsolatedAsyncioTestCase

import pytest

from tracer.exploration import SLACK
from tracer.loop.conditions import ClockMode
from tracer.recording.limits import Limits
from tracer.trace.errors import TracerError
from tracer.trace.header import FindingKind

_ALLOWABLE = [kind for kind in get_args(FindingKind) if kind != "error"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The marker's keywords."""

    explore: bool = False
    allow: Collection[str] = ()
    runs: int | None = None
    slack: float = SLACK
    ties: bool = False
    io: Collection[object] = ()
    clock: ClockMode = "auto"
    epoch: float | None = None
    seed: int | None = 0
    schedule: str | None = None
    max_steps: int | None = Limits.steps

    def __post_init__(self) -> None:
        if not isinstance(self.allow, list | tuple | set | frozenset):
            raise TracerError('allow takes a list, such as ["lost-exception"]')
        for kind in self.allow:
            if kind not in _ALLOWABLE:
                raise TracerError(f"allow takes {', '.join(_ALLOWABLE)}, not {kind!r}")


def options_of(mark: pytest.Mark) -> Options:
    known = [field.name for field in fields(Options)]
    if mark.args or not set(mark.kwargs).issubset(known):
        raise TracerError(f"mark.tracer takes only the keywords {', '.join(known)}")
    return Options(**mark.kwargs)


def mark_of(item: pytest.Function) -> pytest.Mark | None:
    """The marker that applies to a test. One on a module or a class is for its async tests."""
    mark = item.get_closest_marker("tracer")
    return mark if mark and (mark in item.own_markers or _is_async(item)) else None


def is_traced(item: pytest.Item) -> bool:
    if not isinstance(item, pytest.Function):
        return False
    if mark_of(item):
        return True
    # A snapshot test makes a recording of its own, and a process has one at a time.
    if not item.config.option.tracer or "trace_snapshot" in item.fixturenames:
        return False
    return _is_async(item) or any(is_async_function(each.func) for each in fixtures_of(item))


def fixtures_of(item: pytest.Function) -> "list[pytest.FixtureDef[object]]":
    """The definitions of a test's fixtures. pytest has no public way to list them."""
    return [each for chain in item._fixtureinfo.name2fixturedefs.values() for each in chain]


def function_attribute(item: pytest.Function) -> tuple[object, str]:
    """The owner and the name of the attribute that holds the function as the user wrote it."""
    hypothesis = getattr(item.obj, "hypothesis", None)
    return (hypothesis, "inner_test") if hypothesis else (item, "obj")


def is_anyios(item: pytest.Function) -> bool:
    return "anyio_backend" in item.fixturenames


def is_async_function(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _is_async(item: pytest.Function) -> bool:
    """Whether the test is a coroutine function, also under Hypothesis or another decorator."""
    if item.cls and issubclass(item.cls, IsolatedAsyncioTestCase):
        return True
    function = item.obj
    if hypothesis := getattr(function, "hypothesis", None):
        # Once one case has run, anyio has replaced `inner_test` with a plain function.
        return is_anyios(item) or is_async_function(hypothesis.inner_test)
    return is_async_function(inspect.unwrap(function, stop=is_async_function))
