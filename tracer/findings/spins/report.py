"""Says what kind of spin a proven repetition is, where it is, and whom it keeps waiting."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracer.findings.limit import repeat_finding
from tracer.findings.run import RunView
from tracer.findings.source import code_of
from tracer.findings.spins.wording import Repetition
from tracer.findings.still_waiting import longest_waiter, still_waiting
from tracer.findings.wording import Words
from tracer.recording.places import Place
from tracer.trace import events as ev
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
        self._words = Repetition(run.trace(), cycle, has_lines=run.records_state)
        self.state, self.start = self._words.state, self._words.start

    def starvation(self) -> Finding:
        words = self._words.starvation(bool(self._sample.line))
        return self._finding("starvation", self._place(), *words)

    def busy_wait(self, turns: int) -> Finding:
        return self._finding("busy-wait", self._place(), *self._words.busy_wait(turns))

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
        return self._finding("busy-wait", place, *self._words.poll_on_timer(turns))

    def _finding(
        self, kind: FindingKind, place: ev.Line, message: str, evidence: list[str]
    ) -> Finding:
        step, passes = self._words.step_at(self._sample.line), self._words.times_over(place.file)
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


def _can_end(code: ast.AST) -> bool:
    """Whether a loop has a way out, or a callback a choice."""
    if not isinstance(code, ast.While):
        return any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(code))
    exits = (isinstance(node, ast.Break | ast.Return) for node in ast.walk(code))
    return not isinstance(code.test, ast.Constant) or any(exits)
