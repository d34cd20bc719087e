"""`swallowed-cancel`: a task went on after `cancel()`, and another waits for it for ever."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tracer.findings import background_loops, source_queries
from tracer.findings.cancel_handlers import handler_around, is_clean_up
from tracer.findings.deadlock import GRACE_STEPS, GRACE_TIME, STEPS_PER_TASK
from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.source import Loop, exits
from tracer.findings.waiting import FOR_TASKS, IDLE_CHECK_INTERVAL, Waiting
from tracer.findings.wording import Words, shown
from tracer.loop.await_chain import frames_of
from tracer.recording.asyncio_adapter.records import Cancellation, TaskRecord
from tracer.recording.limits import INTERRUPTED
from tracer.recording.places import Place
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_FOR_WORK = ("get", "event", "condition")
_FOR_OUTSIDE = ("io", "thread", "future")


@dataclass
class _Request:
    """A call of `cancel`, with the lines at which its task stood, outermost first."""

    cancellation: Cancellation
    stack: list[Place]
    step: int
    pauses: dict[Place, int] = field(default_factory=dict)
    """The step at which the task was first seen sleeping at each line since."""
    came_round: bool = False
    """Whether it has been seen to make a whole pass of its loop since."""


class _Swallow(NamedTuple):
    task: TaskRecord
    request: _Request
    handler: Place | None
    """None if it is not in the user's code."""
    loops: list[Loop]
    """The loops around the handler that the task is still in."""


class SwallowedCancels(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._requests: dict[TaskRecord, _Request] = {}
        """Ctrl-C, or another thread, may add one at any moment, so loops go over a copy."""
        self._next_check = self._next_idle_check = 0

    def cancel_requested(self, task: TaskRecord) -> Results:
        assert task.cancellation
        # A task's own timeouts come and go, and must not hide the request that it ignored.
        if not (task.is_cancelling and task.cancellation.reason == "timeout"):
            stack = self._run.places.of_coroutine(task.coroutine)
            self._requests[task] = _Request(task.cancellation, stack, self._run.step)
        return ()

    def check(self) -> Results:
        run = self._run
        if run.step >= self._next_check:
            self._next_check = run.step + STEPS_PER_TASK * len(self._tasks.live)
            yield from self._stop_if_permanent()

    def idle(self) -> Results:
        if (now := self._run.scheduler.now) >= self._next_idle_check and not self._run.is_over:
            self._next_idle_check = now + IDLE_CHECK_INTERVAL
            yield from self._stop_if_permanent()

    def explain(self, hang: Finding) -> Finding | None:
        if not self._requests or hang.kind not in ("deadlock", "busy-wait", "limit"):
            return None
        waiting = Waiting(self._run, self._tasks)
        swallows = [*self._swallows(waiting)]
        if hang.message.startswith(INTERRUPTED):  # The user has given up, so no proof is needed.
            old = [each for each in swallows if each.loops and self._is_old(each.request)]
            return self._fatal(waiting, old, is_proven=True)
        if hang.kind == "limit":
            swallows = [each for each in swallows if self._is_endless(waiting, each)]
        return self._fatal(waiting, swallows, is_proven=hang.kind != "limit")

    def tasks_left(self) -> Results:
        """The program has ended, though one of its tasks was waiting for such a task."""
        if not self._requests or self._run.is_over:
            return
        waiting = Waiting(self._run, self._tasks)
        for swallow in self._swallows(waiting):
            waiters = waiting.awaiters.get(swallow.task, [])
            waiters = [each for each in waiters if each.step >= swallow.request.step]
            if waiters and self._is_endless(waiting, swallow) and not _timed(waiting, waiters):
                yield self._left_behind(waiting, swallow, waiters)

    def _left_behind(
        self, waiting: Waiting, swallow: _Swallow, waiters: list[TaskRecord]
    ) -> Deferred:
        place, lines = self._parts(waiting, [swallow], waiters, Words(self._run))
        lines.append("the program ended without them")
        return Deferred("swallowed-cancel", place, swallow.request.step, lambda _: lines)

    def _stop_if_permanent(self) -> Iterator[Finding]:
        self._requests = {
            task: request
            for task, request in self._requests.copy().items()
            if not task.outcome and task.is_cancelling
        }
        if self._requests:
            waiting = Waiting(self._run, self._tasks)
            endless = [each for each in self._swallows(waiting) if self._is_endless(waiting, each)]
            old = [each for each in endless if self._is_old(each.request)]
            yield from filter(None, [self._fatal(waiting, old, is_proven=False)])

    def _is_old(self, request: _Request) -> bool:
        scheduler = self._run.scheduler
        if scheduler.outside.active:
            return scheduler.now - request.cancellation.now >= GRACE_TIME
        # With no task left to ask it to stop, a short wait will do, and keeps the cause in view.
        is_alone = all(
            t in self._requests or t.reason in FOR_TASKS for t in [*self._tasks.live.values()]
        )
        return self._run.step - request.step >= GRACE_STEPS // (10 if is_alone else 1)

    def _swallows(self, waiting: Waiting) -> Iterator[_Swallow]:
        """The tasks that have run since they were cancelled, and are not cleaning up."""
        code = waiting.code
        for task, request in self._requests.copy().items():
            if task.outcome or not task.is_cancelling or task.step <= request.step:
                continue
            if not request.stack or _is_cleaning_up(waiting, task):
                continue
            stack, before = waiting.stack(task), request.stack
            handlers = [handler_around(code, place) for place in before]
            depth = max((at for at, each in enumerate(handlers) if each), default=len(before) - 1)
            handler = handlers[depth]
            around = [*before[:depth], handler or before[-1]]
            current = {loop for place in stack for loop in code.loops_around(place)}
            loops = [loop for at in around for loop in code.loops_around(at) if loop in current]
            # The main task often catches a cancellation in order to begin its shutdown.
            if loops and (handler or stack != before):
                yield _Swallow(task, request, handler, loops)
            elif handler and task is not waiting.main and not waiting.holders(task):
                yield _Swallow(task, request, handler, [])

    def _is_endless(self, waiting: Waiting, swallow: _Swallow) -> bool:
        """Whether only another task could make this one end."""
        task, request, code = swallow.task, swallow.request, waiting.code
        endless = [loop for loop in swallow.loops if background_loops.ends_on_request(code, loop)]
        if not all(any(exits(loop)) for loop in endless):
            return True
        if self._run.threads.threads_in_program():
            return False
        if task.reason in _FOR_WORK and task.is_blocked and swallow.loops:
            is_fed = any(each.reason in _FOR_OUTSIDE for each in waiting.tasks)
            return not (is_fed or _timed(waiting, [task]))
        # A flag that ends the loop may be set already, so the task must be seen to pass its test.
        stack = waiting.stack(task)
        inner = [loop for place in stack for loop in code.loops_around(place)][-1:]
        is_in_pause = task.reason in ("timer", "turn") and inner and inner[0] in endless
        if is_in_pause and request.pauses.setdefault(stack[-1], task.step) < task.step:
            request.came_round = True
        return request.came_round

    def _fatal(
        self, waiting: Waiting, swallows: list[_Swallow], *, is_proven: bool
    ) -> Finding | None:
        """The finding, if these tasks are all that keeps the program from going on."""
        held = waiting.with_awaiters([swallow.task for swallow in swallows])
        roots = [task for task in self._tasks.awaited if not task.outcome]
        if not (roots and all(task in held for task in roots)):
            return None
        needed = waiting.with_awaited(roots)
        swallows = [swallow for swallow in swallows if swallow.task in needed]
        culprits = [swallow.task for swallow in swallows]
        waiters = [task for task in needed if task in held and task not in culprits]
        if not is_proven and _may_be_rescued(waiting, waiters, culprits):
            return None
        words = Words(self._run)
        place, (message, *evidence) = self._parts(waiting, swallows, waiters, words)
        return words.finding("swallowed-cancel", place, message, evidence, swallows[0].request.step)

    def _parts(
        self, waiting: Waiting, swallows: list[_Swallow], waiters: list[TaskRecord], words: Words
    ) -> tuple[Place, list[str]]:
        task, request, handler, _ = swallows[0]
        place, name = handler or request.stack[-1], words.name(task)
        catcher = "this handler" if handler else "this call"
        waiter = words.name((waiting.awaiters.get(task) or waiters)[0]) if waiters else "the script"
        remedy = (
            "raise it again after the clean-up" if handler else "test task.cancelling() after it"
        )
        return place, [
            f"{catcher} swallowed the cancellation of {name}, and {waiter} waits for it for ever",
            shown(place),
            f"{name} was cancelled {words.cancellation(request.cancellation)},"
            f" while it waited at {request.stack[-1]}",
            *waiting.lines([*(swallow.task for swallow in swallows), *waiters], words),
            f"CancelledError must end the task: {remedy}",
        ]


def _is_cleaning_up(waiting: Waiting, task: TaskRecord) -> bool:
    """Whether the `CancelledError` may still be on its way out of a task."""
    frames = frames_of(task.coroutine)
    return (
        any(child.is_cancelling for child in waiting.awaited_by(task))
        or any(frame.f_code.co_name == "__aexit__" for frame in frames)
        or any(is_clean_up(waiting.code, place) for place in waiting.stack(task))
    )


def _timed(waiting: Waiting, tasks: list[TaskRecord]) -> bool:
    return any(timer.place and timer.owner in tasks for timer in waiting.timers)


def _may_be_rescued(
    waiting: Waiting, waiters: list[TaskRecord], culprits: list[TaskRecord]
) -> bool:
    """Whether a timer or another task may yet cancel again, or ask the tasks to stop."""
    own = waiting.with_awaited(culprits)
    others = [task for task in waiting.tasks if task not in own and task not in waiters]
    places = {place for task in others for place in waiting.stack(task)}
    return (
        any(timer.place and timer.owner not in own for timer in waiting.timers)
        or not all(map(waiting.is_idle, others))
        or source_queries.may_rescue(waiting.code, places)
    )
