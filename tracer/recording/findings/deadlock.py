"""`deadlock`: nothing can run, or some tasks never will while timers keep the loop alive."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Sequence
from functools import wraps
from traceback import walk_stack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracer.loop.clock import package_of
from tracer.loop.patches.patching import Patch
from tracer.recording.asyncio_face.objects import Holdable, SharedQueue
from tracer.recording.asyncio_face.records import TaskRecord
from tracer.recording.findings import routine
from tracer.recording.findings.company import has_signal_handler, has_thread
from tracer.recording.findings.lost import earlier_deaths
from tracer.recording.findings.stuck import cycle_among, stuck_tasks
from tracer.recording.findings.waiting import FOR_TASKS, Waiting
from tracer.recording.findings.wording import Words, shown, some
from tracer.recording.places import Place
from tracer.trace.display import count, seconds
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_face.tasks import Tasks
    from tracer.recording.session import Session

_PATIENCE = 200_000
"""Steps for which other tasks may be at work before a deadlock beside them stops the run."""
_STEPS_PER_TASK = 100
"""Between two looks, so that they stay a small share of a run with many tasks."""
_RESCUES = {"release", "cancel"}
_ENDINGS = {"returned": "returned", "raised": "failed", "cancelled": "was cancelled"}


class Deadlocks:
    def __init__(self, session: Session, tasks: Tasks) -> None:
        self._session = session
        self._tasks = tasks
        self._next_look = 0

    def stalled(self, _: object) -> None:
        waiting = Waiting(self._session, self._tasks)
        report = Report(waiting, self._tasks, waiting.tasks)
        finding = report.finding("no timer, thread or I/O is left to wake a task")
        self._session.journal.halt(replace(finding, step=self._session.journal.step))

    def blocking_waits(self) -> Patch:
        """Threads' events, queues, semaphores and futures all wait on a `Condition`."""
        original, home = threading.Condition.wait, threading.current_thread()

        @wraps(original)
        def wait(condition: threading.Condition, timeout: float | None = None) -> bool:
            if timeout is None and threading.current_thread() is home:
                self._blocked_thread(home)
            return original(condition, timeout)

        return threading.Condition, "wait", wait

    def _blocked_thread(self, home: threading.Thread) -> None:
        session, task = self._session, self._tasks.current
        if session.journal.closed or not task or not _is_users_call(session):
            return
        if has_signal_handler(session) or has_thread([home]):
            return
        waiting, words = Waiting(session, self._tasks), Words(session)
        others = [each for each in waiting.tasks if each is not task]
        message = f"{words.name(task)} blocks the event loop's own thread for ever"
        evidence = [
            *map(shown, waiting.stack(task)[-4:]),
            "this call waits without an await, so no task can run, and there is no other thread",
            *waiting.lines(others, words),
        ]
        step = session.journal.step
        session.journal.halt(
            words.finding("deadlock", waiting.place(task), message, evidence, step)
        )

    def look(self) -> None:
        """Stop early where waiting for the limit could show nothing new."""
        session, step = self._session, self._session.journal.step
        due = self._next_look + _STEPS_PER_TASK * len(self._tasks.live)
        if step < due or session.scheduler.outside.active:
            return
        self._next_look = step + step // 4
        waiting = Waiting(session, self._tasks)
        if (stuck := stuck_tasks(waiting)) and self._is_hopeless(waiting, stuck):
            session.journal.halt(beside_timers(waiting, self._tasks, stuck))

    def _is_hopeless(self, waiting: Waiting, stuck: list[TaskRecord]) -> bool:
        session, main, known = self._session, waiting.main, set(stuck)
        others = [task for task in waiting.tasks if task not in known]
        active = [task for task in others if task.reason not in FOR_TASKS]
        places = [place for task in others for place in waiting.stack(task)]
        places += [timer.place for timer in waiting.timers if timer.place]
        if routine.may_call(set(places), session.sources, _RESCUES):
            return False
        if main in known and not waiting.timers and all(map(waiting.is_idle, active)):
            return True
        long_ago = session.journal.step - _PATIENCE
        sleepers = [task for task in active if task.reason == "timer"]
        return (
            (main is None or main in known or waiting.in_routine(main))
            and min(task.step for task in stuck) < long_ago
            and all(task.step > long_ago for task in sleepers)
            and all(timer.step > long_ago for timer in waiting.timers)
        )


def _is_users_call(session: Session) -> bool:
    """An installed package may be waiting for a thread that Python does not know of."""
    for frame, _ in walk_stack(sys._getframe(2)):
        if frame.f_code.co_filename in session.files:
            return True
        if package_of(frame) not in ("threading", "queue", "concurrent", "tracer"):
            break
    return False


def beside_timers(waiting: Waiting, tasks: Tasks, stuck: list[TaskRecord]) -> Finding:
    known = set(stuck)
    awake = [t for t in waiting.tasks if t not in known and t.reason in ("timer", "turn")]
    who = Words(waiting.session).names(awake) or "a timer"
    return Report(waiting, tasks, stuck).finding(f"meanwhile the loop was kept alive by {who}")


class Report:
    def __init__(self, waiting: Waiting, tasks: Tasks, stuck: Sequence[TaskRecord]) -> None:
        self._waiting = waiting
        self._tasks = tasks
        self._session = waiting.session
        self._words = Words(waiting.session)
        self._cycle = cycle_among(waiting, stuck)
        self._known = set(stuck)
        first = [*self._cycle, *(waiting.chain(waiting.main) if waiting.main else ())]
        self._stuck = [task for task in dict.fromkeys([*first, *stuck]) if task in self._known]

    def finding(self, *notes: str) -> Finding:
        place, lines, step = self.told()
        return self._words.finding("deadlock", place, lines[0], [*lines[1:], *notes], step)

    def told(self) -> tuple[Place, list[str], int]:
        """The line, the message with its evidence, and the step."""
        session, waiting, words = self._session, self._waiting, self._words
        if not self._stuck:
            place = session.places.here() or session.places.top
            return place, ["the event loop has nothing left to run, and nothing stops it"], 0
        task = self._culprit()
        message = f"{words.name(task)} waits for ever for {waiting.object_of(task, words)}"
        if len(self._cycle) > 1:
            message = f"{words.names(self._cycle)} wait for each other"
        place = waiting.place(task)
        lines = [message, f"{place}: {place.code}", *waiting.lines(self._stuck, words)]
        causes = list(dict.fromkeys(self._causes()))
        step = max(each.step for each in self._stuck)
        return (
            place,
            [
                *lines,
                *earlier_deaths(session, self._tasks, words),
                *some(iter(causes), len(causes)),
            ],
            step,
        )

    def _culprit(self) -> TaskRecord:
        """The task whose line says most: one that waits on an object, not on another task."""
        if self._cycle:
            return max(self._cycle, key=lambda task: (task.shared is not None, task.step))
        waiting, main = self._waiting, self._waiting.main
        chain = [task for task in waiting.chain(main) if task in self._known] if main else []
        ends = [task for task in chain or self._stuck if not waiting.awaited_by(task)]
        # Whoever holds what the others want is further along the chain.
        wanted = {task.shared: task for task in ends}
        held = {s for s, t in wanted.items() if not all(h.outcome for h in waiting.holders(t))}
        roots = [task for task in ends if task.shared not in held]
        return min(roots or ends or self._stuck, key=lambda task: task.reason == "get")

    def _causes(self) -> Iterator[str]:
        """What went wrong earlier."""
        words = self._words
        for shared in dict.fromkeys(task.shared for task in self._stuck):
            if isinstance(shared, Holdable):
                for holder, since in shared.holds():
                    if holder.outcome:
                        took = f"what it took at {since}" if since else "it"
                        yield f"{self._ending(holder)} without releasing {took}"
                    elif holder.shared is shared and holder.reason == "semaphore" and since:
                        yield f"{words.name(holder)} never released what it took at {since}"
            elif isinstance(shared, SharedQueue) and shared.waiters.tasks:
                for taker, items in shared.owed.items():
                    yield f"{words.name(taker)} took {count(items, 'item')} with no task_done()"
                if left := shared.unfinished - sum(shared.owed.values()):
                    yield f"{count(left, 'item')} never left the queue"
        yield from self._waiting.ignored_cancellations(self._stuck, words)
        for task in self._tasks.cancelled:
            if task.cancellation and task.cancellation.reason != "shutdown":
                how = words.cancellation(task.cancellation)
                yield f"earlier, {words.name(task)} was cancelled {how}"

    def _ending(self, task: TaskRecord) -> str:
        assert task.outcome
        return f"{self._words.name(task)} {_ENDINGS[task.outcome]} at {seconds(task.now)}"
