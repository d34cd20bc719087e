"""A Dask cluster as an executor, whose loss is one clear error."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from tracer.trace.errors import TracerError

T = TypeVar("T")

PATIENCE = 10
"""Seconds for which the cluster may be silent, or be without workers."""
_BETWEEN_LOOKS = 1


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    with _unlogged():
        try:
            client: Any = Client(address, set_as_default=False, timeout=PATIENCE)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise TracerError(f"cannot reach the cluster at {address}: {error}") from None
        try:
            yield Cluster(client, address)
        finally:
            with suppress(OSError, CancelledError):
                client.close(timeout=_BETWEEN_LOOKS)


class Cluster(Executor):
    """An executor that gives up when the workers are gone, where Dask's own would wait for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        with self._loss_reported():
            self.workers = self._count_workers()
        if not self.workers:
            raise TracerError(f"the cluster at {address} has no workers")

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], **_: Any) -> Iterator[T]:
        with self._loss_reported():
            for future in self._client.map(fn, *iterables, pure=False):
                yield self._result(future)

    def _result(self, future: Any) -> Any:
        deserted = 0
        while deserted < PATIENCE:
            with suppress(TimeoutError):
                return future.result(PATIENCE if future.done() else _BETWEEN_LOOKS)
            deserted = 0 if self._count_workers() else deserted + _BETWEEN_LOOKS
        raise self._lost("it has no workers left")

    def _count_workers(self) -> int:
        client = self._client
        if client.status != "running":
            raise ConnectionError
        return len(client.sync(client.scheduler.ncores, callback_timeout=PATIENCE))

    @contextmanager
    def _loss_reported(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise BrokenExecutor from None
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise self._lost("its scheduler does not answer") from None
            raise

    def _lost(self, why: str) -> TracerError:
        return TracerError(f"lost the cluster at {self._address}: {why}")


@contextmanager
def _unlogged() -> Iterator[None]:
    """Silence Dask, which logs a lost connection again and again, each time with a traceback."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado")]
    loggers += map(logging.getLogger, ("distributed.client", "distributed.worker"))
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
