"""Looks for a timing that makes a program fail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf
from time import monotonic

from tracer.exploration import LIVE_SECONDS, RUNS, SLACK
from tracer.exploration.folding import chains_of
from tracer.exploration.orders import Orders
from tracer.exploration.schedule import Replay, write_token
from tracer.exploration.shrink import Shrinker
from tracer.exploration.sweep import Sweep
from tracer.exploration.timer_log import TimerLogger
from tracer.exploration.timings import Chosen, Sampled
from tracer.exploration.trials import Run, Trial, try_timing
from tracer.exploration.workers import Pool, Workers
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace


@dataclass
class Exploration:
    """What a search found. As text it is the summary, and the failure with its story."""

    failure: Trace | None = None
    """The recorded run that fails. Its token is `failure.header.schedule`."""
    runs: int = 0
    """How many timings were tried, without those that shrinking took."""
    sampled: int = 0
    """How many of them were random."""
    exhausted: bool = False
    """Whether every order was tried, and passed."""
    caveat: str | None = None
    """Why there is more to this program's timing than the order of its timers."""
    outputs: Counter[str] = field(default_factory=Counter)
    """How many of the passing runs printed each output."""

    @property
    def summary(self) -> str:
        if self.failure is not None:
            if self.failure.header.schedule is None:
                return "fails as written, with no delay"
            return f"run {self.runs:,} fails"
        if self.exhausted and self.runs == 1:
            return "nothing to vary: no sleep can change the order, and the one run has no finding"
        if self.exhausted:
            return f"all {self.runs:,} orders pass"
        return (
            f"{self.runs:,} {'runs pass' if self.runs > 1 else 'run passes'}"
            f" ({self.runs - self.sampled:,} in order, {self.sampled:,} sampled). That is not every"
            f" timing: {self.caveat or 'there are more orders than --runs'}"
        )

    def __str__(self) -> str:
        from tracer.exploration.story import story

        if self.failure is None:
            return self.summary
        findings = "\n".join([*map(str, self.failure.findings), *self.failure.header.caveats])
        return "\n\n".join(filter(None, [self.summary, "\n".join(story(self.failure)), findings]))


def search(
    run: Run,
    *,
    runs: int | None = None,
    slack: float = SLACK,
    seed: int | None = 0,
    ties: bool = False,
    pool: Pool | None = None,
    progress: Callable[[int], None] | None = None,
) -> Exploration:
    """Call `run` with one timing after another. `progress` hears how many have been tried."""
    deadline = monotonic() + LIVE_SECONDS if runs is None else inf
    runs = RUNS if runs is None else runs
    if not isinstance(runs, int) or runs < 1:
        raise TracerError(f"runs must be a whole number, at least 1, not {runs!r}")
    if not isinstance(slack, int | float) or not 1 <= slack <= 1e9:
        raise TracerError(f"slack must be a factor from 1 to a billion, not {slack!r}")
    result = Exploration()
    written = try_timing(run, Chosen({}, slack), is_first=True)

    def trials(workers: Workers) -> Iterator[Trial]:
        yield written
        if slack == 1 or not written.log.waits:
            result.exhausted = True
            return
        # Within a tie, timers go by when they were set, which folding would lose.
        chains = {} if ties else chains_of(written.log)
        sweep = Sweep(Orders(slack, ties=ties), workers, written, runs, chains)
        for trial in sweep:
            yield trial
            # Orders that differ in many waits come last, so sampling gets half of the runs.
            if sweep.is_too_large and 2 * result.runs >= runs:
                break
        result.caveat = sweep.caveat
        result.exhausted = not (sweep.is_too_large or sweep.caveat)
        numbers = range(0 if result.exhausted else runs - result.runs)
        for trial in workers.trials(Sampled(seed or 0, number, slack) for number in numbers):
            result.sampled += 1
            yield trial

    with Workers(run, pool) as workers:
        for trial in trials(workers):
            result.runs += 1
            if trial.findings:
                break
            result.outputs[trial.output] += 1
            if progress:
                progress(result.runs)
            if trial.is_live and monotonic() > deadline:
                result.caveat = (
                    f"{trial.log.caveat}, so the search stopped after {LIVE_SECONDS} s."
                    " --runs goes further, and --clock virtual faster"
                )
                break
    if trial.findings:
        # A program that uses up its input, say, fails from its second run on, whatever the timing.
        if trial is not written and (findings := try_timing(run, Chosen({}, slack)).findings):
            raise _unrepeatable(f"passed as written at first, and now fails: {findings[0].message}")
        result.failure = _record(run, write_token(Shrinker(run, slack, written, trial).shrink()))
    return result


def _record(run: Run, token: str) -> Trace:
    trace = run(TimerLogger(Replay(token) if token else Chosen({}, 1)), True)
    if not trace.findings:
        raise _unrepeatable("failed once, and passed when it was run again with the same timing")
    return trace


def _unrepeatable(what: str) -> TracerError:
    return TracerError(
        f"this program cannot be searched, because it {what}. Something besides timing decides"
        " how it runs, such as its input, a file, or state that a library keeps"
    )
