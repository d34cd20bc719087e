"""Tries the orders of a program's timers one by one, those with the fewest changes first."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tracer.exploration.folding import Chains, folded
from tracer.exploration.orders import Fork, Orders
from tracer.exploration.trials import Trial
from tracer.exploration.workers import Workers


class Sweep:
    """A breadth-first search of at most `most` orders, starting from the run as written."""

    def __init__(
        self, orders: Orders, workers: Workers, written: Trial, most: int, chains: Chains
    ) -> None:
        self.is_too_large = False
        """Whether more than `most` orders have come to light."""
        self.caveat: str | None = None
        """Why trying every order may not be trying everything."""
        self._orders = orders
        self._chains = chains
        self._workers = workers
        self._room = most - 1
        self._waiting: list[Fork] = []
        self._learn(written, None)

    def __iter__(self) -> Iterator[Trial]:
        while self._waiting:
            forks, self._waiting = self._waiting, []
            trials = self._workers.trials(map(self._orders.timing, forks))
            for fork, trial in zip(forks, trials, strict=True):
                yield trial
                self._learn(trial, fork)

    def _learn(self, trial: Trial, fork: Fork | None) -> None:
        log = folded(trial.log, self._chains)
        self.caveat = self.caveat or log.caveat
        if trial.is_real_time:
            return  # Its timers fired by the real clock, which the log does not follow.
        if fork and not fork.was_taken_by(log):
            self.caveat = self.caveat or "the program does not run the same way twice"
        elif not self.is_too_large:
            found = list(islice(self._orders.forks(log, fork), self._room + 1))
            self.is_too_large = len(found) > self._room
            self._waiting += found[: self._room]
            self._room -= len(found)
