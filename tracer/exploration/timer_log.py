"""Decides how long each wait of a run takes, and logs the order in which its timers fire."""

from __future__ import annotations

import heapq
import sys
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from msgspec import Struct

_PENDING = sys.maxsize


class WaitId(NamedTuple):
    """Names a wait across runs: the `occurrence`th, from 1, of a task at a line of the user's.

    Tasks are numbered as they are created. A plain callback counts as the script, task 0.
    `line` is 0 where the task has none of the user's code, as in `gather(sleep(1))`.
    """

    task: int
    line: int
    occurrence: int


class Wait(Struct, frozen=True, gc=False):
    """A wait that a search may lengthen, with its written and its actual nanoseconds."""

    id: WaitId
    written: int
    took: int


class Timer(Struct, gc=False):
    """A timer that was set after moment `start`, and was pending up to moment `last`, inclusive.

    As written, it is due `least` nanoseconds after its start. A timeout has no `waits`, and only
    the folded timer of an independent task has several.
    """

    start: int
    least: int
    waits: tuple[Wait, ...]
    last: int = _PENDING


Batch: TypeAlias = tuple[int, ...]
"""The timers that fire at one moment, numbered in the order in which they were set."""


class TimerLog(Struct):
    """What the timers of one run did. A moment is an instant at which some fire; 0 is the start."""

    waits: list[Wait] = []
    timers: list[Timer] = []
    moments: list[Batch] = []
    caveat: str | None = None
    """Why the order of the timers may not be all that decides this run."""
    independent: frozenset[int] = frozenset()
    """The tasks that provably share nothing, and ran to their end."""

    @property
    def delays(self) -> list[Wait]:
        """The waits that took longer than written."""
        return [wait for wait in self.waits if wait.took != wait.written]


Timing: TypeAlias = Callable[[WaitId, int], int]
"""A timing gives a wait's duration, from its name and its written duration."""


class TimerLogger:
    """The search's side of one run. Whatever runs the program reports its waits and timers here.

    Times are nanoseconds since the start of the run. A `job` is a number that no other pending
    job has.
    """

    def __init__(self, timing: Timing, *, is_first: bool = False) -> None:
        self.log = TimerLog(moments=[()])
        self.is_first = is_first
        """Whether this is a search's first run, the only one that looks for independent tasks."""
        self._timing = timing
        self._occurrences: dict[tuple[int, int], int] = {}
        self._wait: Wait | None = None
        self._pending: dict[int, Timer] = {}
        self._due: list[tuple[int, int, int]] = []
        self._now = self._moment = 0

    def begin_sleep(self, task: int, line: int, written: int) -> int:
        """Give the duration of a sleep, whose timer must be the next one that is set."""
        self._occurrences[task, line] = occurrence = self._occurrences.get((task, line), 0) + 1
        wait = WaitId(task, line, occurrence)
        self._wait = Wait(wait, written, self._timing(wait, written))
        self.log.waits.append(self._wait)
        return self._wait.took

    def timer_set(self, job: int, due: int) -> None:
        wait, self._wait = self._wait, None
        if due > self._now and not self.log.caveat:
            least = due - self._moment - (wait.took - wait.written if wait else 0)
            start = len(self.log.moments) - 1
            timer = self._pending[job] = Timer(start, least, (wait,) if wait else ())
            heapq.heappush(self._due, (due, len(self.log.timers), job))
            self.log.timers.append(timer)

    def job_dropped(self, job: int) -> None:
        """Note that a job was cancelled. One that is no pending timer is ignored."""
        if timer := self._pending.pop(job, None):
            timer.last = len(self.log.moments) - 1

    def clock_jumped(self, now: int) -> None:
        self._now, due, log = now, self._due, self.log
        if not self._pending or log.caveat:
            return
        fired = []
        while due and due[0][0] <= now:
            at, number, job = heapq.heappop(due)
            if log.timers[number].last == _PENDING and at == now:
                self._pending.pop(job).last = len(log.moments)
                fired.append(number)
            elif log.timers[number].last == _PENDING:
                break
        if fired:
            log.moments.append(tuple(fired))
            self._moment = now
        else:
            log.caveat = "the program holds up the loop while timers are pending"
