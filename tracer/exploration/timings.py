"""The ways to choose how long waits take. None takes less than written, or more than the slack."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from random import Random

from tracer.exploration.timer_log import TURN, TimerLog, Wait, WaitId
from tracer.loop.scheduler import MILLISECOND

_GRAIN = 10 * MILLISECOND


def longest(written: int, slack: float) -> int:
    """Give the most that a sleep may take. The slack is rounded, so that 1.1 means just that."""
    return written * round(slack * 1_000_000) // 1_000_000


def io_time(written: TimerLog) -> int:
    """Give what stands in for the written time of I/O: the program's longest wait, rounded up.

    A query that took a millisecond can take as long as anything else that the program waits for.
    """
    return max(-(-written.longest // _GRAIN), 1) * _GRAIN


@dataclass(frozen=True)
class Chosen:
    """A timing with set durations for some waits. The others take their written ones."""

    durations: Mapping[WaitId, int] = field(default_factory=dict)
    slack: float = 1

    def __call__(self, wait: WaitId, written: int) -> int:
        took = self.durations.get(wait, written)
        if took <= written:
            return written
        # A sleep that the program computes may differ from the one that the time was chosen for.
        return min(took, longest(written, self.slack)) if written else took


AS_WRITTEN = Chosen()


def one_at_a_time(
    waits: Sequence[Wait], io: int, slack: float, *, sleeps: bool
) -> Iterator[Chosen]:
    """Make each wait slow alone: first slow enough to be overtaken, then as slow as it may be.

    The lines of each task take turns, so that a loop of many waits does not use up the runs. Of
    the waits at one line the last comes first, as the earlier ones may only be a handshake.
    Sleeps are left out unless `sleeps`.
    """
    slowest = []
    for wait in chain.from_iterable(map(_taking_turns, _likely_first(waits))):
        if wait.written and not sleeps:
            continue
        slow, most = wait.written + 2 * io, longest(wait.written or io, slack)
        yield Chosen({wait.id: min(slow, most)}, slack)
        if most > slow:
            slowest.append(Chosen({wait.id: most}, slack))
    yield from slowest


def _likely_first(waits: Sequence[Wait]) -> tuple[list[Wait], list[Wait]]:
    """Split the waits into those amid another task's, and the rest, such as a test's set-up."""
    last = {wait.id.task: at for at, wait in enumerate(waits) if wait.id.line}
    at_work: set[int] = set()
    likely: list[Wait] = []
    others: list[Wait] = []
    for at, wait in enumerate(waits):
        task = wait.id.task
        (likely if wait.id.line and len(at_work) > (task in at_work) else others).append(wait)
        (at_work.add if at < last.get(task, 0) else at_work.discard)(task)
    return likely, others


def _taking_turns(waits: list[Wait]) -> Iterator[Wait]:
    by_line: defaultdict[tuple[int, int], list[Wait]] = defaultdict(list)
    for wait in sorted(waits, key=lambda each: not each.id.line):
        by_line[wait.id.task, wait.id.line].append(wait)
    rounds = zip_longest(*([each[-1], *each[:-1]] for each in by_line.values()))
    return filter(None, chain.from_iterable(rounds))


@dataclass(frozen=True)
class Sampled:
    """A random timing, for one run. `io` is its `io_time`, and `io_waits` how many such it expects.

    Independent delays average out over a long chain of sleeps. So each sample first picks what is
    slow together (one sleep, a line, a task, or a line of a task), and how common that is.
    Delays of I/O cost real time, so a run has only a few.
    """

    seed: int
    number: int
    slack: float
    io: int
    io_waits: int

    @cached_property
    def _random(self) -> Random:
        return Random(f"{self.seed}/{self.number}")

    @cached_property
    def _style(self) -> tuple[int, int, float]:
        start, stop = self._random.choice([(0, 3), (0, 3), (1, 2), (0, 1), (0, 2)])
        return start, stop, self._random.choice([0.03, 0.1, 0.25, 0.5, 1])

    @cached_property
    def _slowness(self) -> dict[tuple[object, ...], float]:
        return {}

    def __call__(self, wait: WaitId, written: int) -> int:
        (start, stop, share), draw = self._style, self._random.random
        if wait.kind == TURN:
            return MILLISECOND * (draw() < 0.5)
        if not written:
            is_slow = draw() * (self.io_waits + 2) < 2 + 2 * share
            took = int(longest(self.io, self.slack) * draw() ** 3) if is_slow else 0
            return took - took % MILLISECOND
        group = wait[start:stop]
        if group not in self._slowness:
            # Slight delays reorder neighbours, and it takes the longest to reach a timeout.
            self._slowness[group] = min(1.2 * draw(), 1) ** 2 if draw() < share else 0
        room = longest(written, self.slack) - written
        return written + min(int(room * self._slowness[group]), room)
