"""The ways to choose how long sleeps take. Each stays between the written time and the slack."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from random import Random

from tracer.exploration.timer_log import WaitId


def longest(written: int, slack: float) -> int:
    """Give the most that a sleep may take. The slack is rounded, so that 1.1 means just that."""
    return written * round(slack * 1_000_000) // 1_000_000


@dataclass(frozen=True)
class Chosen:
    """A timing with set durations for some sleeps. The others take their written ones."""

    durations: Mapping[WaitId, int]
    slack: float

    def __call__(self, wait: WaitId, written: int) -> int:
        # A sleep that the program computes may differ from the one that the time was chosen for.
        took = self.durations.get(wait, written)
        return written if took <= written else min(took, longest(written, self.slack))


@dataclass(frozen=True)
class Sampled:
    """A random timing, for one run.

    Independent delays average out over a long chain of sleeps. So each sample first picks what is
    slow together (one sleep, a line, a task, or a line of a task), and how common that is.
    """

    seed: int
    number: int
    slack: float

    @cached_property
    def _random(self) -> Random:
        return Random(f"{self.seed}/{self.number}")

    @cached_property
    def _style(self) -> tuple[int, int, float]:
        start, stop = self._random.choice([(0, 3), (0, 3), (1, 2), (0, 1), (0, 2)])
        return start, stop, self._random.choice([0.03, 0.1, 0.25, 0.5, 1])

    @cached_property
    def _slowness(self) -> dict[tuple[int, ...], float]:
        return {}

    def __call__(self, wait: WaitId, written: int) -> int:
        (start, stop, share), draw = self._style, self._random.random
        group = wait[start:stop]
        if group not in self._slowness:
            # Slight delays reorder neighbours, and it takes the longest to reach a timeout.
            self._slowness[group] = min(1.2 * draw(), 1) ** 2 if draw() < share else 0
        room = longest(written, self.slack) - written
        return written + min(int(room * self._slowness[group]), room)
