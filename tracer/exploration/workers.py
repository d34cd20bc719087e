"""Spreads the runs of a search over an executor, and gives their results in order."""

from __future__ import annotations

import pickle
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache, partial
from importlib import import_module
from itertools import islice
from multiprocessing import active_children
from threading import Lock
from typing import TypeAlias

from tracer.exploration.timer_log import Timing
from tracer.exploration.trials import Runner, Trial
from tracer.trace.errors import TracerError

WORTH_STARTING = 0.5
"""Seconds that a search runs in this process first, so that a small one starts no workers."""
_CHUNK_SECONDS = 0.05
_one_chunk = Lock()
"""A Dask worker may have several threads, and on Python 3.11 two cannot even parse at once."""

Pool: TypeAlias = Callable[[], AbstractContextManager[tuple[Executor, int]]]
"""Opens an executor, and says how many workers it has."""


@contextmanager
def processes(jobs: int) -> Iterator[tuple[Executor, int]]:
    # Ctrl-C reaches the workers too, but it is for this process to stop them.
    quiet = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    older = set(active_children())
    with ProcessPoolExecutor(jobs, initializer=quiet) as executor:
        try:
            yield executor, jobs
        except KeyboardInterrupt:
            for worker in set(active_children()) - older:
                worker.kill()
            raise


@contextmanager
def dask(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        import_module("distributed")
    except ImportError:
        raise TracerError("a cluster needs Dask: pip install 'dry-run-tracer[cluster]'") from None
    from tracer.exploration.cluster import connected

    with connected(address) as cluster:
        yield cluster, cluster.workers


class Workers(ExitStack):
    """Runs timings in this process at first, and in the `pool` once the search proves long."""

    def __init__(self, run: Runner, pool: Pool | None = None) -> None:
        super().__init__()
        self._run = run
        self._pool = pool
        self._opened: tuple[Executor, int] | None = None
        self._runs_here, self._seconds_here = 0, 0.0

    def trials(self, timings: Iterable[Timing]) -> Iterator[Trial]:
        """Run the timings, and yield their trials in order. Workers may run ahead of the caller."""
        left = iter(timings)
        while not self._pool or self._seconds_here <= WORTH_STARTING:
            if (timing := next(left, None)) is None:
                return
            trial = self._run(timing)
            self._runs_here += 1
            self._seconds_here += trial.seconds
            yield trial
        size = 1 + int(_CHUNK_SECONDS * self._runs_here / self._seconds_here)
        while wave := list(islice(left, 1)):
            self._opened = self._opened or self.enter_context(self._pool())
            executor, workers = self._opened
            wave += islice(left, 8 * workers * size - 1)
            yield from self._spread(executor, wave, min(size, -(-len(wave) // workers)))

    def _spread(self, executor: Executor, wave: list[Timing], size: int) -> Iterator[Trial]:
        chunks = [wave[at : at + size] for at in range(0, len(wave), size)]
        try:
            for results in executor.map(partial(_try_chunk, pickle.dumps(self._run)), chunks):
                for result in results:
                    if isinstance(result, TracerError):
                        raise result
                    yield result
        except BrokenExecutor:
            raise TracerError("a worker of the search died; try it with --jobs 1") from None


def _try_chunk(run: bytes, timings: list[Timing]) -> list[Trial | TracerError]:
    """Run timings in a worker. An error is returned, so that it hides no earlier failure."""
    results: list[Trial | TracerError] = []
    try:
        runner = _unpickled(run)
        with _one_chunk, runner.shortcut.kept_ready() if runner.shortcut else nullcontext():
            for timing in timings:
                results.append(runner(timing)._replace(trace=None))
    except TracerError as error:
        results.append(error)
    return results


@lru_cache(maxsize=1)
def _unpickled(run: bytes) -> Runner:
    """Load a `Runner` once in each worker, so that its program stays compiled."""
    unpickled: Runner = pickle.loads(run)
    return unpickled
