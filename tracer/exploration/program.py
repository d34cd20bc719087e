"""Searches the timings of an example, a script or a function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial

from tracer.exploration import SLACK
from tracer.exploration.fast_path import fast_path_for
from tracer.exploration.plugin import in_sessions
from tracer.exploration.result import Exploration
from tracer.exploration.search import search
from tracer.exploration.workers import Pool, dask, processes
from tracer.loop.conditions import ClockMode
from tracer.recording.limits import Limits
from tracer.runner.base_session import Plugin
from tracer.runner.program import ProgramLike, find_program
from tracer.sessions import AnySession, checked_conditions, new_session
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace


def explore(
    program: ProgramLike,
    params: Mapping[str, object] | None = None,
    *,
    runs: int | None = None,
    slack: float = SLACK,
    clock: ClockMode = "auto",
    epoch: float | None = None,
    seed: int | None = 0,
    allow_effects: bool = False,
    ties: bool = False,
    io: Iterable[object] = (),
    jobs: int = 1,
    cluster: str | None = None,
    argv: Sequence[str] = (),
    limits: Limits | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    progress: Callable[[int], None] | None = None,
) -> Exploration:
    """Let each wait take up to `slack` times as long, and look for a run with a finding.

    `io` names the awaited calls that stand for I/O though they never yield. With `ties`, timers are
    also made to fire at the same instant. A long search is spread over `jobs` processes, or over
    the Dask `cluster` at that address; the result is the same.
    Unless `allow_effects`, a program is refused before it can change anything outside itself.
    """
    if not isinstance(jobs, int) or jobs < 1:
        raise TracerError(f"jobs must be a whole number, at least 1, not {jobs!r}")
    if cluster and jobs > 1:
        raise TracerError("a search runs on local jobs or on a cluster, not on both")
    pool: Pool | None = partial(dask, cluster) if cluster else None
    if jobs > 1:
        pool = partial(processes, jobs)
    conditions = checked_conditions(
        clock=clock, epoch=epoch, seed=seed, allows_effects=allow_effects
    )
    found = find_program(program, limits, include=include, exclude=exclude)
    held = conditions.holding_date()
    run = partial(
        _run, partial(new_session, found, params, argv=argv, limits=limits, conditions=held)
    )
    fast = fast_path_for(found, params or {}, limits or Limits(), held)
    with fast.kept_ready() if fast and not pool else nullcontext():
        return search(
            in_sessions(run),
            runs=runs,
            slack=slack,
            seed=seed,
            ties=ties,
            io=io,
            explains_outputs=True,
            shortcut=fast,
            pool=pool,
            progress=progress,
        )


def _run(session: Callable[..., AnySession], plugin: Plugin, record: bool) -> Trace:
    return session(record=record).run(plugin)
