"""The one scheduler. JavaScript and asyncio are two faces of it."""

from __future__ import annotations

import heapq
from collections import deque
from itertools import count
from typing import Literal, Protocol, TypeAlias

from tracer.loop.observer import Observer

QueueName: TypeAlias = Literal["next-tick", "microtasks", "ready", "timers", "immediates"]

SECOND = 1_000_000_000
MILLISECOND = SECOND // 1000


class Job(Protocol):
    """A callback in a queue. The names are those of `asyncio.Handle`, so that a handle is one."""

    _cancelled: bool

    def _run(self) -> None: ...


class Scheduler:
    """Runs one job at a time, on a clock that counts nanoseconds and moves only by jumps.

    A turn of the loop runs the jobs that were ready at its start, then the timers that were due,
    then the immediates queued so far. asyncio uses the first two of these and Node the last two.
    Before each of those jobs, the next-tick queue and the microtasks drain in turn.
    """

    def __init__(self, observer: Observer | None = None) -> None:
        self.observer = observer
        self.now = 0
        self.turns = 0
        self.queues: dict[QueueName, deque[Job]] = {
            name: deque() for name in ("next-tick", "microtasks", "ready", "immediates")
        }
        self.timers: list[tuple[int, int, Job]] = []
        self._order = count()
        self._batch: deque[Job] = deque()
        self._draining_microtasks = False
        self._immediates_are_next = False

    def enqueue(self, queue: QueueName, job: Job) -> None:
        self.queues[queue].append(job)
        if self.observer:
            self.observer.queued(job, queue, None)

    def schedule(self, due: int, job: Job) -> None:
        """Set a timer. Ties go by the order of these calls."""
        heapq.heappush(self.timers, (due, next(self._order), job))
        if self.observer:
            self.observer.queued(job, "timers", due)

    def cancel(self, job: Job) -> None:
        job._cancelled = True
        if self.observer:
            self.observer.dropped(job)

    def tick(self) -> bool:
        """Run the next job, and say whether there was one."""
        while job := self._take():
            if job._cancelled:
                continue
            if self.observer:
                self.observer.run(job)
            else:
                job._run()
            return True
        return False

    def run(self) -> None:
        """Tick until no work is left."""
        while self.tick():
            pass

    def _take(self) -> Job | None:
        next_ticks, microtasks = self.queues["next-tick"], self.queues["microtasks"]
        if next_ticks and not (self._draining_microtasks and microtasks):
            self._draining_microtasks = False
            return next_ticks.popleft()
        self._draining_microtasks = bool(microtasks)
        if microtasks:
            return microtasks.popleft()
        if not self._batch and self._immediates_are_next:
            self._immediates_are_next = False
            self._gather("immediates")
        if self._batch:
            return self._batch.popleft()
        return self._take() if self._turn() else None

    def _turn(self) -> bool:
        """Start a turn of the loop, and say whether it has anything to do."""
        timers = self.timers
        while timers and timers[0][2]._cancelled:
            heapq.heappop(timers)
        if not (self.queues["ready"] or self.queues["immediates"]):
            if not timers:
                return False
            self.advance(timers[0][0])
        self.turns += 1
        self._gather("ready")
        while timers and timers[0][0] <= self.now:
            self._batch.append(heapq.heappop(timers)[2])
        self._immediates_are_next = True
        return True

    def _gather(self, queue: QueueName) -> None:
        self._batch.extend(self.queues[queue])
        self.queues[queue].clear()

    def advance(self, now: int) -> None:
        """Move the clock forward to `now`."""
        if now > self.now:
            self.now = now
            if self.observer:
                self.observer.clock_moved(now)
