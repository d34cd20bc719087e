"""Puts into a recorded wait the socket, process or library object that it is for."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

from tracer.findings.library_waits import Budget, LibraryWaits
from tracer.findings.run import RunView
from tracer.recording.asyncio_adapter import endpoints
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.trace.events import Wait

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_MOST_HOLDERS, _MOST_MISSES = 3, 8


class WaitLabels:
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._budget = Budget(run)
        self._misses = Counter[int]()
        """How many waits in a row there was nothing to say about, by their site."""

    def label(self, task: TaskRecord, wait: Wait, site: int) -> Wait:
        """Describe a wait in its `on`. `site` tells one path through a library from another."""
        if self._misses[site] >= _MOST_MISSES:
            return wait
        labelled = self._for_io(task) or self._for_library(task)
        self._misses[site] = 0 if labelled else self._misses[site] + 1
        return labelled or wait

    def _for_io(self, task: TaskRecord) -> Wait | None:
        if task.reason not in endpoints.MAY_BE_IO:
            return None
        frames = endpoints.library_frames(task.coroutine, self._run.files)
        return Wait(task.number, "io", (io,)) if (io := endpoints.describe_io(frames)) else None

    def _for_library(self, task: TaskRecord) -> Wait | None:
        waits = LibraryWaits(self._run, self._tasks.live.values())
        if not (waits.is_queued(task) and self._budget.allows()):
            return None
        if not (held := waits.contention(task)):
            return None
        holds = [(each.value, at and at.text) for each, at in held.holds[:_MOST_HOLDERS]]
        unlisted = len(held.holds) - len(holds)
        return Wait(task.number, task.reason, (held.name, unlisted, *chain(*holds)))
