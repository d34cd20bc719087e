"""A loner is a task from the start of a run that shares nothing. Its sleeps count as one timer.

Where its earlier sleeps end among the other timers makes no difference to anything, and would
multiply the orders.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import TypeAlias

from tracer.exploration.independence import isolated_tasks
from tracer.exploration.timer_log import Course, Sleep, Timer
from tracer.runner.session import Plugin, Session
from tracer.trace.events import End

Chains: TypeAlias = dict[int, tuple[Sleep, ...]]
"""For each loner, all of its sleeps. They are the same in every run."""


class Loners:
    """Finds them in the run as written, when the clock first moves."""

    def __init__(self) -> None:
        self._tasks: set[int] = set()

    def beside(self, part: Plugin) -> Plugin:
        """That part, and one that finds the loners."""
        return partial(self._watching, part)

    @contextmanager
    def _watching(self, part: Plugin, session: Session) -> Iterator[None]:
        observer, events = session.scheduler.observer, session.journal.events
        assert observer

        def first_move(now: int) -> None:
            del vars(observer)["clock_moved"]
            self._tasks = set(isolated_tasks(session))
            observer.clock_moved(now)

        vars(observer)["clock_moved"] = first_move
        with part(session):
            yield
        # Of one that was cut short, the later sleeps are not known.
        self._tasks &= {e.task for e in events if type(e) is End and e.outcome == "returned"}

    def chains(self, course: Course) -> Chains:
        sleeps: dict[int, list[Sleep]] = {task: [] for task in self._tasks}
        for sleep in course.sleeps:
            sleeps.get(sleep.place.task, []).append(sleep)
        return {task: tuple(chain) for task, chain in sleeps.items() if len(chain) > 1}


def folded(course: Course, chains: Chains) -> Course:
    """The course with one timer for each loner, and without the moments that were a loner's own."""
    if not chains:
        return course
    timers: list[Timer] = []
    numbers: dict[int, int] = {}
    loners: dict[int, int] = {}
    for number, timer in enumerate(course.timers):
        place = timer.sleeps[0].place if timer.sleeps else None
        if not place or not (chain := chains.get(place.task)):
            numbers[number] = len(timers)
            timers.append(Timer(timer.start, timer.least, timer.sleeps, timer.last))
            continue
        if place.task not in loners:
            loners[place.task] = len(timers)
            timers.append(Timer(0, timer.least + sum(s.written for s in chain[1:]), chain))
        timers[loners[place.task]].last = timer.last
        if place == chain[-1].place:
            numbers[number] = loners[place.task]
    batches = [tuple(sorted(numbers[n] for n in batch if n in numbers)) for batch in course.moments]
    latest = list(accumulate(int(bool(batch)) for batch in batches))
    for timer in timers:
        timer.start = latest[timer.start]
        timer.last = timer.last if timer.last == sys.maxsize else latest[timer.last]
    return Course(course.sleeps, timers, [(), *filter(None, batches)], course.doubt)
