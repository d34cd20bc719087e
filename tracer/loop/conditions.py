"""The clock, date and seed that a run starts with, and what it may do to the outside world."""

import time
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias, get_args

ClockMode: TypeAlias = Literal["auto", "virtual", "real"]
CLOCK_MODES = get_args(ClockMode)
LATEST_EPOCH = 9e9
"""In the year 2255. Python's clocks end soon after."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    clock: ClockMode = "auto"
    """`auto` is virtual until the first contact, `virtual` never waits, `real` starts live."""
    epoch: float | None = None
    """Pins the date at the start, in seconds since 1970."""
    held_date: float | None = None
    """The date that several runs share. Unlike `epoch`, it gives way when a run goes live."""
    uptime_ns: int | None = None
    """Where `time.monotonic` starts, for a run that goes on with the objects of an earlier one."""
    seed: int | None = 0
    """For `random`. None leaves it unseeded."""
    shares_random: bool = False
    """Whether the run goes on with its host's state of `random`, and leaves its own behind."""
    keeps_seed: bool = True
    """Whether `random` stays seeded after a contact."""
    allows_effects: bool = True
    scratch: tuple[str, ...] = ()
    """Temporary folders that were made for the run, so that their files are not outside it."""

    def __post_init__(self) -> None:
        if self.clock not in CLOCK_MODES:
            raise ValueError(f"clock must be one of {', '.join(CLOCK_MODES)}, not {self.clock!r}")
        if not isinstance(self.seed, int | None):
            raise ValueError(f"seed must be a whole number or None, not {self.seed!r}")
        epoch = self.epoch
        if not (epoch is None or (isinstance(epoch, int | float) and 0 <= epoch <= LATEST_EPOCH)):
            raise ValueError(f"epoch must be 0 to {LATEST_EPOCH:,.0f} seconds, not {epoch!r}")

    def holding_date(self) -> Self:
        """These conditions, for runs that are compared and so must start at the same date."""
        return self if self.held_date else replace(self, held_date=time.time())
