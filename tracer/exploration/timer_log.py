"""Sets how long each sleep of a run takes, and notes the order in which its timers fire."""

from __future__ import annotations

import heapq
import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from msgspec import Struct

from tracer.trace.events import SCRIPT, Clock, Drop, End, Enqueue, Run, Tick, Wait

if TYPE_CHECKING:
    from tracer.runner.session import Session


class Place(NamedTuple):
    """The `occurrence`th sleep, from 1, that a task starts from a line of the user's code.

    Tasks are numbered as they are created. A plain callback counts as the script, task 0.
    `line` is 0 where the task has none of the user's code, as in `gather(sleep(1))`.
    """

    task: int
    line: int
    occurrence: int


class Sleep(Struct, frozen=True, gc=False):
    """Durations are nanoseconds."""

    place: Place
    written: int
    took: int


class Timer(Struct, gc=False):
    """Set after moment `start`, and pending up to and including moment `last`.

    As written, it is due `least` nanoseconds after its start. A timeout has no `sleeps`, and only
    a loner's timer has several.
    """

    start: int
    least: int
    sleeps: tuple[Sleep, ...]
    last: int = sys.maxsize


Batch: TypeAlias = tuple[int, ...]
"""The timers that fire at one moment, by the order in which they were set."""


class Course(Struct):
    """What the timers of one run did. A moment is an instant at which some fire; 0 is the start.

    `doubt` says why the order of the timers may not be all that decides this run.
    """

    sleeps: list[Sleep] = []
    timers: list[Timer] = []
    moments: list[Batch] = []
    doubt: str | None = None

    @property
    def delays(self) -> list[Sleep]:
        return [sleep for sleep in self.sleeps if sleep.took != sleep.written]


Timing: TypeAlias = Callable[[Place, int], int]
"""Gives the duration of the sleep at a place, from its written one."""


class Timekeeper:
    """A part for one session. It reads the scheduler's steps, which every run has."""

    def __init__(self, timing: Timing) -> None:
        self.course = Course(moments=[()])
        self._timing = timing
        self._occurrences: Counter[tuple[int, int]] = Counter()
        self._read = 0
        self._running = [SCRIPT]
        self._woken: dict[int, int] = {}
        self._sleep: Sleep | None = None
        self._pending: dict[int, Timer] = {}
        self._due: list[tuple[int, int, int]] = []
        self._now = self._moment = 0

    @contextmanager
    def __call__(self, session: Session) -> Iterator[None]:
        journal, files = session.journal, session.files

        def stretch(written: int) -> int:
            if journal.closed or written <= 0:
                return written
            self._catch_up(journal.events, len(journal.events))
            return self._begin(self._running[-1], _users_line(files), written)

        session.scheduler.stretch = stretch
        try:
            yield
        finally:
            session.scheduler.stretch = None
        self._catch_up(journal.events, journal.step + 1)
        if session.scheduler.readings and not self.course.doubt:
            self.course.doubt = "the program reads the clock"

    def _begin(self, task: int, line: int, written: int) -> int:
        self._occurrences[task, line] = occurrence = self._occurrences[task, line] + 1
        place = Place(task, line, occurrence)
        self._sleep = Sleep(place, written, self._timing(place, written))
        self.course.sleeps.append(self._sleep)
        return self._sleep.took

    def _catch_up(self, events: list[Any], end: int) -> None:
        for event in events[self._read : end]:
            kind = type(event)
            if kind is Enqueue:
                if event.due is not None:
                    self._set(event.job, event.due)
                elif event.task and not event.label:
                    self._woken[event.job] = event.task
            elif kind is Tick:
                self._running = [SCRIPT, self._woken.pop(event.job, SCRIPT)]
            elif kind is Wait or kind is End:
                if event.task == self._running[-1] != SCRIPT:
                    self._running.pop()
            elif kind is Clock:
                self._advance(event.now)
            elif kind is Run:
                self._running.append(event.task)
            elif kind is Drop and (timer := self._pending.pop(event.job, None)):
                timer.last = len(self.course.moments) - 1
        self._read = end

    def _set(self, job: int, due: int) -> None:
        sleep, self._sleep = self._sleep, None
        if due > self._now and not self.course.doubt:
            least = due - self._moment - (sleep.took - sleep.written if sleep else 0)
            start = len(self.course.moments) - 1
            timer = self._pending[job] = Timer(start, least, (sleep,) if sleep else ())
            heapq.heappush(self._due, (due, len(self.course.timers), job))
            self.course.timers.append(timer)

    def _advance(self, now: int) -> None:
        self._now, due, course = now, self._due, self.course
        if not self._pending or course.doubt:
            return
        while due[0][2] not in self._pending:
            heapq.heappop(due)
        if due[0][0] != now:
            course.doubt = "the program holds up the loop while timers are pending"
            return
        fired = []
        while due and due[0][0] == now:
            _, number, job = heapq.heappop(due)
            if timer := self._pending.pop(job, None):
                timer.last = len(course.moments)
                fired.append(number)
        course.moments.append(tuple(fired))
        self._moment = now


def _users_line(files: Container[str]) -> int:
    """The innermost one above the loop. Below that lies the script's call of `asyncio.run`."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename not in files:
        frame = None if frame.f_code.co_name == "run_forever" else frame.f_back
    return frame.f_lineno if frame else 0
