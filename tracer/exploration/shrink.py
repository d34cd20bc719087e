"""Reduces a run to the fewest delays that show the same, each small and round, with a margin."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, islice
from math import inf
from time import monotonic
from typing import TypeAlias

from tracer.exploration import LIVE_SECONDS
from tracer.exploration.orders import Orders
from tracer.exploration.sweep import Sweep
from tracer.exploration.timer_log import SLEEP, TURN, Wait, WaitId
from tracer.exploration.timings import Chosen, io_time, longest
from tracer.exploration.trials import Runner, Trial
from tracer.exploration.workers import Workers
from tracer.loop.scheduler import MILLISECOND

_MARGINS = [10 * MILLISECOND, 5 * MILLISECOND, 2 * MILLISECOND, *(10**n for n in range(6, 2, -1))]
_SPARE_RUNS = 300
"""The most runs that are spent on looking for another, shorter way to the same failure."""

Durations: TypeAlias = dict[WaitId, int]


class Shrinker:
    """Tries smaller timings than that of `found`, and keeps each one whose run `shows` the same."""

    def __init__(
        self,
        run: Runner,
        slack: float,
        written: Trial,
        found: Trial,
        shows: Callable[[Trial], bool],
    ) -> None:
        self._run = run
        self._slack = slack
        self._written = written
        self._best = found
        self._shows = shows
        self._is_real_time = found.is_real_time
        self._deadline = monotonic() + LIVE_SECONDS / 2 if found.is_real_time else inf
        self._tried: dict[frozenset[tuple[WaitId, int]], Trial | None] = {}

    def shrink(self) -> Trial:
        self._drop_delays()
        if self._is_real_time:
            # A delay is not shortened, as the time to spare is what makes a real run repeat.
            self._adopt({w: took - took % -MILLISECOND for w, took in self._durations.items()})
            return self._best
        while self._find_shorter_way():
            self._drop_delays()
        for wait in self._by_firing():
            self._round(wait)
        self._drop_delays()
        return self._best

    @property
    def _durations(self) -> Durations:
        return self._best.log.durations

    def _failure_with(self, durations: Durations) -> Trial | None:
        if not durations or monotonic() > self._deadline:
            return None
        if (key := frozenset(durations.items())) not in self._tried:
            timing = Chosen(durations, self._slack)
            self._tried[key] = None
            # A real run may fail by luck, so it has to do so twice.
            if self._shows(trial := self._run(timing)) and (
                not self._is_real_time or self._shows(self._run(timing))
            ):
                self._tried[key] = trial
        return self._tried[key]

    def _adopt(self, durations: Durations) -> bool:
        trial = self._failure_with(durations)
        self._best = trial or self._best
        return trial is not None

    def _drop_delays(self) -> None:
        """Leave out halves of the delays first and single ones last, until none can go."""
        size = max(len(self._durations) // 2, 1)
        while size:
            waits, dropped = list(self._durations), False
            for at in range(0, len(waits), size):
                going, durations = set(waits[at : at + size]), self._durations
                rest = {wait: took for wait, took in durations.items() if wait not in going}
                dropped |= len(rest) < len(durations) and self._adopt(rest)
            size = size // 2 or int(dropped)

    def _find_shorter_way(self) -> bool:
        """Look for a timing in which one longer delay does the work of two."""
        if any(wait.kind != SLEEP for wait in self._durations):
            return False  # The orders are those of sleeps.
        for trial in islice(self._trials_with_fewer_delays(), _SPARE_RUNS):
            if self._shows(trial):
                self._best = trial
                return True
        return False

    def _trials_with_fewer_delays(self) -> Iterator[Trial]:
        delayed, workers = list(self._durations), Workers(self._run)
        everywhere = dict.fromkeys([*delayed, *(s.id for s in self._best.log.waits)])
        ways: list[tuple[Collection[WaitId], int]] = [(delayed, n) for n in range(1, len(delayed))]
        for waits, size in [*ways, *((everywhere, size) for _, size in ways)]:
            if waits is delayed or len(everywhere) > len(delayed):
                for only in islice(combinations(waits, size), _SPARE_RUNS // len(ways)):
                    if waits is delayed or not set(only) <= set(delayed):
                        orders = Orders(self._slack, only=only)
                        yield from Sweep(orders, workers, self._written, _SPARE_RUNS // 5, {})

    def _by_firing(self) -> list[WaitId]:
        log = self._best.log
        ends = {sleep.id: timer.last for timer in log.timers for sleep in timer.waits}
        return sorted(self._durations, key=lambda wait: ends.get(wait, len(log.moments)))

    def _round(self, wait: WaitId) -> None:
        for delay in self._best.log.delays:
            if delay.id == wait and wait.kind != TURN:
                any(self._round_to(delay, margin) for margin in _MARGINS)

    def _round_to(self, delay: Wait, margin: int) -> bool:
        """Move to the least multiple of `margin` that fails with that much to either side."""
        most = longest(delay.written or io_time(self._written.log), self._slack)
        if most - delay.written < margin:
            return False
        edges = range(delay.written // margin * margin, delay.took + margin, margin)

        def fails_past(edge: int) -> bool:
            return self._moved(delay, edge + 1) is not None

        # A search finds a failure at its very edge, so that is where to look first.
        first = max((delay.took - 1 - edges.start) // margin, 0)
        if not fails_past(edges[first]):
            first += 1
        elif first and fails_past(edges[first - 1]):
            first = bisect_left(edges, True, hi=first - 1, key=fails_past)
        took = edges.start + (first + 1) * margin
        if took > most or not fails_past(took - margin):
            return False
        durations = self._moved(delay, min(took + margin - 1, most)) and self._moved(delay, took)
        return durations is not None and self._adopt(durations)

    def _moved(self, delay: Wait, took: int) -> Durations | None:
        """Find failing durations with this one changed, moving those that end later if need be."""
        order, alone = self._by_firing(), {**self._durations, delay.id: took}
        later = order[order.index(delay.id) + 1 :]
        together = alone | {wait: alone[wait] + took - delay.took for wait in later}
        ways = [alone, together] if took > delay.took else [alone]
        return next(filter(self._failure_with, ways), None)
