"""`limit`: a run was stopped before its end. Says who was still waiting, where and for how long."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import chain, islice
from traceback import walk_stack, walk_tb
from typing import TYPE_CHECKING

from tracer.findings.background_loops import in_background_loop
from tracer.findings.detector import Detector, Results
from tracer.findings.run import RunView
from tracer.findings.source import code_of
from tracer.findings.still_waiting import has_long_waited, longest_waiter, still_waiting
from tracer.findings.wording import Words, shown, some
from tracer.loop.await_chain import frames_of
from tracer.loop.scheduler import SECOND, Scheduler
from tracer.recording.limits import INTERRUPTED
from tracer.recording.places import Place
from tracer.trace.events import Call, Clock, Line, Tick
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.findings.waiting import Waiting
    from tracer.recording.asyncio_adapter.records import TaskRecord
    from tracer.recording.asyncio_adapter.tasks import Tasks

_LONG_WAIT = 2 * SECOND
_LONG_TICK = 2_000
"""Steps. A tick that has lasted this long is itself what keeps the run going."""


def stop_findings(run: RunView, message: str) -> list[Finding]:
    """For a run that the user has stopped. That is how a healthy server ends, and no finding."""
    if run.tasks and run.tasks.at_interrupt is not None and message == INTERRUPTED:
        return run.tasks.at_interrupt
    return [] if _is_healthy_service(run) else [limit_finding(run, message)]


def _is_healthy_service(run: RunView) -> bool:
    """Whether a live run is meant to go on for ever, and none of its work is held up."""
    if run.is_live and not (run.tasks and run.tasks.live):
        stack = run.places.of_error(run.error) if run.error else run.places.running()
        return any(in_background_loop(code_of(run.sources), place) for place in stack)
    if not (run.is_live and (tasks := run.tasks) and tasks.main and not tasks.main.outcome):
        return False

    from tracer.findings.wait_graph import stuck_tasks
    from tracer.findings.waiting import FOR_TASKS, Waiting

    waiting, long_ago = Waiting(run, tasks), run.scheduler.present() - _LONG_WAIT
    needed = waiting.chain(tasks.main)
    if not (run.scheduler.outside.has_served or any(map(waiting.in_background_loop, needed))):
        return False
    return not stuck_tasks(waiting) and all(
        task is not tasks.current and (task.reason in FOR_TASKS or _is_at_rest(waiting, task))
        for task in waiting.tasks
        if task.started and task.now < long_ago
    )


def _is_at_rest(waiting: Waiting, task: TaskRecord) -> bool:
    """Only the main task parks for good. Another that does one job and waits so long is held up."""
    is_lasting = task is waiting.main or waiting.in_background_loop(task) or not waiting.stack(task)
    return (is_lasting or task.reason == "io") and waiting.is_idle(task)


def limit_finding(run: RunView, message: str) -> Finding:
    """If some tasks can never go on, that says more than the limit does."""
    place, step = run.places.here() or _latest_line(run), run.step
    tasks, words = run.tasks, Words(run)
    if not (tasks and tasks.live):
        return words.finding("limit", place, message, still_waiting(run, words), step)

    # These import asyncio, which a program without tasks is spared.
    from tracer.findings.deadlock_report import beside_timers
    from tracer.findings.wait_graph import stuck_tasks
    from tracer.findings.waiting import Waiting

    waiting = Waiting(run, tasks)
    running = None
    if _is_in_a_long_tick(run):
        who = words.name(running) if (running := tasks.current) else "this code"
        # Ctrl-C may have come in a blocking call, which leaves no step either.
        state = "was computing or blocked" if message == INTERRUPTED else "was running"
        evidence = [f"{who} {state}, and had not let the loop turn"]
    elif stuck := [t for t in stuck_tasks(waiting) if t.step < step // 2]:
        return beside_timers(waiting, tasks, stuck)
    else:
        task = longest_waiter(waiting)
        place, since = _wait_of(waiting, task)
        evidence = []
        if since is not None:
            wait = words.time(run.scheduler.now - since)
            message += f"; {words.name(task)} had been waiting here for {wait}"
    evidence += still_waiting(run, words, besides=running)
    evidence.append(f"the clock stood at {words.time(run.scheduler.now)}")
    return words.finding("limit", place, message, evidence, step)


def repeat_finding(run: RunView, period: int) -> Finding:
    """For a run that is bound to meet the limit."""
    steps = run.step + 1
    return limit_finding(
        run, f"stopped after {steps:,} steps, as the last {period:,} repeat for ever"
    )


class StepLimit(Detector):
    reads_turns = True

    def __init__(self, run: RunView, most: int) -> None:
        self._run, self.due = run, most

    def check(self) -> Results:
        if max(self._run.step + 1, self._run.work) >= self.due:
            yield limit_finding(self._run, f"stopped after {self.due:,} steps (--max-steps)")

    computing = check


class TaskLimit(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run, self._tasks = run, tasks

    def check(self) -> Results:
        if len(self._tasks.live) > self._run.limits.tasks and not self._run.is_live:
            yield _too_many_tasks(self._run, self._tasks)


def _too_many_tasks(run: RunView, tasks: Tasks) -> Finding:
    """Tasks that multiply are told by where they come from, as there are too many to name."""
    places, words = run.places, Words(run)
    crowds = defaultdict(list)
    for task in tasks.live.values():
        crowds[task.origin or places.top].append(task)

    def crowd(origin: Place) -> str:
        oldest = crowds[origin][0]
        text = f"{len(crowds[origin]):,} came from {origin}"
        if oldest.started and (at := places.innermost(oldest.coroutine)):
            text += f"; the oldest has been at {at} since {words.time(oldest.now)}"
        return text

    origins = sorted(crowds, key=lambda origin: -len(crowds[origin]))
    message = f"stopped with more than {run.limits.tasks:,} unfinished tasks (--max-tasks)"
    evidence = [shown(origins[0]), *some(origins, crowd), *still_waiting(run, words)]
    evidence.append(f"the clock stood at {words.time(run.scheduler.now)}")
    return words.finding("limit", origins[0], message, evidence, run.step)


def _is_in_a_long_tick(run: RunView) -> bool:
    """After a long tick the loop may have gone on to wait, which leaves no step."""
    raised_in = walk_tb(run.error.__traceback__) if run.error else ()
    frames = (frame for frame, _ in chain(walk_stack(sys._getframe()), raised_in))
    if any(frame.f_code is Scheduler.begin_turn.__code__ for frame in frames):
        return False
    return Tick not in map(type, islice(reversed(run.events), _LONG_TICK))


def _latest_line(run: RunView) -> Place:
    for event in islice(reversed(run.events), _LONG_TICK):
        if type(event) is Line and event.line:
            return Place(run.sources[event.file], event.line, "")
    return run.places.top


def _wait_of(waiting: Waiting, task: TaskRecord) -> tuple[Place, int | None]:
    """Where a task stands, and since when if that is known."""
    if has_long_waited(waiting, task):
        return waiting.place(task), task.now
    if poll := waiting.poll_of(task):
        return poll, _entered(waiting, task, poll)
    return waiting.place(task), None


def _entered(waiting: Waiting, task: TaskRecord, place: Place) -> int | None:
    """When a task began the call in which it polls. Only a recorded run knows."""
    run = waiting.run
    if task is waiting.running:
        frames = [frame for frame, _ in walk_stack(sys._getframe())]
    else:
        frames = list(frames_of(task.coroutine))[::-1]
    scopes = (run.scope_of(f) for f in frames if run.places.of_frame(f) is place)
    if (scope := next(scopes, None)) is None:
        return None
    now = 0
    for event in run.events:
        if type(event) is Clock:
            now = event.now
        elif type(event) is Call and event.scope == scope:
            break
    return now
