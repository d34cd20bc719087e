"""The steps and findings of a run while it is being recorded."""

from collections.abc import Callable
from typing import NoReturn

from tracer.loop.observer import Halt
from tracer.trace.errors import TracerError
from tracer.trace.events import Event
from tracer.trace.header import Finding

CHECK_EVERY = 2_000
"""Steps between two looks at whether the run should go on."""


class Journal:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.add = self.events.append
        self.findings: list[Finding] = []
        self.watchers: list[Callable[[], None]] = []
        """Called every so many steps, at a tick, a call or a turn of one of the user's loops."""
        self.next_check = CHECK_EVERY
        """Hot paths call `check` once `len(events)` reaches this."""
        self.error: BaseException | None = None
        """The exception that ended the program, if one did."""
        self.exit_status: int | None = None
        """What the program asked to exit with, if it did."""
        self.length: int | None = None
        """How many steps the trace has, once the run is over; later events are not part of it."""

    @property
    def closed(self) -> bool:
        return self.length is not None

    @property
    def step(self) -> int:
        """The latest step."""
        return max((len(self.events) if self.length is None else self.length) - 1, 0)

    def check(self) -> None:
        if self.closed:
            raise Halt
        self.next_check = len(self.events) + CHECK_EVERY
        for watch in self.watchers:
            watch()

    def check_by(self, step: int) -> None:
        """Have the watchers called no later than this step."""
        self.next_check = min(self.next_check, step)

    def report(self, finding: Finding) -> None:
        if not self.closed:
            self.findings.append(finding)

    def close(self) -> None:
        if self.length is None:
            self.length, self.next_check = len(self.events), 0

    def halt(self, *findings: Finding) -> NoReturn:
        """End the trace here, and stop the program."""
        for finding in findings:
            self.report(finding)
        self.close()
        raise Halt

    def refuse(self, error: TracerError) -> NoReturn:
        """Stop the program, for a reason that is no finding about it."""
        if not self.closed:
            self.error = error
            self.findings.clear()
        self.halt()
