"""Counts the program's work, to run the garbage collector and the journal's checks by it.

Python collects after so many new objects, but the recorder makes objects too. Work is counted
instead, so that a weak reference dies at the same point whether or not a run is recorded.
"""

from collections.abc import Sized
from threading import get_ident
from typing import TypeVar

from tracer.loop.observer import Halt
from tracer.recording.heap.collector import Collector
from tracer.recording.hooks.fuel import MOST_FUEL, Gauges, levels_above
from tracer.recording.journal import CHECK_EVERY, Journal

S = TypeVar("S", bound=Sized)

_BETWEEN_COLLECTIONS = 1_000
_LIGHT_TURNS = 16 * _BETWEEN_COLLECTIONS
"""A loop that calls nothing makes little garbage, so it takes more of its turns."""


class Pacer:
    """A unit of work is a tick, a turn of a loop, or an item of a comprehension.

    Work is paid for in advance, as fuel. What is left is taken back whenever the accounts are done,
    so a collection comes at the same unit however often the journal asks for a check.
    """

    def __init__(self, journal: Journal, collector: Collector, gauges: Gauges) -> None:
        self._journal, self._collector, self._gauges = journal, collector, gauges
        self._levels = levels_above(gauges.fuel)
        self._light_levels = levels_above(gauges.light_fuel)
        self._thread = get_ident()
        self._paid = self._light_paid = 0
        """The work done so far, and the fuel that is left."""
        self._next_collection, self._next_light_collection = _BETWEEN_COLLECTIONS, _LIGHT_TURNS
        self._step_at_collection = 0
        journal.on_urgent = self._drain

    @property
    def work(self) -> int:
        gauges = self._gauges
        return self._paid + self._light_paid - gauges.fuel.units - gauges.light_fuel.units

    def spend(self, work: int = 1) -> None:
        gauges = self._gauges
        self._paid += work - gauges.fuel.units
        gauges.fuel = self._levels[0]
        if is_due := self._paid >= self._next_collection and get_ident() == self._thread:
            self._next_collection = self._paid + _BETWEEN_COLLECTIONS
        if units := self._pause(is_due, self._next_collection - self._paid):
            self._paid += units - gauges.fuel.units  # A finalizer may have run a loop.
            gauges.fuel = self._levels[units]

    def spend_light(self) -> None:
        gauges = self._gauges
        self._light_paid += 1
        is_due = self._light_paid >= self._next_light_collection and get_ident() == self._thread
        if is_due:
            self._next_light_collection = self._light_paid + _LIGHT_TURNS
        if units := self._pause(is_due, self._next_light_collection - self._light_paid):
            self._light_paid += units - gauges.light_fuel.units
            gauges.light_fuel = self._light_levels[units]

    def built(self, container: S) -> S:
        """A comprehension has made this list, set or dict."""
        if (left := self._gauges.fuel.units - len(container)) >= 0:
            self._gauges.fuel = self._levels[left]
        else:
            self.spend(len(container))
        return container

    def _pause(self, collects: bool, until_collection: int) -> int:
        """Collect and check as is due. The result is how much work can pass until the next call."""
        journal = self._journal
        if collects:
            self._collector.collect()
            before, self._step_at_collection = self._step_at_collection, journal.step
            if self._step_at_collection - before < CHECK_EVERY:
                journal.next_check = 0  # Too few steps for a check to have come by itself.
        if len(journal.events) >= journal.next_check:
            if get_ident() == self._thread:
                journal.check()
            elif journal.closed:
                raise Halt
        if journal.is_urgent or until_collection < 1:
            return 0
        return MOST_FUEL if until_collection > MOST_FUEL else until_collection - 1

    def _drain(self) -> None:
        gauges = self._gauges
        self._paid -= gauges.fuel.units
        self._light_paid -= gauges.light_fuel.units
        gauges.fuel, gauges.light_fuel = self._levels[0], self._light_levels[0]
