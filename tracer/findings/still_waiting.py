"""Who is still waiting when an endless run is stopped, and which of them never gets its turn."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING

from tracer.findings.run import RunView
from tracer.findings.wording import Words, some
from tracer.trace import events as ev
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.findings.waiting import Waiting
    from tracer.recording.asyncio_adapter.records import TaskRecord

_FOR_A_TURN = ("lock", "semaphore", "put", "barrier", "join")


def still_waiting(run: RunView, words: Words, besides: TaskRecord | None = None) -> list[str]:
    """The evidence of every finding that ends an endless run. The longest waiter comes first."""
    if not (tasks := run.tasks):
        return _waiting_calls(run)
    # These import asyncio, which a program without tasks is spared.
    from tracer.findings.lost_exceptions import earlier_deaths
    from tracer.findings.waiting import Waiting

    waiting = Waiting(run, tasks)
    first = longest_waiter(waiting) if waiting.tasks else None
    others = [task for task in waiting.tasks if task is not besides]
    others.sort(key=lambda task: (task is not first, task.step))
    return [
        *waiting.lines(others, words, timed=True),
        *_waiting_calls(run),
        *earlier_deaths(run, tasks, words),
        *some([*waiting.ignored_cancellations(waiting.tasks, words)]),
    ]


def longest_waiter(waiting: Waiting) -> TaskRecord:
    """The task to blame: one that is starved or polls, preferably one that the main task needs."""
    needed = set(waiting.with_awaited([waiting.main])) if waiting.main else set()

    def rank(task: TaskRecord) -> tuple[bool | int, ...]:
        is_needed = task in needed
        is_starved = has_long_waited(waiting, task) and (is_needed or task.reason in _FOR_A_TURN)
        poll = waiting.poll_of(task)
        return (
            not waiting.awaited_by(task),
            is_starved or bool(poll),
            is_needed,
            is_starved,
            bool(poll) and not waiting.changes_state(task),
            task.reason == "condition",
            -task.number,
        )

    return max(waiting.tasks, key=rank)


def has_long_waited(waiting: Waiting, task: TaskRecord) -> bool:
    return task.started and task.step < waiting.run.step // 2


def _waiting_calls(run: RunView) -> list[str]:
    """A line for each waiting call of a `tracer.js` async function. These have no task record."""
    events = run.events
    asyncios = run.tasks.live if run.tasks else {}
    lives = (step for step in events if type(step) is ev.Spawn or type(step) is ev.End)
    unfinished = sum(1 if type(step) is ev.Spawn else -1 for step in lives if step.task > ev.SCRIPT)
    if unfinished <= len(asyncios):
        return []  # Reading a long trace is slow.
    return waiting_calls(run.trace(), asyncios)


def waiting_calls(trace: Trace, besides: Container[int] = ()) -> list[str]:
    """A line for each task that waits at the end of a trace."""
    lines = []
    for task in trace.state_at(-1).tasks if len(trace) else ():
        if task.status == "waiting" and task.id > ev.SCRIPT and task.id not in besides:
            where = f" at {trace.header.sources[task.spot.file].path}:{task.spot.line}"
            lines.append(f"{task.name} is still waiting{where if task.spot.line else ''}")
    return some(lines)
