"""The state of a program that may be spinning, at one step."""

from __future__ import annotations

from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING

from tracer.loop.scheduler import Scheduler
from tracer.trace import events as ev

if TYPE_CHECKING:
    from tracer.loop.spins.fingerprint import Fingerprint


@dataclass(frozen=True)
class Sample:
    step: int
    turns: int
    now: int
    readings: int
    state: Fingerprint
    frame: FrameType | None = None
    """For a spin within one tick, the call whose `while` it is."""
    line: ev.Line | None = None

    def awaits_a_jump(self, earlier: Sample, scheduler: Scheduler) -> bool:
        """Whether the loop turns, and the clock has yet to jump under this poll."""
        has_timers = any(not job._cancelled for _, _, job in scheduler.timers)
        return has_timers and self.turns != earlier.turns and self.now == earlier.now
