"""The one scheduler. asyncio's event loop and `tracer.js` are adapters on top of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Protocol

from tracer.loop.jobs import Job, QueueName
from tracer.loop.observer import Observer
from tracer.loop.outside import Outside
from tracer.loop.spins.polls import PollDetector

SECOND = 1_000_000_000
MILLISECOND = SECOND // 1000
_FEW_TIMERS = 256


class TimerControl(Protocol):
    """Lets a search lengthen a run's waits, and follow its timers."""

    def stretch(self, duration: int) -> int:
        """Give the length of a sleep. It is called on the sleeper's stack, and for no timeout."""

    def hold(self, reply: object, can_wait: bool) -> int | None:
        """Give the delay of a reply from outside, from its callback's handle or its future.

        If `can_wait`, None asks to be called again in the next turn.
        """

    def is_turn_late(self, timer: Job) -> bool:
        """Decide whether a pending zero timer fires before the immediates that wait."""

    def timer_set(self, job: Job, due: int) -> None: ...

    def job_dropped(self, job: Job) -> None: ...

    def clock_jumped(self, now: int) -> None: ...


class Scheduler:
    """Runs one job at a time, on a clock that counts nanoseconds and moves only by jumps.

    A turn of the loop runs the jobs that were ready at its start, then the timers that were due,
    then the immediates queued so far. asyncio uses the first two of these and Node the last two.
    Before each of those jobs, the next-tick queue and the microtasks drain in turn.
    """

    def __init__(self, observer: Observer | None = None) -> None:
        self.observer = observer
        self.now = 0
        self.charged = 0
        """The part of `now` that stands for work, and not for waiting."""
        self.turns = 0
        self.queues: dict[QueueName, deque[Job]] = {
            name: deque() for name in ("next-tick", "microtasks", "ready", "immediates")
        }
        self.timers: list[tuple[int, int, Job]] = []
        self.batch: deque[Job] = deque()
        """The jobs that this turn has still to run."""
        self.control: TimerControl | None = None
        self.readings = 0
        """How often any code but the standard library's has looked at the clock."""
        self.outside = Outside(self)
        self.polls = PollDetector(self)
        self._next_ticks, self._microtasks, self._ready, self._immediates = self.queues.values()
        self.order: Iterator[int] = count()
        """Numbers the timers as they are set."""
        self._sweep_at = _FEW_TIMERS
        self._draining_microtasks = False
        self._immediates_are_next = False
        self._has_one_queue = True
        """Whether only asyncio has used it, so that a turn is its batch and no more."""

    def enqueue(self, queue: QueueName, job: Job) -> None:
        self._has_one_queue &= queue == "ready"
        self.queues[queue].append(job)
        if self.observer is not None:
            self.observer.queued(job, queue, None)

    def schedule(self, due: int, job: Job) -> None:
        """Set a timer. Ties go by the order of these calls."""
        timers = self.timers
        if len(timers) > self._sweep_at:
            timers[:] = [timer for timer in timers if not timer[2]._cancelled]
            heapify(timers)
            self._sweep_at = 2 * len(timers) + _FEW_TIMERS
        heappush(timers, (due, next(self.order), job))
        if self.control is not None:
            self.control.timer_set(job, due)
        if self.observer is not None:
            self.observer.queued(job, "timers", due)

    def cancel(self, job: Job) -> None:
        job._cancelled = True
        if self.control is not None:
            self.control.job_dropped(job)
        if self.observer is not None:
            self.observer.dropped(job)

    def hand_over(self, other: Scheduler, is_moved: Callable[[Job], bool]) -> None:
        """Move some of the ready jobs and timers to another scheduler, in their order."""
        ready = [job for job in (*self.batch, *self._ready) if is_moved(job)]
        timers = [(due, job) for due, _, job in sorted(self.timers) if is_moved(job)]
        for queue in (self.batch, self._ready):
            staying = [job for job in queue if not is_moved(job)]
            queue.clear()
            queue.extend(staying)
        self.timers[:] = sorted(timer for timer in self.timers if not is_moved(timer[2]))
        for due, job in (*((None, job) for job in ready), *timers):
            if job._cancelled:
                continue
            if self.control is not None:
                self.control.job_dropped(job)
            if self.observer is not None:
                self.observer.dropped(job)
            if due is None:
                other.enqueue("ready", job)
            else:
                other.schedule(due, job)

    def present(self) -> int:
        """The time: `now`, or later if the clock runs at real speed. Any thread may ask."""
        return self.outside.paced_time() if self.outside.active else self.now

    def stretched(self, duration: int) -> int:
        return self.control.stretch(duration) if self.control else duration

    def advance(self, now: int) -> None:
        """Jump to `now`, unless the run turns out to be live."""
        if now > self.now and self.outside.allows_jump():
            self.now = now
            if self.control is not None:
                self.control.clock_jumped(now)
            if self.observer is not None:
                self.observer.clock_moved(now)

    def charge(self, duration: int) -> None:
        """Move the clock for work that the program has done."""
        self.charged += duration
        self.advance(self.now + duration)

    def tick(self) -> bool:
        """Run the next job, and say whether there was one."""
        while (job := self._take()) is None or job._cancelled:
            if job is None and not self.begin_turn():
                return False
        if self.observer is not None:
            self.observer.run(job)
        else:
            job._run()
        return True

    def run(self) -> None:
        """Tick until no work is left."""
        self.finish_turn()
        while self.begin_turn():
            self.finish_turn()

    def begin_turn(self, may_wait: bool = True) -> bool:
        """Gather a turn's jobs, waiting for some if need be. False: there will never be any."""
        timers, ready, batch = self.timers, self._ready, self.batch
        while timers and timers[0][2]._cancelled:
            heappop(timers)
        idle = not ready and may_wait and not (batch or self._immediates)
        if self.outside.active and self.outside.poll(idle):
            pass  # The clock has kept pace with the real one, and must not jump.
        elif idle and not ready:
            if not timers:
                return False
            self.advance(timers[0][0])
        elif timers:
            polls = self.polls
            polls.callbacks += len(ready) + len(self._immediates)
            if self.turns >= polls.next_turn:
                polls.check()
        self.turns += 1
        if ready:
            # Operators, as after a call a signal handler could run and queue a job in between.
            batch += ready
            ready *= 0
        while timers and timers[0][0] <= self.now:
            batch.append(heappop(timers)[2])
        self._immediates_are_next = True
        return True

    def finish_turn(self) -> None:
        """Run the rest of this turn. This is the hot path, so it does not call `tick`."""
        batch, observer = self.batch, self.observer
        while True:
            if not self._has_one_queue:
                if (job := self._take()) is None:
                    return
            elif batch:
                job = batch.popleft()
            else:
                self._immediates_are_next = False
                job = None  # A traceback may hold this frame, and with it the last task.
                return
            if job._cancelled:
                continue
            if observer is None:
                job._run()
            else:
                observer.run(job)

    def _take(self) -> Job | None:
        """The next job of this turn."""
        next_ticks, microtasks, batch = self._next_ticks, self._microtasks, self.batch
        if next_ticks and not (self._draining_microtasks and microtasks):
            self._draining_microtasks = False
            return next_ticks.popleft()
        if microtasks:
            self._draining_microtasks = True
            return microtasks.popleft()
        self._draining_microtasks = False
        if not batch and self._immediates_are_next:
            self._immediates_are_next = False
            while self._immediates:
                batch.append(self._immediates.popleft())
        return batch.popleft() if batch else None
