"""The steps and findings of a run while it is being recorded."""

from collections.abc import Callable
from typing import NoReturn

from tracer.loop.observer import Halt
from tracer.trace.errors import TracerError
from tracer.trace.events import Event, Spawn
from tracer.trace.header import Finding

CHECK_EVERY = 2_000
"""Steps between two looks at whether the run should go on."""
_FURTHEST_LATE = 50 * CHECK_EVERY
"""How far a loop may run past a check that is not urgent."""
_CHECK_EVERY_BYTES = 4_000_000


class Journal:
    """A step's number counts from the start of the run, and stays when older steps are dropped."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.add = self.events.append
        self.dropped = 0
        """How many steps are gone from the start of `events`."""
        self.checkpoint = 0
        """How many steps stand in their place."""
        self.offset = 0
        """A step's number, less its index in `events`."""
        self.weight = 0
        """About how many bytes the large values of all steps have taken."""
        self.findings: list[Finding] = []
        self.watchers: list[Callable[[], None]] = []
        """Called every so many steps, at a tick, a call or a turn of one of the user's loops."""
        self.run_watchers: Callable[[Callable[[], None]], None] = lambda watch: watch()
        self.next_check = CHECK_EVERY
        """Hot paths call `check` once `len(events)` reaches this."""
        self.is_urgent = False
        """Whether the next check must come on time. Otherwise a loop may run some turns past it."""
        self.on_urgent: Callable[[], None] = lambda: None
        self.error: BaseException | None = None
        """The exception that ended the program, if one did."""
        self.exit_status: int | None = None
        """What the program asked to exit with, if it did."""
        self.length: int | None = None
        """How many of `events` the trace has, once the run is over."""

    @property
    def closed(self) -> bool:
        return self.length is not None

    @property
    def step(self) -> int:
        """The latest step."""
        return max((len(self.events) if self.length is None else self.length) - 1, 0) + self.offset

    def index(self, step: int) -> int:
        """Where a step is in `events`. For a dropped one, that is the end of the checkpoint."""
        return max(step - self.offset, self.checkpoint - 1, 0)

    def drop(self, end: int, checkpoint: list[Event]) -> None:
        """Put `checkpoint` in the place of all the steps before `end`."""
        gone = self.index(end)
        self.events[:gone] = checkpoint
        self.dropped, self.checkpoint = end, len(checkpoint)
        self.offset = end - len(checkpoint)
        self.next_check += len(checkpoint) - gone
        if self.length is not None:
            self.length, self.next_check = self.length + len(checkpoint) - gone, 0

    def rename(self, step: int, spawn: Spawn) -> None:
        """Mend the `Spawn` at a step, or just after it if another thread has cut in."""
        events, index = self.events, self.index(step)
        for at in range(index, len(events) if step >= self.dropped else 0):
            if type(old := events[at]) is Spawn and old.task == spawn.task:
                events[at] = spawn
                return

    def weigh(self, size: int) -> None:
        """Count the bytes of a large value."""
        self.weight += size
        if self.weight % _CHECK_EVERY_BYTES < size:
            self.check_by(0)

    def check(self) -> None:
        if self.closed:
            raise Halt
        self.next_check, self.is_urgent = len(self.events) + CHECK_EVERY, False
        self.run_watchers(self._watch)

    def _watch(self) -> None:
        for watch in self.watchers:
            watch()

    def check_by(self, step: int) -> None:
        """Have the watchers called no later than this step."""
        if (index := step - self.offset) <= self.next_check + _FURTHEST_LATE:
            self.next_check, self.is_urgent = min(index, self.next_check), True
            self.on_urgent()

    def check_after(self, step: int) -> None:
        """Have the watchers called no sooner than this step, unless one asks for that."""
        self.next_check = step - self.offset

    def report(self, finding: Finding) -> None:
        if not self.closed:
            self.findings.append(finding)

    def close(self) -> None:
        if self.length is None:
            self.length = len(self.events)
            self.check_by(0)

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
