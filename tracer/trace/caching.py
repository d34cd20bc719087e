"""Keeps what is derived from a whole run for as long as the run's index lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from tracer.trace.index import Index

T = TypeVar("T")


def once_per_run(derive: Callable[[Index], T]) -> Callable[[Index], T]:
    """Cache a function of an index. Its result must not refer to the index, or neither is freed."""
    results: WeakKeyDictionary[Index, T] = WeakKeyDictionary()

    @wraps(derive)
    def cached(index: Index) -> T:
        try:
            return results[index]
        except KeyError:
            return results.setdefault(index, derive(index))

    return cached
