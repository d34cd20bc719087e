"""Tries the orders of a program's timers one by one, those with the fewest changes first."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tracer.exploration.orders import Fork, Orders
from tracer.exploration.trials import Trial
from tracer.exploration.workers import Workers


class Sweep:
    """Starts from the run as written, and keeps no more orders in view than `most`."""

    def __init__(self, orders: Orders, workers: Workers, written: Trial, most: int) -> None:
        self.is_too_large = False
        """Whether more than `most` orders have come to light."""
        self.doubt: str | None = None
        """Why trying every order may not be trying everything."""
        self._orders = orders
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
        self.doubt = self.doubt or trial.course.doubt
        if fork and not fork.was_taken_by(trial.course):
            self.doubt = self.doubt or "the program does not run the same way twice"
        elif not self.is_too_large:
            found = list(islice(self._orders.forks(trial.course, fork), self._room + 1))
            self.is_too_large = len(found) > self._room
            self._waiting += found[: self._room]
            self._room -= len(found)
