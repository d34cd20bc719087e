"""Caches for what is derived from a run, or from one of its rows."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar, cast

from tracer.trace.index import Index

T = TypeVar("T")


def once_per_run(derive: Callable[[Index], T]) -> Callable[[Index], T]:
    """Cache a function of an index. Its result must not refer to the index, or neither is freed."""

    @wraps(derive)
    def cached(index: Index) -> T:
        try:
            result: T = index.derived[derive]
        except KeyError:
            result = index.derived[derive] = derive(index)
        return result

    return cached


class lazy(Generic[T]):
    """A `cached_property` without the lock that it takes on Python 3.11, for objects of one row."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast(T, self)
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
