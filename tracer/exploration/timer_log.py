"""Decides how long each wait of a run takes, and logs the order in which its timers fire."""

from __future__ import annotations

import heapq
import sys
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, TypeAlias

from msgspec import Struct

SLEEP, REPLY, TURN = "", "reply", "turn"
"""The kinds of wait, besides a call that `--io` names. That one's is the name after an `@`.

A `TURN` is the start of a turn of Node's loop in which an immediate races a zero timer. If it takes
any time, the timer wins.
"""

READS_CLOCK = "the program reads the clock"
_PENDING = sys.maxsize


class WaitId(NamedTuple):
    """Names a wait across runs: the `occurrence`th, from 1, of a task at a line of the user's.

    Tasks are numbered as they are created. A plain callback counts as the script, task 0.
    `line` is 0 where the task has none of the user's code, as in `gather(sleep(1))`.
    """

    task: int
    line: int
    occurrence: int
    kind: str = SLEEP


class Wait(Struct, frozen=True, gc=False):
    """A wait that a search may lengthen, with its written and its actual nanoseconds.

    Only a sleep has a written time. For I/O that is 0, and `took` is the time that was added.
    """

    id: WaitId
    written: int
    took: int
    file: str = ""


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
    races: list[tuple[int, Wait]] = []
    """The waits of kind `TURN`, each with the moment after which it came."""
    caveat: str | None = None
    """Why the order of the timers may not be all that decides this run."""
    independent: frozenset[int] = frozenset()
    """The tasks that provably share nothing, and ran to their end."""
    longest: int = 0
    """The nanoseconds of the longest wait that came to its end."""
    turns: int = 0
    """How many turns the loop took."""
    was_cut: bool = False
    """Whether the run was stopped at its `Cutoff`."""
    mocks: dict[str, str] = {}
    """For each `file:line` that awaited a mock which was not varied, the name for `--io`."""

    @property
    def delays(self) -> list[Wait]:
        """The waits that took longer than written."""
        return [wait for wait in self.waits if wait.took != wait.written]

    @property
    def durations(self) -> dict[WaitId, int]:
        """What each of the delays took."""
        return {delay.id: delay.took for delay in self.delays}


Timing: TypeAlias = Callable[[WaitId, int], int]
"""A timing gives a wait's duration, from its name and its written duration."""


class Cutoff(NamedTuple):
    """The turns of the loop, and the real seconds, after which a run counts as endless."""

    turns: float = inf
    seconds: float = inf


NO_CUTOFF = Cutoff()


class TimerLogger:
    """The search's side of one run. Whatever runs the program reports its waits and timers here.

    Times are nanoseconds since the start of the run. A `job` is a number that no other pending
    job has. `io` names the calls that stand for I/O.
    """

    def __init__(
        self,
        timing: Timing,
        *,
        is_first: bool = False,
        io: Sequence[str] = (),
        cutoff: Cutoff = NO_CUTOFF,
    ) -> None:
        self.io, self.cutoff = io, cutoff
        self.log = TimerLog(moments=[()])
        self.is_first = is_first
        """Whether this is a search's first run, which also fills in `independent` and `longest`."""
        self._timing = timing
        self._occurrences: dict[tuple[int, int, str], int] = {}
        self._wait: Wait | None = None
        self._pending: dict[int, Timer] = {}
        self._due: list[tuple[int, int, int]] = []
        self._now = self._moment = 0

    def begin_sleep(self, task: int, line: int, written: int, file: str = "") -> int:
        """Give the duration of a sleep, whose timer must be the next one that is set."""
        self._wait = self._begin(SLEEP, task, file, line, written)
        return self._wait.took

    def begin_io(self, kind: str, task: int, line: int, file: str) -> int:
        """Give the time to add to a wait for I/O."""
        return self._begin(kind, task, file, line, 0).took

    def is_turn_late(self, job: int) -> bool:
        """Decide whether a pending zero timer, `job`, fires before the immediates that wait."""
        timer = self._pending.get(job)
        sleep = timer.waits[0] if timer and timer.waits else Wait(WaitId(0, 0, 1), 0, 0)
        turn = self._begin(TURN, sleep.id.task, sleep.file, sleep.id.line, 0)
        self.log.races.append((len(self.log.moments) - 1, turn))
        return turn.took > 0

    def _begin(self, kind: str, task: int, file: str, line: int, written: int) -> Wait:
        key = task, line, kind
        self._occurrences[key] = occurrence = self._occurrences.get(key, 0) + 1
        name = WaitId(task, line, occurrence, kind)
        self.log.waits.append(wait := Wait(name, written, self._timing(name, written), file))
        return wait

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
