"""Says what kind of spin a proven repetition is, where it is, and whom it keeps waiting."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracer.findings.limit import repeat_finding
from tracer.findings.run import RunView
from tracer.findings.source import code_of
from tracer.findings.still_waiting import longest_waiter, still_waiting
from tracer.findings.wording import Words, some
from tracer.recording.places import Place
from tracer.trace import events as ev
from tracer.trace.display import seconds
from tracer.trace.header import Finding, FindingKind
from tracer.trace.state import Task
from tracer.trace.values import TaskRef

if TYPE_CHECKING:
    from tracer.findings.spins.cycle import Cycle
    from tracer.findings.spins.sample import Sample


def spin_finding(run: RunView, cycle: Cycle, first: Sample, last: Sample) -> Finding | None:
    """None where the repetition may be just what the program is for, as a heartbeat is."""
    if last.awaits_a_jump(first, run.scheduler):
        return None
    spin = _Spin(run, cycle, last)
    if last.turns == first.turns:
        return spin.starvation()
    turns = (
        (last.turns - first.turns)
        * (last.step - run.step_at(spin.start))
        // (last.step - first.step)
    )
    return spin.busy_wait(turns) if last.now == first.now else spin.poll_on_timer(turns)


class _Spin:
    def __init__(self, run: RunView, cycle: Cycle, sample: Sample) -> None:
        self._run, self._cycle, self._sample = run, cycle, sample
        events = run.events
        self._trace = run.trace()
        self.state = self._trace.state_at(-1)
        self.start = cycle.start_in(events)
        self._since = seconds(self._trace.state_at(self.start).nanoseconds)

    def starvation(self) -> Finding:
        if self._sample.line:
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
        evidence = some(starved, self._starved)
        return self._finding("starvation", self._place(), message, evidence)

    def busy_wait(self, turns: int) -> Finding:
        message = (
            f"from {self._since} on, this only polls: {turns:,} empty turns of the event loop,"
            " and nothing is left that could change its state"
        )
        evidence = ["no timer, thread or I/O is pending"]
        return self._finding("busy-wait", self._place(), message, evidence)

    def poll_on_timer(self, turns: int) -> Finding | None:
        """Beside a task that is stuck on something else, a poll is more likely a heartbeat."""
        place = next((place for place, code in self._repeated_code() if _can_end(code)), None)
        if (run := self._run).tasks and run.tasks.live:
            from tracer.findings.waiting import Waiting

            waiting = Waiting(run, run.tasks)
            waiter = longest_waiter(waiting)
            if poll := waiting.poll_of(waiter):
                start = run.step_at(self.start)
                rivals = (t for t in waiting.tasks if t is not waiter and t.step > start)
                if any(map(waiting.changes_state, rivals)):  # They keep it from its turn.
                    return repeat_finding(run, len(self._cycle))
                loops = waiting.code.loops_around(poll)
                if loops and _can_end(loops[-1]):
                    place = ev.Line(run.sources.index(poll.source), loops[-1].lineno)
        stuck = (
            task.id > ev.SCRIPT and not any(type(each) is TaskRef for each in task.wait.on)
            for task in self._bystanders()
            if task.wait
        )
        if place is None or any(stuck):
            return None
        message = (
            f"from {self._since} on, this only polls and sleeps: {turns:,} empty turns of the"
            " event loop, and nothing is left that could change its state"
        )
        evidence = ["the only timers are those of the poll itself"]
        return self._finding("busy-wait", place, message, evidence)

    def _finding(
        self, kind: FindingKind, place: ev.Line, message: str, evidence: list[str]
    ) -> Finding:
        events, period = self._trace.events, len(self._cycle)
        second_pass = range(self.start + period, self.start + 2 * period)
        step = next(
            s for s in second_pass if events[s] == self._sample.line or type(events[s]) is ev.Tick
        )
        passes = f"the same steps ran {(len(events) - self.start) // period:,} times over"
        lines = sorted(line.line for line in self._cycle.lines if line.file == place.file)
        if len(lines) > 1 and self._run.records_state:
            passes += ", on lines " + ", ".join(some(lines))
        where = Place(self._run.sources[place.file], place.line, "")
        words = Words(self._run)
        tasks = self._run.tasks
        evidence += still_waiting(self._run, words, besides=tasks.current if tasks else None)
        return words.finding(kind, where, message, [passes, *evidence], self._run.step_at(step))

    def _place(self) -> ev.Line:
        if self._sample.line:
            return self._sample.line
        sites = self._sample.state.sites
        places = [
            *(place for place, _ in self._repeated_code()),
            *(step for step in self._cycle.steps if type(step) is ev.Line and step.line),
            *(ev.Line(self._run.files.get(site.file, 0), site.line) for site in sites),
        ]
        return places[0] if places else ev.Line(0, 1)

    def _repeated_code(self) -> Iterator[tuple[ev.Line, ast.AST]]:
        """The loops and callbacks of the spin, those of the next job first."""
        run, cycle = self._run, self._cycle
        for site in self._sample.state.sites:
            if (file := run.files.get(site.file)) is None:
                continue
            if not site.queued:
                if loop := cycle.loop_around(run.sources, file, site.line):
                    yield ev.Line(file, loop.lineno), loop
            elif function := code_of(run.sources).files[file].function_at(site.line):
                span = range(function.lineno, (function.end_lineno or function.lineno) + 1)
                ran = any(line.file == file and line.line in span for line in cycle.lines)
                if ran or not run.records_state:
                    yield ev.Line(file, function.lineno), function

    def _bystanders(self) -> list[Task]:
        """The tasks that have been waiting since before the spin."""
        return [t for t in self.state.tasks if t.status == "waiting" and t.since < self.start]

    def _starved(self, job: ev.Enqueue) -> str:
        index = self._trace.index
        owner = "" if job.task is None else self._trace.task_names[job.task]
        if not job.label:
            return f"{owner} is ready and can never run"
        what = f"{job.label}, for {owner}" if owner else job.label
        spot = index.spots[index.enqueued[job.job]]
        if spot.line and (self._run.records_state or job.due is not None):
            what += f", set at {self._run.sources[spot.file].path}:{spot.line}"
        if job.due is None:
            return f"a callback in the {job.queue} queue can never run ({what})"
        return f"the timer due at {seconds(job.due)} can never fire ({what})"


def _can_end(code: ast.AST) -> bool:
    """Whether a loop has a way out, or a callback a choice."""
    if not isinstance(code, ast.While):
        return any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(code))
    exits = (isinstance(node, ast.Break | ast.Return) for node in ast.walk(code))
    return not isinstance(code.test, ast.Constant) or any(exits)
