"""Stops a program that has provably come back to the same state: `starvation` and `busy-wait`.

The proof has two parts. The latest steps must repeat, and two fingerprints of the live program,
some passes apart, must be complete and equal. Whatever falls short of that runs on to the limit.
A long run that repeats but for its tallies and logs meets that limit early.
"""

from __future__ import annotations

import ast
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING

from tracer.findings.detector import Detector, Results
from tracer.findings.external_activity import has_signal_handler, has_thread
from tracer.findings.patience import PATIENCE
from tracer.findings.run import RunView
from tracer.findings.spins.sample import Sample
from tracer.loop.spins.origin import RECORDER_PACKAGES
from tracer.recording.jobs import JobRecorder
from tracer.recording.journal import CHECK_EVERY
from tracer.trace import events as ev
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.findings.spins.cycle import Cycle
    from tracer.loop.spins.fingerprint import Names

_NARROWEST_WINDOW = 300
_WIDEST_GAP = 400_000
_TURNS_PER_STEP = 4
"""A turn that leaves no step is so much quicker."""
_PASSES = 12
"""Between two fingerprints. The state may take a few passes of the steps to come round."""
_FEWEST_OBJECTS, _OBJECTS_PER_JOB = 2_000, 10
_LONG_RUN, _SHARE_OF_THE_LIMIT = 100_000, 50


def spin_detectors(run: RunView) -> list[Detector]:
    return [_Spins(run), _Circles(run)]


class _Watcher(Detector, ABC):
    def __init__(self, run: RunView, first_look: int = 0) -> None:
        self._run = run
        self._events = run.events
        self._older_threads = threading.enumerate()
        self._next_look = first_look
        self.reads_turns, self._rests_until = True, 0
        """While it rests a spin leaves no steps, so the rest is also measured in work."""
        self._cycle: Cycle | None = None
        self._first: Sample | None = None

    @property
    def _steps(self) -> int:
        return self._run.step + 1

    def check(self) -> Results:
        if not self.reads_turns:
            self._wake_if_due()
        finding = self._investigate() if self._steps >= self._next_look else None
        self.due = self._next_look if self._cycle else sys.maxsize
        return [finding] if finding else []

    def computing(self) -> Results:
        return () if self.reads_turns else self.check()

    def _wake_if_due(self) -> None:
        """Ask for the turns in time for them to fill the window of the next look."""
        if self._next_look == sys.maxsize or self._run.records_state:
            return
        soonest = self._steps + _window_at(self._next_look) + CHECK_EVERY
        if soonest >= self._next_look or self._run.work >= self._rests_until:
            self.reads_turns, self._next_look = True, min(self._next_look, soonest)

    @abstractmethod
    def _find_cycle(self, window: int) -> Cycle | None: ...

    @abstractmethod
    def _focus(self, cycle: Cycle) -> Names | None:
        """The part of the program's state that must repeat. None if that cannot be read.

        In a run that records no lines, None stands for the whole state.
        """

    @abstractmethod
    def _conclude(self, cycle: Cycle, first: Sample, last: Sample) -> Finding | None:
        """The state has repeated."""

    def _investigate(self) -> Finding | None:
        step = self._steps
        if not self._cycle:
            self._cycle, self._next_look = self._find_cycle(_window_at(step)), step
        cycle, first, sample, finding = self._cycle, self._first, None, None
        # A script that starts one event loop after another is doing more than its tasks show.
        if cycle and ev.Run(ev.SCRIPT) not in cycle.steps:
            if job := _job_about_to_run():
                sample = self._sample_jobs(cycle, job)
            elif not cycle.has(ev.Tick):
                sample = self._sample_stack(cycle)
            elif step <= self._next_look + len(cycle):
                return None  # Only a suspended coroutine shows its iterators, so wait for a tick.
        if cycle and sample and sample.state.complete and not self._may_be_changed(cycle):
            if first is None:
                self._first, self._next_look = sample, step + _PASSES * len(cycle)
                return None
            since = self._run.index_of(first.step)
            if (
                (sample.state, sample.frame) == (first.state, first.frame)
                and (step - first.step) % len(cycle) == 0
                and cycle.start_in(self._events, since - 1) < since
            ):
                finding = self._conclude(cycle, first, sample)
        self._rest()
        return finding

    def _rest(self) -> None:
        self._cycle = self._first = None
        self._next_look = max(self._next_look, self._steps + _gap_after(self._steps))
        self.reads_turns = self._steps < _LONG_RUN
        self._rests_until = (work := self._run.work) + _TURNS_PER_STEP * _gap_after(work)

    def _sample_jobs(self, cycle: Cycle, job: object) -> Sample | None:
        """The ticks of a crowd at work repeat too, so only a long run can afford to read one."""
        scheduler = self._run.scheduler
        ready = chain(scheduler.batch, *scheduler.queues.values())
        roots = [job, *(each for each in ready if not each._cancelled)]
        for due, _, timer in sorted(scheduler.timers, key=lambda entry: entry[:2]):
            # A timer that cannot fire cannot matter, and may well lead to something foreign.
            if not timer._cancelled and cycle.has(ev.Clock):
                roots += [due - scheduler.now, timer]
        most = _FEWEST_OBJECTS + self._steps // 50
        tasks = self._run.tasks
        crowd = max(len(roots), len(tasks.live) if tasks else 0)
        return self._sample(cycle, roots, most) if crowd * _OBJECTS_PER_JOB < most else None

    def _sample_stack(self, cycle: Cycle) -> Sample | None:
        """A `for` loop may be on its way through an iterator, and a generator may be let go."""
        files, sources = self._run.files, self._run.sources
        stack = [frame for frame, _ in traceback.walk_stack(sys._getframe())][::-1]
        lines = {(frame.f_code.co_filename, frame.f_lineno) for frame in stack}
        if not any(self._is_in_a_while(*line) for line in lines):
            return None
        for depth, frame in enumerate(stack):
            file = files.get(frame.f_code.co_filename)
            if file is not None and (loop := cycle.loop_around(sources, file, frame.f_lineno)):
                yields = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(loop))
                if yields or not isinstance(loop, ast.While):
                    return None
                inner = [each for each in stack[depth:] if not _is_recorders(each)]
                most = _FEWEST_OBJECTS * 10 + self._steps // 10
                line = ev.Line(file, loop.lineno)
                return self._sample(cycle, inner, most, frame, line, _names_within(loop))
        return None

    def _is_in_a_while(self, filename: str, line: int) -> bool:
        from tracer.findings.source import outline_of

        if (file := self._run.files.get(filename)) is None:
            return False
        loops = outline_of(self._run.sources[file]).loops_around(line)
        return any(isinstance(loop, ast.While) for loop in loops)

    def _sample(
        self,
        cycle: Cycle,
        roots: list[object] | list[FrameType],
        most: int,
        frame: FrameType | None = None,
        line: ev.Line | None = None,
        in_loop: Names | None = None,
    ) -> Sample | None:
        from tracer.loop.spins.fingerprint import fingerprint

        scheduler, step = self._run.scheduler, self._steps
        focus = self._focus(cycle)
        if self._run.records_state and not focus:
            return None
        state = fingerprint(roots, most, most, focus, {frame: in_loop} if frame and in_loop else {})
        return Sample(step, scheduler.turns, scheduler.now, scheduler.readings, state, frame, line)

    def _may_be_changed(self, cycle: Cycle) -> bool:
        """I/O can reach a program only through a tick; a thread or a signal at any time."""
        if cycle.has(ev.Tick) and self._run.scheduler.outside.may_yet_act():
            return True
        return has_signal_handler(self._run.files) or has_thread(self._older_threads)


class _Spins(_Watcher):
    def _find_cycle(self, window: int) -> Cycle | None:
        from tracer.findings.spins.cycle import Cycle, without_numbers

        return Cycle.at_end_of(self._events, window, without_numbers)

    def _focus(self, cycle: Cycle) -> Names | None:
        from tracer.findings.spins.steering import names_in

        return names_in(cycle.code(self._run.sources)) if self._run.records_state else None

    def _conclude(self, cycle: Cycle, first: Sample, last: Sample) -> Finding | None:
        from tracer.findings.spins.report import spin_finding

        if last.readings != first.readings:  # It may be waiting for a time of its own.
            return None
        if last.now != first.now:  # A heartbeat, for ever: no later look could say more.
            self._next_look = sys.maxsize
        return spin_finding(self._run, cycle, first, last)


class _Circles(_Watcher):
    """Spares the user the wait for a limit that the run is bound to meet."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run, max(_LONG_RUN, (run.limits.steps or PATIENCE) // _SHARE_OF_THE_LIMIT))

    def _find_cycle(self, window: int) -> Cycle | None:
        from tracer.findings.spins.cycle import Cycle, without_values

        return None if self._run.is_live else Cycle.at_end_of(self._events, window, without_values)

    def _focus(self, cycle: Cycle) -> Names | None:
        from tracer.findings.source import code_of, is_quick_to_read
        from tracer.findings.spins.steering import steering_names

        sources = self._run.sources
        if self._run.records_state:
            return steering_names(code_of(sources), cycle.code(sources))
        if not is_quick_to_read(sources):
            return None
        return steering_names(code_of(sources), cycle.possible_code(sources))

    def _conclude(self, cycle: Cycle, first: Sample, last: Sample) -> Finding | None:
        from tracer.findings.limit import repeat_finding

        run = self._run
        is_live = run.scheduler.outside.active
        if is_live or last.awaits_a_jump(first, run.scheduler):
            return None
        return repeat_finding(run, len(cycle))


def _names_within(loop: ast.While) -> Names | None:
    """An unrecorded run does not show which lines repeat, but none is outside the loop."""
    from tracer.findings.spins.steering import names_in

    names = names_in(n for n in ast.walk(loop) if isinstance(n, ast.stmt | ast.ExceptHandler))
    # Python mangles private names, and `super()` uses the first argument without naming it.
    hides_some = names and any(n.startswith("__") or n == "super" for n in names.variables)
    return None if hides_some else names


def _gap_after(step: int) -> int:
    """Looks grow rarer as a run grows longer, so that they cost a small share of it."""
    return min(step // 2, _WIDEST_GAP)


def _window_at(step: int) -> int:
    return max(_NARROWEST_WINDOW, _gap_after(step) // 16)


def _is_recorders(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(RECORDER_PACKAGES)


def _job_about_to_run() -> object:
    """The job that has just left its queue, if it is a tick that asks for this look."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is JobRecorder.run.__code__:
            return frame.f_locals["job"]
        if not _is_recorders(frame):
            break
    return None
