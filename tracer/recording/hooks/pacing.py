"""Counts the program's work, to run the garbage collector and the journal's checks by it.

Python collects after so many new objects, but the recorder makes objects too. Work is counted
instead, so that a weak reference dies at the same point whether or not a run is recorded.
"""

from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from threading import get_ident
from typing import TypeVar

from tracer.loop.observer import Halt
from tracer.recording.heap.collector import Collector
from tracer.recording.journal import CHECK_EVERY, Journal

S = TypeVar("S", bound=Sized)

_BETWEEN_COLLECTIONS = 1_000
_MOST_FUEL = 250
_PIECE, _TURNS_PER_UNIT = 4_000, 16
"""A loop that only computes makes little garbage, so its turns count for less."""


class Pacer:
    """A unit of work is a tick, a turn of a loop, or an item of a comprehension.

    A turn is `fuel.pop() if fuel else spend()`, so that most turns call no Python function.
    """

    def __init__(self, journal: Journal, collector: Collector) -> None:
        self.fuel: list[None] = []
        self._journal, self._collector = journal, collector
        self._thread = get_ident()
        self._paid = 0
        """The work done so far, and the fuel that is left."""
        self._next_collection = _BETWEEN_COLLECTIONS
        self._step_at_collection = 0
        journal.on_urgent = self._drain

    @property
    def work(self) -> int:
        return self._paid - len(self.fuel)

    def spend(self, work: int = 1) -> None:
        journal = self._journal
        self._drain()
        self._paid += work
        if get_ident() == self._thread:
            if self._collect_if_due() or len(journal.events) >= journal.next_check:
                journal.check()
        elif journal.closed:
            raise Halt
        if not journal.is_urgent:
            units = max(min(self._next_collection - self._paid - 1, _MOST_FUEL), 0)
            self._paid += units
            self.fuel += [None] * units

    def built(self, container: S) -> S:
        """A comprehension has made this list, set or dict."""
        self._pay(len(container))
        return container

    def ranged(self, numbers: range) -> Iterable[int]:
        """Pays in advance for a loop that only computes, so that its turns cost nothing."""
        if type(numbers) is not range:
            return numbers
        if numbers[_PIECE:] or self._journal.is_urgent:
            return chain.from_iterable(self._in_pieces(numbers))
        self._pay(len(numbers) // _TURNS_PER_UNIT + 1)
        return numbers

    def _in_pieces(self, numbers: range) -> Iterator[range]:
        while numbers:
            size = 1 if self._journal.is_urgent else _PIECE
            self._pay(size // _TURNS_PER_UNIT + 1)
            yield numbers[:size]
            numbers = numbers[size:]

    def _pay(self, work: int) -> None:
        if work <= len(self.fuel):
            del self.fuel[:work]
        else:
            self.spend(work)

    def _drain(self) -> None:
        self._paid -= len(self.fuel)
        self.fuel.clear()

    def _collect_if_due(self) -> bool:
        """True if the work has left too few steps for a check to have come by itself."""
        if self._paid < self._next_collection:
            return False
        self._next_collection = self._paid + _BETWEEN_COLLECTIONS
        self._collector.collect()
        before, self._step_at_collection = self._step_at_collection, self._journal.step
        return self._step_at_collection - before < CHECK_EVERY
