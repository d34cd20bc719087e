"""The order in which Node runs timers that are due together."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Timer = TypeVar("_Timer")


def grouped_by_duration(
    timers: Iterable[_Timer], duration: Callable[[_Timer], Hashable]
) -> list[_Timer]:
    """Node keeps a list of timers for each duration, and runs all that are due in one list before
    it turns to the next. That shows only when a blocked loop has made several late."""
    lists: dict[Hashable, list[_Timer]] = {}
    for timer in timers:
        lists.setdefault(duration(timer), []).append(timer)
    return [timer for same in lists.values() for timer in same]
