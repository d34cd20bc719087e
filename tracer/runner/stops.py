"""The exceptions with which a run of any language ends early."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracer.trace.errors import TracerError

if TYPE_CHECKING:
    from tracer.loop.seal.paths import Paths
    from tracer.trace.header import Outside
    from tracer.trace.model import Trace


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `trace` holds what had been recorded."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace


class SeedWouldLeak(TracerError):
    """The run was stopped before seeded random values could reach the outside."""

    def __init__(self, contact: Outside, paths: Paths, output: str) -> None:
        super().__init__(f"{contact} could let seeded random values out")
        self.undo_log, self.has_opened_input = paths.undo_log, paths.has_opened_input
        self.output = output
