"""Puts a proven repetition into words. It reads only the trace, so it serves every language."""

from __future__ import annotations

from collections.abc import Iterable

from tracer.findings.spins.cycle import Cycle
from tracer.findings.still_waiting import waiting_calls
from tracer.findings.wording import some
from tracer.trace import events as ev
from tracer.trace.display import safe, seconds
from tracer.trace.header import Finding, FindingKind
from tracer.trace.model import Trace

Words = tuple[str, list[str]]
"""A message and its evidence."""


class Repetition:
    """A trace that ends in passes of `cycle`. Unless it `has_lines`, no place is named."""

    def __init__(self, trace: Trace, cycle: Cycle, *, has_lines: bool = True) -> None:
        self._trace, self._cycle, self._has_lines = trace, cycle, has_lines
        self.state = trace.state_at(-1)
        self.start = cycle.start_in(trace.events)
        self.passes = (len(trace) - self.start) // len(cycle)
        self._since = seconds(trace.state_at(self.start).nanoseconds)

    def starvation(self, is_one_tick: bool) -> Words:
        if is_one_tick:
            cause = "this loop spins without letting the event loop turn"
        else:
            cause = "the microtasks never drain, as each one queues another"
        timers = self.state.queues.get("timers", [])
        message = f"from {self._since} on, {cause}"
        if timers:
            message += f", so the timer due at {seconds(timers[0].due or 0)} can never fire"
        starved = [
            job
            for jobs in self.state.queues.values()
            for job in jobs
            if self._trace.index.enqueued[job.job] < self.start
        ]
        return message, some(starved, self._starved)

    def busy_wait(self, turns: int) -> Words:
        return self._only("polls", turns), ["no timer, thread or I/O is pending"]

    def poll_on_timer(self, turns: int) -> Words:
        evidence = ["the only timers are those of the poll itself"]
        return self._only("polls and sleeps", turns), evidence

    def heartbeat(self) -> Words:
        steps, period = len(self._trace), len(self._cycle)
        return f"stopped after {steps:,} steps, as the last {period:,} repeat for ever", []

    def times_over(self, file: int) -> str:
        words = f"the same steps ran {self.passes:,} times over"
        lines = sorted(line.line for line in self._cycle.lines if line.file == file)
        if len(lines) > 1 and self._has_lines:
            words += ", on lines " + ", ".join(some(lines))
        return words

    def step_at(self, line: ev.Line | None) -> int:
        """Where the second pass reaches a line or a tick."""
        events, period = self._trace.events, len(self._cycle)
        second_pass = range(self.start + period, self.start + 2 * period)
        return next(s for s in second_pass if events[s] == line or type(events[s]) is ev.Tick)

    def finding(
        self, kind: FindingKind, place: ev.Line, message: str, evidence: Iterable[str]
    ) -> Finding:
        """For a run whose tasks are all calls of async functions."""
        lines = map(safe, [self.times_over(place.file), *evidence, *waiting_calls(self._trace)])
        step = self.step_at(None if self._cycle.has(ev.Tick) else place)
        path = self._trace.header.sources[place.file].path
        return Finding(kind, path, place.line, message, (*lines,), step)

    def _only(self, does: str, turns: int) -> str:
        return (
            f"from {self._since} on, this only {does}: {turns:,} empty turns of the event loop,"
            " and nothing is left that could change its state"
        )

    def _starved(self, job: ev.Enqueue) -> str:
        index = self._trace.index
        owner = "" if job.task is None else self._trace.task_names[job.task]
        if not job.label:
            return f"{owner} is ready and can never run"
        what = f"{job.label}, for {owner}" if owner else job.label
        spot = index.spots[index.enqueued[job.job]]
        if spot.line and (self._has_lines or job.due is not None):
            what += f", set at {self._trace.header.sources[spot.file].path}:{spot.line}"
        if job.due is None:
            return f"a callback in the {job.queue} queue can never run ({what})"
        return f"the timer due at {seconds(job.due)} can never fire ({what})"
