"""`limit`: a sealed run shows no sign of ending. A long run that gets on with its work goes on."""

import ast
from collections.abc import Iterator
from itertools import islice

from tracer.findings import background_loops
from tracer.findings.detector import Detector, Notice, Results
from tracer.findings.external_activity import has_signal_handler
from tracer.findings.limit import limit_finding
from tracer.findings.patience import (
    NAMED_AFTER,
    PATIENCE,
    STOPPED_AFTER,
    WARNING,
    Grace,
    Stopwatch,
    endless_message,
)
from tracer.findings.run import RunView
from tracer.findings.source import Loop, code_of, is_quick_to_read
from tracer.loop.outside import real_ns
from tracer.recording.places import Place
from tracer.trace.events import Enqueue, Line, Tick

_RECENT = 100_000
_WORK_PER_SECOND, _LONGEST_GAP = 1000, 16
"""The slowest that a loop is taken to turn, and the most seconds between two of its checks."""


class EndlessTick(Detector):
    """One tick goes on and on, and does not provably repeat."""

    def __init__(self, run: RunView) -> None:
        self._run = run
        self._step, self._work, self._watch = 0, 0, Stopwatch(real_ns())

    def check(self) -> Results:
        return self._look(1)

    def computing(self) -> Results:
        """A loop that calls nothing is seldom checked, so a longer gap may be all work."""
        seconds = (self._run.work - self._work) // _WORK_PER_SECOND
        return self._look(min(max(seconds, 1), _LONGEST_GAP))

    def _look(self, longest_gap: int) -> Results:
        run, watch = self._run, self._watch
        new_steps = islice(reversed(run.events), max(run.step - self._step, 0))
        goes_on = run.is_live or run.scheduler.outside.active or Tick in map(type, new_steps)
        self._step, self._work = run.step, run.work
        watch.read(real_ns(), is_held_up=not goes_on, longest=longest_gap)
        if watch.is_to_be_stopped:
            yield limit_finding(run, f"stopped after {STOPPED_AFTER} s in one tick (--max-steps)")
        elif watch.is_to_be_named:
            yield Notice(
                f"tracer: one tick has run for {NAMED_AFTER} s, and is now at"
                f" {run.places.here() or run.places.top}. {WARNING}"
            )


class EndlessRun(Detector):
    """The loop goes on turning, but only for work that never ends by itself, as a heartbeat's."""

    def __init__(self, run: RunView, patience: int = 0, least_skipped: int = 0) -> None:
        """It looks only after `patience` steps, and once the clock has skipped `least_skipped`."""
        self._run, self._least_skipped = run, least_skipped
        self._patience = self._next_look = patience or PATIENCE
        self._grace = Grace()

    def check(self) -> Results:
        run = self._run
        if run.step < self._next_look or run.is_live:
            return
        if run.scheduler.outside.skipped < self._least_skipped:
            return
        self._next_look = run.step + self._patience // 5
        recent = run.events[-_RECENT:]
        if Tick not in map(type, recent):
            return
        lines = {step for step in recent if type(step) is Line}
        has_tasks = run.tasks and run.tasks.live
        if self._has_task_at_work() if has_tasks else any(map(self._is_finite_loop, lines)):
            self._grace.reset()
        elif not self._grace.lasts(self._timers(), run.scheduler.now):
            yield limit_finding(run, endless_message(run.step))

    def _timers(self) -> Iterator[int]:
        """Those that are set, but for the sleeps of tasks, which are judged with their tasks."""
        tasks = self._run.tasks
        for _, number, job in self._run.scheduler.timers:
            if not job._cancelled and (not (tasks and tasks.live) or id(job) in tasks.timers):
                yield number

    def _has_task_at_work(self) -> bool:
        from tracer.findings.waiting import Waiting  # It imports asyncio.

        run = self._run
        assert run.tasks
        waiting, since = Waiting(run, run.tasks), run.step - self._patience // 2
        code, loops = waiting.code, set[Loop]()
        for task in waiting.tasks:
            if max(task.step, task.spawned) <= since and not waiting.sleeps_to_a_purpose(task):
                continue
            if task.inbox and task.inbox.size:
                return True
            stack = waiting.stack(task)
            places = [*stack, *filter(None, [task.origin])]
            if any(background_loops.in_background_loop(code, place) for place in places):
                loops.update(filter(None, (background_loops.loop_around(code, p) for p in places)))
            elif stack and not waiting.is_waiting_for_work(task):
                return True
        return background_loops.may_end_in_time(code, loops)

    def _is_finite_loop(self, step: Line) -> bool:
        """For `tracer.js`, whose calls have no stacks to read."""
        code, place = code_of(self._run.sources), Place(self._run.sources[step.file], step.line, "")
        loops = (loop for loop in code.loops_around(place) if loop.lineno == step.line)
        awaits = any(isinstance(node, ast.Await) for loop in loops for node in ast.walk(loop))
        return awaits and not background_loops.in_background_loop(code, place)


class InertRun(Detector):
    """The same for a run whose source leaves no doubt, which can therefore be stopped sooner.

    It takes two looks, as a task that has just ended may have left a flag for the others to see.
    """

    def __init__(self, run: RunView) -> None:
        self._run, self._gap = run, PATIENCE // 10
        self._last_look, self._was_inert = 0, False

    def check(self) -> Results:
        run = self._run
        if run.step >= self._last_look + self._gap and not run.is_live:
            since, self._last_look = max(self._last_look, self._gap // 2), run.step
            was_inert, self._was_inert = self._was_inert, self._is_inert(since)
            if was_inert and self._was_inert:
                yield limit_finding(run, endless_message(run.step))

    def _is_inert(self, since: int) -> bool:
        """Whether the tasks that have run since a step go on for ever, and the others never."""
        run = self._run
        if not (run.tasks and is_quick_to_read(run.sources)) or self._has_more_than_tasks():
            return False

        from tracer.findings.inert_loops import is_inert
        from tracer.findings.waiting import FOR_TASKS, Waiting  # It imports asyncio.

        waiting, loops, functions = Waiting(run, run.tasks), set[Loop](), set[ast.AST]()
        for task in waiting.tasks:
            if max(task.step, task.spawned) < since:
                if task is waiting.running or task.reason not in (*FOR_TASKS, "event", "future"):
                    return False
                continue
            for place in reversed(waiting.stack(task)):
                if loop := background_loops.loop_around(waiting.code, place):
                    loops.add(loop)
                    break
                functions.update(filter(None, [waiting.code.function_around(place)]))
            else:
                if task.spawned < since:
                    return False
        if not loops or not is_inert(waiting.code, loops, functions):
            return False
        jobs = (step for step in run.events[-_RECENT:] if type(step) is Enqueue)
        return not any(job.site or job.queue not in ("ready", "timers") for job in jobs)

    def _has_more_than_tasks(self) -> bool:
        """Whether a timer other than a sleep's, a thread or a signal could yet act."""
        from tracer.loop.asyncio_internals import end_of_sleep

        scheduler = self._run.scheduler
        timers = (job for _, _, job in scheduler.timers if not job._cancelled)
        return (
            any(getattr(job, "_callback", None) is not end_of_sleep for job in timers)
            or scheduler.outside.may_yet_act()
            or has_signal_handler(self._run.files)
        )
