"""`deadlock`: nothing can run, or some tasks never will while timers keep the loop alive."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracer.findings import source_queries
from tracer.findings.deadlock_report import DeadlockReport, beside_timers
from tracer.findings.detector import Detector, Notice, Results
from tracer.findings.run import RunView
from tracer.findings.wait_graph import stuck_tasks
from tracer.findings.waiting import FOR_TASKS, IDLE_CHECK_INTERVAL, Waiting
from tracer.findings.wording import Words
from tracer.loop.scheduler import SECOND
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

GRACE_STEPS = 200_000
"""Steps for which other tasks may be at work before a deadlock beside them stops the run."""
STEPS_PER_TASK = 100
"""Steps between two checks, for each task, so that checking stays a small share of the run."""
GRACE_TIME = 2 * SECOND


class Deadlocks(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._next_check = self._next_idle_check = 0
        self._old: set[TaskRecord] = set()
        """The user's tasks that had long been waiting at the last look."""
        self._announced: set[Place] = set()

    def stalled(self) -> Results:
        waiting = Waiting(self._run, self._tasks)
        report = DeadlockReport(waiting, self._tasks, waiting.tasks)
        finding = report.finding("no timer, thread or I/O is left to wake a task")
        yield replace(finding, step=self._run.step)

    def idle(self) -> Results:
        """Look for a deadlock in a loop that a thread or a socket keeps from stalling."""
        run, scheduler = self._run, self._run.scheduler
        if scheduler.now < self._next_idle_check or run.is_over:
            return
        self._next_idle_check = scheduler.now + IDLE_CHECK_INTERVAL
        loop, waiting = scheduler.outside.loop, Waiting(run, self._tasks)
        long_ago = scheduler.now - GRACE_TIME
        old = {task for task in waiting.tasks if task.now < long_ago and waiting.stack(task)}
        is_news, self._old = not old <= self._old, old
        if not loop or (waiting.timers and not is_news):
            return
        stuck = stuck_tasks(waiting)
        is_old = bool(stuck) and all(task.now < long_ago for task in stuck)
        if is_old and not waiting.timers and self._only_listens(waiting, stuck):
            report = DeadlockReport(waiting, self._tasks, stuck)
            yield report.finding("meanwhile the loop only waited for the outside")
        elif is_news:
            yield from self._announce(waiting, stuck)

    def _announce(self, waiting: Waiting, stuck: list[TaskRecord]) -> Results:
        """Name a hang that a timeout or a `cancel` may yet end, once for each line."""
        suspects = {*stuck, *(t for t in self._old if _waits_for_itself(waiting, t))}
        held_up = [t for t in waiting.tasks if t in suspects and t in self._old]
        places = {waiting.place(task) for task in held_up if task.reason not in FOR_TASKS}
        if not places <= self._announced:
            self._announced |= places
            words = Words(self._run)
            yield Notice("tracer: this may be a deadlock. The run goes on")
            for line in waiting.lines(held_up, words, timed=True):
                yield Notice(f"    {words.portable(line)}")

    def _only_listens(self, waiting: Waiting, stuck: list[TaskRecord]) -> bool:
        """Whether the other tasks only wait for input, and no code could release a stuck one."""
        others = set(waiting.tasks).difference(stuck)
        return all(
            task.reason in ("io", *FOR_TASKS) or waiting.is_idle(task) for task in others
        ) and not source_queries.may_rescue(waiting.code)

    def check(self) -> Results:
        """Look for a deadlock in a loop that timers keep alive."""
        run, step = self._run, self._run.step
        due = self._next_check + STEPS_PER_TASK * len(self._tasks.live)
        if step < due or run.scheduler.outside.active:
            return
        self._next_check = step + step // 4
        waiting = Waiting(run, self._tasks)
        if (stuck := stuck_tasks(waiting)) and self._is_permanent(waiting, stuck):
            yield beside_timers(waiting, self._tasks, stuck)

    def _is_permanent(self, waiting: Waiting, stuck: list[TaskRecord]) -> bool:
        run, main, known = self._run, waiting.main, set(stuck)
        others = [task for task in waiting.tasks if task not in known]
        active = [task for task in others if task.reason not in FOR_TASKS]
        places = [place for task in others for place in waiting.stack(task)]
        places += [timer.place for timer in waiting.timers if timer.place]
        if source_queries.may_rescue(waiting.code, set(places)):
            return False
        if main in known and not waiting.timers and all(map(waiting.is_idle, active)):
            return True
        long_ago = run.step - GRACE_STEPS
        sleepers = [task for task in active if task.reason == "timer"]
        return (
            (main is None or main in known or waiting.in_background_loop(main))
            and min(task.step for task in stuck) < long_ago
            and all(task.step > long_ago for task in sleepers)
            and all(timer.step > long_ago for timer in waiting.timers)
        )


def _waits_for_itself(waiting: Waiting, task: TaskRecord) -> bool:
    """Whether a task holds a part of the pool that it waits for, and so does every holder."""
    contention = waiting.libraries.contention
    holders = [holder for holder, _ in held.holds] if (held := contention(task)) else []
    return task in holders and all(contention(holder) is held for holder in holders)
