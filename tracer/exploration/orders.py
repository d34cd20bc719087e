"""Works out, from one run, the other orders in which its timers could have fired.

The time of each moment is an unknown. A timer bounds the gap between the moment after which it was
set and the one at which it fires, and no moment passes the latest time of a pending timer. These
are difference constraints: an order can happen exactly if they have a solution, and the solution
gives the durations. Times are whole nanoseconds, so "later" means by at least one.

The orders form a tree that forks at each moment. A run is one path through it, and is asked only
for the forks below the one that led to it, so each order is found once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeAlias

from tracer.exploration.timer_log import Batch, Timer, TimerLog, Wait, WaitId
from tracer.exploration.timings import Chosen, longest
from tracer.loop.scheduler import MILLISECOND

Gaps: TypeAlias = dict[int, dict[int, int]]
"""`gaps[a][b]` is the most that moment `b` can lie after moment `a`.

It keeps only the latest moment and those at which pending timers were set.
"""


class Window(NamedTuple):
    """A pending timer is due from `least` to `most` nanoseconds after moment `start`."""

    start: int
    least: int
    most: int


Pending: TypeAlias = dict[int, Window]


class Fork(NamedTuple):
    """An order that follows `log` until `moment`, and there fires `batch` instead."""

    log: TimerLog
    moment: int
    batch: Batch
    gaps: Gaps
    pending: Pending
    race: int | None = None
    """Or else it keeps that batch, and lets the timer win this one of the log's `races`."""

    def decided(self) -> int:
        """How many of the log's races come before the fork, or are the fork."""
        if self.race is not None:
            return self.race + 1
        return sum(moment < self.moment for moment, _ in self.log.races)

    def was_taken_by(self, log: TimerLog) -> bool:
        wanted = [*self.log.moments[: self.moment], self.batch]
        return log.moments[: self.moment + 1] == wanted


class Orders:
    """Finds the forks of a run, and the durations that lead to each.

    Timers fire together only where they must, unless `ties`. With `only`, no other sleep is slow.
    """

    def __init__(
        self, slack: float, *, ties: bool = False, only: Container[WaitId] | None = None
    ) -> None:
        self._slack = slack
        self._ties = ties
        self._only = only

    def forks(self, log: TimerLog, after: Fork | None) -> Iterator[Fork]:
        """Find the ways to depart from a run, at the moments past the fork that led to it."""
        timers, moments = log.timers, log.moments
        first = after.moment + 1 if after else 1
        gaps, pending = (after.gaps, after.pending) if after else ({0: {0: 0}}, {})
        new = (number for number, timer in enumerate(timers) if timer.start >= first - 1)
        set_after = {at: list(numbers) for at, numbers in groupby(new, lambda n: timers[n].start)}
        races: defaultdict[int, list[int]] = defaultdict(list)
        for race in range(after.decided() if after else 0, len(log.races)):
            moment, turn = log.races[race]
            races[moment] += [race] if self._only is None or turn.id in self._only else []
        for race in races.get(first - 1, ()):
            yield Fork(log, first - 1, moments[first - 1], gaps, pending, race)
        for moment in range(first, len(moments)):
            before = pending
            pending = {n: window for n, window in before.items() if timers[n].last >= moment}
            for number in set_after.get(moment - 1, ()):
                if timers[number].last >= moment:  # Or it was cancelled as soon as it was set.
                    pending[number] = self._window(timers[number])
            if before:
                gaps = _after(gaps, moment - 1, before, moments[moment - 1], pending)
            if len(pending) > 1:
                for batch in self._batches(gaps, moment, pending):
                    if batch != moments[moment]:
                        yield Fork(log, moment, batch, gaps, pending)
            for race in races.get(moment, ()):
                yield Fork(log, moment, moments[moment], gaps, pending, race)

    def timing(self, fork: Fork) -> Chosen:
        """Choose durations that lead to a fork, with every moment as early as it can be."""
        moments = [*fork.log.moments[: fork.moment], fork.batch]
        spans = [
            (timer, last := min(timer.last, fork.moment), number in moments[last])
            for number, timer in enumerate(fork.log.timers)
            if timer.start < min(timer.last, fork.moment)
        ]
        times = self._earliest(spans, fork.moment)
        durations, overtaken = {}, 0
        for timer, last, fires in spans:
            late = times[last] - times[timer.start] - timer.least
            if timer.waits and late >= 0 and not fires:
                # The timers that are held back get a nanosecond each, so as not to coincide.
                overtaken += 1
                late += overtaken
            for sleep in timer.waits:
                if (extra := min(late, self._room(sleep))) > 0:
                    durations[sleep.id] = sleep.written + extra
                    late -= extra
        for race, (_, turn) in enumerate(fork.log.races[: fork.decided()]):
            if turn.took or race == fork.race:
                durations[turn.id] = MILLISECOND
        return Chosen(durations, self._slack)

    def _earliest(self, spans: list[tuple[Timer, int, bool]], end: int) -> list[int]:
        """Push each moment later until no constraint is broken (Bellman and Ford)."""
        forward = [(moment - 1, moment, 1) for moment in range(1, end + 1)]
        forward += [(timer.start, last, timer.least) for timer, last, fires in spans if fires]
        backward = [
            (last, timer.start, (not fires) - self._window(timer).most)
            for timer, last, fires in spans
        ]
        bounds = sorted(forward) + sorted(backward, reverse=True)
        times, moved = [0] * (end + 1), True
        while moved:
            moved = False
            for one, other, gap in bounds:
                if times[other] < times[one] + gap:
                    times[other], moved = times[one] + gap, True
        return times

    def _window(self, timer: Timer) -> Window:
        return Window(timer.start, timer.least, timer.least + sum(map(self._room, timer.waits)))

    def _room(self, sleep: Wait) -> int:
        is_free = self._only is None or sleep.id in self._only
        return longest(sleep.written, self._slack) - sleep.written if is_free else 0

    def _batches(self, gaps: Gaps, moment: int, pending: Pending) -> Iterator[Batch]:
        """Find what can fire next: any timer that can be due before another one has to be."""
        deadlines = _deadlines(pending, pending)
        latest = {a: min([row[b] + most for b, most in deadlines]) for a, row in gaps.items()}

        def at_their_latest(start: int, least: int) -> list[int]:
            """The timers that cannot wait any longer, `least` after the moment `start`."""
            if latest[start] > least:
                return []
            return [n for n, w in pending.items() if gaps[start][w.start] + w.most == least]

        overdue = at_their_latest(moment - 1, 1)
        smallest = {
            tuple(sorted({number, *overdue, *at_their_latest(start, least)})): None
            for number, (start, least, _) in pending.items()
            if least <= latest[start]
        }
        batches, seen = list(smallest), set(smallest)
        for batch in batches:
            yield batch
            for other in smallest if self._ties else ():
                if (both := tuple(sorted({*batch, *other}))) not in seen:
                    seen.add(both)
                    batches.append(both)


def _deadlines(pending: Pending, batch: Container[int]) -> Iterable[tuple[int, int]]:
    """For each start, how long after it the batch can fire, and leave the other timers pending."""
    deadlines: dict[int, int] = {}
    for number, (start, _, most) in pending.items():
        most -= number not in batch
        if start not in deadlines or most < deadlines[start]:
            deadlines[start] = most
    return deadlines.items()


def _after(gaps: Gaps, moment: int, pending: Pending, batch: Batch, left: Pending) -> Gaps:
    """Update the gaps for a batch that has fired at a moment, and `left` these timers pending."""
    deadlines = _deadlines(pending, batch)
    floors = [(gaps[moment - 1], 1), *((gaps[pending[n].start], pending[n].least) for n in batch)]
    kept = {window.start for window in left.values()} - {moment}
    back = {b: min([row[b] - least for row, least in floors]) for b in kept}
    new = {moment: {**back, moment: 0}}
    for a in kept:
        row = gaps[a]
        ahead = min([row[b] + most for b, most in deadlines])
        new[a] = {b: min(row[b], ahead + gap) for b, gap in back.items()}
        new[a][moment] = ahead
    return new
