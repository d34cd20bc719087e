"""`blocking-call`: a call held up the whole event loop.

`time.sleep` is judged by its argument, in any run. Other calls are judged by how long they really
waited, which a watchdog measures while the clock is real.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.waiting import FOR_TASKS
from tracer.findings.watchdog import PERIOD, Stall, Watchdog
from tracer.findings.wording import Words, shown
from tracer.loop.asyncio_internals import running_loop
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch
from tracer.loop.scheduler import SECOND
from tracer.recording.places import Place
from tracer.trace.display import count, seconds

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_SHORTEST = SECOND // 10
_FORK_WARNS = sys.version_info >= (3, 12)


class BlockingCalls(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._watchdog = Watchdog(run, _SHORTEST - PERIOD, self._stalled)
        self._stalls: list[Deferred] = []
        self._sleeps: set[Place] = set()
        """The lines that `blocked` has reported, which the watchdog would report again."""
        if run.scheduler.outside.active:
            self._watchdog.start()

    def patches(self) -> Iterator[Patch]:
        if _FORK_WARNS:
            yield table.FORK.using(self._watchdog.around_fork)

    def real_time_began(self) -> Results:
        if not self._run.is_over:
            self._watchdog.start()
        return ()

    def blocked(self, duration: int) -> Results:
        run, task = self._run, self._tasks.current
        if duration < _SHORTEST or not running_loop() or run.is_over:
            return
        stack = run.places.running()
        place = stack[-1] if stack else (task and task.origin) or run.places.top
        self._sleeps.add(place)
        yield self._finding(Stall(stack, "time.sleep", duration=duration), place, is_exact=True)

    def check(self) -> Results:
        """The loop's thread is at work again, so the calls that stalled it have returned."""
        stalls, self._stalls = self._stalls, []
        return stalls

    def run_ended(self) -> Results:
        self._watchdog.stop()
        # A call that never returned is told by the finding that stopped the run.
        hangs = {(f.file, f.line) for f in self._run.findings if f.kind != "error"}
        return [f for f in self._stalls if (f.place.source.path, f.place.line) not in hangs]

    def _stalled(self, stall: Stall) -> None:
        """Called on the watchdog's thread, while the loop's thread is still in the call."""
        if stall.stack[-1] not in self._sleeps and self._has_victim() and not self._run.is_over:
            self._stalls.append(self._finding(stall, stall.stack[-1], is_exact=False))

    def _has_victim(self) -> bool:
        """Whether anything else could want the loop. A program may well block as it starts up."""
        tasks = self._tasks
        others = [task for task in [*tasks.live.values()] if task is not tasks.current]
        jobs = [job for _, _, job in [*self._run.scheduler.timers] if not job._cancelled]
        timers = filter(None, (tasks.timers.get(id(job)) for job in jobs))
        return any(task.reason not in FOR_TASKS for task in others) or any(t.place for t in timers)

    def _finding(self, stall: Stall, place: Place, *, is_exact: bool) -> Deferred:
        task, scheduler = self._tasks.current, self._run.scheduler
        others = len(self._tasks.live) - bool(task)
        began = scheduler.now if is_exact else _rounded(scheduler.present() - stall.duration)

        def wording(words: Words) -> list[str]:
            held_up = f", and {count(others, 'other task')} could not run" if others else ""
            length, remedy = seconds(stall.duration), "await asyncio.sleep"
            if not is_exact:
                length, remedy = f"about {seconds(_rounded(stall.duration))}", "an async version"
            return [
                f"{stall.function or 'this call'} blocks the event loop for {length}",
                f"{words.name(task)} called it at {seconds(began)}{held_up}",
                *map(shown, stall.stack[-4:]),
                f"{remedy} or asyncio.to_thread would let the loop turn",
            ]

        return Deferred("blocking-call", place, self._run.step, wording)


def _rounded(duration: int) -> int:
    return max(round(duration / _SHORTEST), 0) * _SHORTEST
