"""`limit`: a run was stopped before its end. Says who was still waiting, where and for how long."""

from __future__ import annotations

import sys
from collections import defaultdict
from functools import cache
from itertools import islice
from traceback import walk_stack
from typing import TYPE_CHECKING

from tracer.recording.findings.wording import Words, shown, some
from tracer.recording.places import Place, frames_of
from tracer.trace.display import seconds
from tracer.trace.events import Call, Clock, Line, Tick
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_face.records import TaskRecord
    from tracer.recording.asyncio_face.tasks import Tasks
    from tracer.recording.findings.waiting import Waiting
    from tracer.recording.session import Session

INTERRUPTED = "stopped by Ctrl-C"
_LONG_TICK = 2_000
"""Steps. A tick that has lasted this long is itself what keeps the run going."""
_FOR_A_TURN = ("lock", "semaphore", "put", "barrier", "join")


def limit_finding(session: Session, message: str) -> Finding:
    """If some tasks can never go on, that says more than the limit does."""
    place, step = session.places.here() or _latest_line(session), session.journal.step
    tasks, words = session.tasks, Words(session)
    if tasks and tasks.at_interrupt and message == INTERRUPTED:
        return tasks.at_interrupt
    if not (tasks and tasks.live):
        return words.finding("limit", place, message, (), step)

    # These import asyncio, which a program without tasks is spared.
    from tracer.recording.findings.deadlock_report import beside_timers
    from tracer.recording.findings.lost import earlier_deaths
    from tracer.recording.findings.stuck import stuck_tasks
    from tracer.recording.findings.waiting import Waiting

    waiting = Waiting(session, tasks)
    latest = islice(reversed(session.journal.events), _LONG_TICK)
    if not any(type(event) is Tick for event in latest):
        who = words.name(tasks.current) if tasks.current else "this code"
        evidence = [f"{who} was running, and had not let the loop turn"]
        waiting.tasks = [task for task in waiting.tasks if task is not tasks.current]
    elif stuck := [t for t in stuck_tasks(waiting) if t.step < step // 2]:
        return beside_timers(waiting, tasks, stuck)
    else:
        task, place, since = _longest_waiter(waiting)
        evidence = []
        if since is not None:
            wait = seconds(session.scheduler.now - since)
            message += f"; {words.name(task)} had been waiting here for {wait}"
        waiting.tasks.sort(key=lambda each: (each is not task, each.step))
    evidence += waiting.lines(waiting.tasks, words, timed=True)
    evidence += earlier_deaths(session, tasks, words)
    evidence += some([*waiting.ignored_cancellations(tasks.live.values(), words)])
    evidence.append(f"the clock stood at {seconds(session.scheduler.now)}")
    return words.finding("limit", place, message, evidence, step)


def watch_task_limit(session: Session, tasks: Tasks) -> None:
    """Tasks that multiply are told by where they come from, as there are too many to name."""
    if len(tasks.live) <= (most := session.limits.tasks):
        return
    from tracer.recording.findings.lost import earlier_deaths

    places, words = session.places, Words(session)
    crowds = defaultdict(list)
    for task in tasks.live.values():
        crowds[task.origin or places.top].append(task)

    def crowd(origin: Place) -> str:
        oldest = crowds[origin][0]
        text = f"{len(crowds[origin]):,} came from {origin}"
        if oldest.started and (at := places.innermost(getattr(oldest.task(), "_coro", None))):
            text += f"; the oldest has been at {at} since {seconds(oldest.now)}"
        return text

    origins = sorted(crowds, key=lambda origin: -len(crowds[origin]))
    message = f"stopped with more than {most:,} unfinished tasks (--max-tasks)"
    evidence = [shown(origins[0]), *some(origins, crowd), *earlier_deaths(session, tasks, words)]
    evidence.append(f"the clock stood at {seconds(session.scheduler.now)}")
    session.journal.halt(
        words.finding("limit", origins[0], message, evidence, session.journal.step)
    )


def _latest_line(session: Session) -> Place:
    for event in islice(reversed(session.journal.events), _LONG_TICK):
        if type(event) is Line:
            return Place(session.sources[event.file], event.line, "")
    return session.places.top


def _longest_waiter(waiting: Waiting) -> tuple[TaskRecord, Place, int | None]:
    """The task that never gets its turn, where it stands, and since when if that is known."""
    from tracer.recording.findings.reading import is_polling

    needed = set(waiting.with_awaited([waiting.main])) if waiting.main else set()
    halfway = waiting.session.journal.step // 2
    polls_at = cache(is_polling)

    def has_long_waited(task: TaskRecord) -> bool:
        return task.started and task.step < halfway

    def poll_of(task: TaskRecord) -> Place | None:
        stack = waiting.stack(task) if task.reason in ("timer", "turn") else []
        return next(filter(polls_at, reversed(stack)), None)

    def rank(task: TaskRecord) -> tuple[bool, bool, bool, bool, int]:
        is_starved = has_long_waited(task) and (task in needed or task.reason in _FOR_A_TURN)
        is_end = not waiting.awaited_by(task)
        return is_end, is_starved or bool(poll_of(task)), task in needed, is_starved, -task.number

    task = max(waiting.tasks, key=rank)
    if has_long_waited(task):
        return task, waiting.place(task), task.now
    if poll := poll_of(task):
        return task, poll, _entered(waiting, task, poll)
    return task, waiting.place(task), None


def _entered(waiting: Waiting, task: TaskRecord, place: Place) -> int | None:
    """When a task began the call in which it polls. Only a recorded run knows."""
    session = waiting.session
    if task is waiting.running:
        frames = [frame for frame, _ in walk_stack(sys._getframe())]
    else:
        frames = list(frames_of(getattr(task.task(), "_coro", None)))[::-1]
    calls = (session.hooks.active.get(f) for f in frames if f.f_code.co_name == place.function)
    if not (call := next(calls, None)):
        return None
    now = 0
    for event in session.journal.events:
        if type(event) is Clock:
            now = event.now
        elif type(event) is Call and event.scope == call.scope:
            break
    return now
