"""Walks the graph of live objects, without calling their `__eq__` or `__hash__`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def reachable(
    roots: Iterable[object], parts_of: Callable[[Any], Iterable[object]]
) -> Iterator[Any]:
    """Yield the roots and all that they lead to, each once, nearest first.

    An object's parts are asked for only after it has been yielded, so a caller can stop early.
    """
    queue, seen = list(roots), set()
    for obj in queue:
        if id(obj) not in seen:
            seen.add(id(obj))
            yield obj
            queue += parts_of(obj)
