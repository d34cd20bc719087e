"""The view of a run that findings read. Nothing in it changes the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from tracer.findings.external_activity import ThreadOwners
from tracer.recording.limits import Limits
from tracer.recording.recorder import Recorder
from tracer.trace.events import Event
from tracer.trace.header import Finding, Header
from tracer.trace.model import Trace
from tracer.trace.values import Value

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks


class RunView:
    """`root` is the program's folder. `tasks` gives None until the program has imported asyncio."""

    def __init__(
        self,
        recorder: Recorder,
        tasks: Callable[[], Tasks | None],
        threads: ThreadOwners,
        limits: Limits,
        root: Path,
        *,
        replaces_logs: bool = True,
    ) -> None:
        self._recorder, self._journal, self._tasks = recorder, recorder.journal, tasks
        self.threads, self.limits, self.root = threads, limits, root
        self.replaces_logs = replaces_logs
        """Whether a finding takes the place of Python's own log entry or warning."""
        self.scheduler, self.places = recorder.scheduler, recorder.places
        self.sources, self.files = self.places.sources, self.places.files
        self.records_state = recorder.records_state
        """Whether the steps include lines and variables."""
        self.events: Sequence[Event] = recorder.journal.events
        """The latest steps. A long run has dropped the older ones: see `index_of`."""

    @property
    def tasks(self) -> Tasks | None:
        return self._tasks()

    @property
    def step(self) -> int:
        """The latest step."""
        return self._journal.step

    @property
    def work(self) -> int:
        """How many ticks and turns of loops there have been. Unrecorded, most leave no step."""
        return self._recorder.pacer.work

    @property
    def is_live(self) -> bool:
        return self.scheduler.outside.is_live

    @property
    def is_over(self) -> bool:
        """Whether the trace has ended. The program may still be unwinding."""
        return self._journal.closed

    @property
    def error(self) -> BaseException | None:
        """The exception that ended the program, if one did."""
        return self._journal.error

    @property
    def findings(self) -> Sequence[Finding]:
        """Those that have ended the run."""
        return self._journal.findings

    def index_of(self, step: int) -> int:
        """Where a step is in `events` and in `trace()`."""
        return self._journal.index(step)

    def step_at(self, index: int) -> int:
        return index + self._journal.offset

    def trace(self, last: int | None = None) -> Trace:
        """The run so far, or up to step `last`, to be asked what a saved trace can be."""
        header = Header("", tuple(self.sources), tuple(self._recorder.hooks.functions))
        return Trace(
            header, self.events if last is None else self.events[: self.index_of(last) + 1]
        )

    def value(self, obj: object) -> Value:
        """How the steps write this object."""
        return self._recorder.heap.value(obj)

    def scope_of(self, frame: FrameType) -> int | None:
        """The number of a frame's `Call` step, if its lines are recorded."""
        call = self._recorder.hooks.active.get(frame)
        return call.scope if call else None
