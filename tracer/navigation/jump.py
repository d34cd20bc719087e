"""The result of a move through a trace: a `Jump`, or a `NavigationError`."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

Direction: TypeAlias = Literal[-1, 1]


class Jump(Struct, frozen=True):
    """A step to go to, and what the user is told on arriving."""

    step: int
    reason: str = ""
    whole_row: bool = False
    """If the step ends a row, show what the row did, and not only its last line."""


class NavigationError(Exception):
    """A move has no destination. The message tells the user why."""


def neighbour(steps: Sequence[int], step: int, direction: Direction, otherwise: str) -> int:
    """The nearest of these ordered steps that lies strictly before or after `step`."""
    position = bisect_right(steps, step) if direction > 0 else bisect_left(steps, step) - 1
    if not 0 <= position < len(steps):
        raise NavigationError(otherwise)
    return steps[position]


def later_or_earlier(direction: Direction) -> str:
    return "later" if direction > 0 else "earlier"
