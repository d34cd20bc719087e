"""Finds the delays of a schedule among a trace's steps, and the I/O that goes on during them."""

from __future__ import annotations

from collections.abc import Iterator

from tracer.exploration.accesses import Accesses
from tracer.exploration.schedule import awaited, read_token
from tracer.exploration.timer_log import REPLY, SLEEP, TURN, Wait
from tracer.table.step_text import step_words
from tracer.table.wording import code_at
from tracer.trace import events as ev
from tracer.trace.display import clip, seconds
from tracer.trace.model import Trace
from tracer.trace.values import Ref

LATE_REPLY = "late_reply"
"""The label of the timer that ends a reply's delay."""
_MAY_BE_IO = ("io", "thread", "future", "event", "task")
"""The reasons for which a task waits inside a client library."""


class DelaySteps:
    """`words` tells each delay, by the step at which its task began to wait."""

    def __init__(self, trace: Trace, accesses: Accesses) -> None:
        self.words: dict[int, str] = {}
        self._trace, self._spots, self._accesses = trace, trace.index.spots, accesses
        self._held: list[tuple[int, int]] = []
        """For each late reply, the step of the wait for it and the time when it came."""
        jobs = ((step, trace.index.job(step)) for step in trace.index.enqueued.values())
        self._timers = {step: job for step, job in jobs if job.due is not None}
        # A token lists its delays in the order in which they began.
        late = iter([step for step, job in self._timers.items() if job.label == LATE_REPLY])
        for delay in read_token(trace.header.schedule or ""):
            if delay.id.kind == REPLY:
                self._add_reply(delay, next(late, None))
            else:
                self._add_sleep(delay)

    def _add_sleep(self, delay: Wait) -> None:
        task, line, occurrence, kind = delay.id
        own = [
            step
            for step in self._timers
            if (self._spots[step].task or ev.SCRIPT) == task
            and (not line or not self._spots[step].line or self._accesses.is_at(step, line))
        ]

        def error(step: int) -> int:
            """A run in real time does not record the clock as each timer is set."""
            due = self._timers[step].due or 0
            return abs(due - self._trace.state_at(step).nanoseconds - delay.took)

        skipped = occurrence - 1 if kind == SLEEP else 0  # A call that is not slow sets no timer.
        if steps := [step for step in own[skipped:] if step not in self.words]:
            self.words[min(steps, key=error)] = (
                f"sleeps {seconds(delay.took)} instead of {seconds(delay.written)}"
                if kind == SLEEP
                else "sets a zero timer, which fires before an immediate"
                if kind == TURN
                else f"waits {seconds(delay.took)} for {awaited(kind)}"
            )

    def _add_reply(self, delay: Wait, timer: int | None) -> None:
        if timer is not None:
            task = delay.id.task
            step = timer if task == ev.SCRIPT else self._trace.state_at(timer).task(task).since
            self.words[step] = f"gets a reply {seconds(delay.took)} late"
            self._held.append((step, self._timers[timer].due or 0))

    def io_meanwhile(self, end: int) -> Iterator[tuple[int, str]]:
        """Tell the statements that do I/O, from each late reply to its task's next such statement.

        The state that they race for is in a server or a library, where the trace cannot see it.
        """
        statements = self._io_statements(end) if self._held else {}
        for wait, due in self._held:
            task = self._spots[wait].task
            own = [step for step in statements if self._spots[step].task == task]
            first = max((step for step in own if step < wait), default=wait)
            later = (step for step in own if self._trace.state_at(step).nanoseconds >= due)
            last = next(later, end)
            for step, stores in statements.items():
                if first <= step <= last:
                    spot = self._spots[step]
                    yield step, f"runs {clip(code_at(self._trace, spot.file, spot.line), 70)}"
                    yield from ((each, step_words(self._trace, each)) for each in stores)

    def _io_statements(self, end: int) -> dict[int, list[int]]:
        """Map the first step of each statement that waits for I/O to the stores of its result."""
        began: dict[int | None, int] = {}
        statements: dict[int, list[int]] = {}
        for step in range(end):
            event, scope = self._trace.events[step], self._spots[step].scope
            if isinstance(event, ev.Line) and scope is not None:
                began[scope] = step
            elif isinstance(event, ev.Wait) and event.reason in _MAY_BE_IO and scope in began:
                statements.setdefault(began[scope], [])
            elif isinstance(event, ev.Set) and event.target == scope:
                stores = statements.get(began.get(scope, -1), [])
                stores += [] if isinstance(event.value, Ref) else [step]
        return dict(sorted(statements.items()))
