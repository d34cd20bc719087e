"""The cheapest counter that instrumented code can keep: a place in a linked list.

A turn of a loop is `hooks.fuel = hooks.fuel.less`. That is five quick instructions, with no test
and no call. Only the last level calls a function, which does the accounts and gives more fuel.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate

from msgspec import Struct

MOST_FUEL = 250


class Level(Struct, eq=False):
    less: Level | Empty
    units: int


class Empty:
    __slots__ = ("_refill",)
    units = 0

    def __init__(self, refill: Callable[[], Level | Empty]) -> None:
        self._refill = refill

    @property
    def less(self) -> Level | Empty:
        return self._refill()


class Gauges:
    """What loops read and write on their hooks. `light_fuel` is for those that call nothing."""

    __slots__ = ("fuel", "light_fuel", "shows_turns")
    fuel: Level | Empty
    light_fuel: Level | Empty
    shows_turns: bool
    """Whether a loop that could spin takes a step at each turn, in an unrecorded run."""

    spend: Callable[[], None]
    spend_light: Callable[[], None]

    def __init__(self) -> None:
        self.fuel, self.light_fuel = Empty(self._refill), Empty(self._refill_light)
        self.shows_turns = True

    def _refill(self) -> Level | Empty:
        self.spend()
        return self.fuel

    def _refill_light(self) -> Level | Empty:
        self.spend_light()
        return self.light_fuel


def levels_above(empty: Level | Empty) -> list[Level | Empty]:
    """Each is at the index of its units."""
    return [*accumulate(range(1, MOST_FUEL + 1), Level, initial=empty)]
