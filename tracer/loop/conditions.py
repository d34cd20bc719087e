"""The clock, date and seed that a run starts with, and what it may do to the outside world."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

ClockMode: TypeAlias = Literal["auto", "virtual", "real"]
CLOCK_MODES = get_args(ClockMode)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    clock: ClockMode = "auto"
    """`auto` is virtual until the first contact, `virtual` never waits, `real` starts live."""
    epoch: float | None = None
    """Pins the date at the start, in seconds since 1970."""
    seed: int | None = 0
    """For `random`. None leaves it unseeded."""
