"""Looks for a timing that makes a program fail."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from math import inf
from time import monotonic

from tracer.exploration import LIVE_SECONDS, RUNS, SLACK
from tracer.exploration.explain import explain_difference, explain_failure, simplicity
from tracer.exploration.folding import chains_of
from tracer.exploration.orders import Orders
from tracer.exploration.result import Exploration
from tracer.exploration.sweep import Sweep
from tracer.exploration.timer_log import SLEEP, TURN, Cutoff
from tracer.exploration.timings import AS_WRITTEN, Chosen, Sampled, io_time, one_at_a_time
from tracer.exploration.trials import Run, Runner, Shortcut, Trial
from tracer.exploration.workers import Pool, Workers
from tracer.trace.errors import TracerError

_FIRST_RUN_SECONDS = 20
_SPARE_TURNS, _SPARE_SECONDS = 10_000, 5
"""What a later run may take, beyond the slack times what the first one took."""


def search(
    run: Run,
    *,
    runs: int | None = None,
    slack: float = SLACK,
    seed: int | None = 0,
    ties: bool = False,
    io: object = (),
    explains_outputs: bool = False,
    shortcut: Shortcut | None = None,
    pool: Pool | None = None,
    progress: Callable[[int], None] | None = None,
) -> Exploration:
    """Call `run` with one timing after another. `progress` hears how many have been tried.

    With `explains_outputs`, a search that passes also fills in the result's `different`.
    """
    deadline = monotonic() + LIVE_SECONDS if runs is None else inf
    first_cutoff = Cutoff(seconds=_FIRST_RUN_SECONDS if runs is None else inf)
    runs = RUNS if runs is None else runs
    if not isinstance(runs, int) or runs < 1:
        raise TracerError(f"runs must be a whole number, at least 1, not {runs!r}")
    if not isinstance(slack, int | float) or not 1 <= slack <= 1e9:
        raise TracerError(f"slack must be a factor from 1 to a billion, not {slack!r}")
    runner = Runner(run, _io_names(io), first_cutoff)
    written = runner(AS_WRITTEN, is_first=True)
    if not written.findings:
        turns, seconds = slack * written.log.turns, slack * written.seconds
        runner = replace(runner, cutoff=Cutoff(turns + _SPARE_TURNS, seconds + _SPARE_SECONDS))
    if shortcut and written.log.waits:
        runner = runner.taking(shortcut, written)
    state = _Search(runner, written, runs, slack)
    result = state.result
    # Runs that share a database or a server would disturb each other.
    with Workers(runner, None if written.is_real_time else pool) as workers:
        for trial in state.trials(workers, seed or 0, ties):
            if (trial := state.count(trial)).findings:
                break
            if progress:
                progress(result.runs)
            if trial.is_real_time and monotonic() > deadline:
                result.caveat = (
                    f"{trial.log.caveat}, so the search stopped after {LIVE_SECONDS} s."
                    " --runs goes further"
                )
                break
    if trial.findings:
        explain_failure(result, runner, slack, written, trial)
        return result
    state.check_io_names()
    if explains_outputs and state.different:
        result.different = explain_difference(runner, slack, written, state.different)
    return result


class _Search:
    """Chooses the timings of one search, and adds up their trials in `result`."""

    def __init__(self, runner: Runner, written: Trial, runs: int, slack: float) -> None:
        self.result = Exploration(caveat=written.log.caveat)
        self.different: Trial | None = None
        """The simplest trial so far whose output is not that of the run as written."""
        self._runner, self._written, self._runs, self._slack = runner, written, runs, slack
        self._seen: set[tuple[str, str, int]] = set()
        self._io_waits = [wait for wait in written.log.waits if wait.id.kind not in (SLEEP, TURN)]

    def trials(self, workers: Workers, seed: int, ties: bool) -> Iterator[Trial]:
        written, result, slack, runs = self._written, self.result, self._slack, self._runs
        yield written
        if slack == 1 or not written.log.waits:
            result.exhausted = not written.is_real_time
            return
        io = io_time(written.log)
        if written.is_real_time or self._io_waits:
            singles = one_at_a_time(written.log.waits, io, slack, sleeps=written.is_real_time)
            yield from workers.trials(islice(singles, runs // 2))
        if not written.is_real_time:
            yield from self._orders(workers, ties)
        numbers = range(0 if result.exhausted else runs - result.runs)
        expected = len(self._io_waits)
        for trial in workers.trials(Sampled(seed, n, slack, io, expected) for n in numbers):
            result.sampled += 1
            yield trial

    def _orders(self, workers: Workers, ties: bool) -> Iterator[Trial]:
        result, written = self.result, self._written
        # Within a tie, timers go by when they were set, which folding would lose.
        chains = {} if ties or self._io_waits else chains_of(written.log)
        room = self._runs - result.runs + 1
        sweep = Sweep(Orders(self._slack, ties=ties), workers, written, room, chains)
        for trial in sweep:
            yield trial
            # Orders that differ in many places come last, so sampling gets half of the runs.
            if sweep.is_too_large and 2 * (room + result.runs - self._runs) >= room:
                break
        result.caveat = sweep.caveat
        if not result.caveat and any(kind not in (SLEEP, TURN) for kind, _, _ in self._seen):
            result.caveat = "the calls that stand for I/O have no written time"
        result.exhausted = not (sweep.is_too_large or result.caveat)
        if result.exhausted and result.runs > 1:
            result.varied = self._seen

    def count(self, trial: Trial) -> Trial:
        """Add a trial to the result, and give it as it counts."""
        result, written = self.result, self._written
        if trial.findings and trial is not written:
            trial = self._confirmed(trial)
        result.runs += 1
        if trial.findings:
            return trial
        result.outputs[trial.output] += 1
        result.mocks |= trial.log.mocks
        for wait in trial.log.waits:
            self._seen.add(place := (wait.id.kind, wait.file, wait.id.line))
            if wait.took != wait.written:
                result.varied.add(place)
        if trial.output != written.output:
            rivals = [self.different or trial, trial]
            self.different = min(rivals, key=lambda each: simplicity(each, written))
        return trial

    def _confirmed(self, trial: Trial) -> Trial:
        """Repeat a run whose only fault may be its length, or a busy machine."""
        runner, timing = self._runner, Chosen(trial.log.durations, self._slack)
        if trial.is_real_time and all(each.kind == "blocking-call" for each in trial.findings):
            return runner(timing)
        if trial.log.was_cut and not trial.is_real_time:
            cutoff = runner.cutoff._replace(turns=10 * runner.cutoff.turns)
            if not (longer := replace(runner, cutoff=cutoff)(timing)).log.was_cut:
                return longer
        return trial

    def check_io_names(self) -> None:
        """Refuse to pass a search in which a name was misspelt, and so varied nothing."""
        kinds = {kind for kind, _, _ in self._seen}
        for name in self._runner.io:
            if f"@{name}" not in kinds:
                mocks = ", ".join(dict.fromkeys(self.result.mocks.values()))
                raise TracerError(
                    f"io names {name!r}, but the program awaited no such call"
                    + (f". The mocks that it awaited are {mocks}" if mocks else "")
                )


def _io_names(io: object) -> tuple[str, ...]:
    """Check the `io` option: dotted names, or functions and classes, which stand for theirs."""
    names = []
    for each in io if isinstance(io, Iterable) and not isinstance(io, str) else [io]:
        name = getattr(each, "__qualname__", "").rpartition("<locals>.")[2] or each
        if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
            raise TracerError(f"io must be the name of a call, such as db.fetch, not {each!r}")
        names.append(name)
    return tuple(dict.fromkeys(names))
