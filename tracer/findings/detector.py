"""The interface of a detector: it hears what happens in a run, and returns findings."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextvars import Context
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tracer.findings.wording import Words
from tracer.recording.places import Place
from tracer.trace.header import Finding, FindingKind

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import TaskRecord


class Deferred(NamedTuple):
    """A finding that lets the run go on. It is worded at the end, when every task has its name.

    `wording` gives the message, then the evidence. Those of one kind, line and `variety` merge.
    """

    kind: FindingKind
    place: Place
    step: int
    wording: Callable[[Words], list[str]]
    variety: str = ""
    explains: str = ""
    """Words from an exception that this fault causes. It takes the place of that one's finding."""


class Covered(Enum):
    """The answer to `exception_reported` where another finding tells of the same fault."""

    ELSEWHERE = auto()


class Notice(NamedTuple):
    """A line for the user at once, about what may become a finding."""

    text: str


Results: TypeAlias = Iterable[Finding | Deferred | Covered | Notice]
"""What a hook returns. A `Finding` among them ends the run."""


class Detector:
    """Finds one kind of fault by overriding some hooks. Detectors are asked in no fixed order."""

    due = sys.maxsize
    """A step by which `check` should be called, if sooner than it would be anyway."""
    reads_turns = False
    """Whether it needs the turns of loops that never wait. An unrecorded run can skip them."""

    def check(self) -> Results:
        """A few thousand more steps have run."""
        return ()

    def computing(self) -> Results:
        """Loops have done much work since the last check, and left no step."""
        return ()

    def stalled(self) -> Results:
        """Nothing can ever run again."""
        return ()

    def idle(self) -> Results:
        """The loop has nothing to run, and is about to wait briefly for something outside."""
        return ()

    def blocked(self, duration: int) -> Results:
        """`time.sleep` was called."""
        return ()

    def thread_blocks(self, obstacle: object) -> Results:
        """The loop's thread waits, with no timeout, on a condition, a lock or a child process."""
        return ()

    def real_time_began(self) -> Results:
        """The clock has begun to run at real speed. Called on any thread."""
        return ()

    def wrong_thread(self, callback: object, args: tuple[object, ...]) -> Results:
        """A running loop is given a callback unsafely, by another thread, which calls this."""
        return ()

    def loop_started(self, loop: object) -> Results:
        """An event loop begins to run, perhaps not for the first time."""
        return ()

    def task_failed(self, task: TaskRecord, error: BaseException) -> Results:
        """A task has just ended with an exception, which may or may not be retrieved."""
        return ()

    def timer_fires(self, owner: TaskRecord) -> Results:
        """A timer that an unfinished task has set, other than a sleep, is about to run."""
        return ()

    def context_left(self, task: TaskRecord, context: Context) -> Results:
        """A task has just ended, with some context variable still set."""
        return ()

    def item_returned(self, task: TaskRecord) -> Results:
        """A task has just returned, and its last wait was for an item from a queue."""
        return ()

    def cancel_requested(self, task: TaskRecord) -> Results:
        """`cancel` is being called on an unfinished task."""
        return ()

    def exception_reported(self, context: dict[str, Any]) -> Results:
        """asyncio is about to log a fault. Any result takes the place of that log entry."""
        return ()

    def tasks_left(self) -> Results:
        """`asyncio.run` is about to cancel the tasks that are left, or the script has ended."""
        return ()

    def program_ended(self) -> Results:
        """The program is over and its objects are about to end. A halted run skips this."""
        return ()

    def run_ended(self) -> Results:
        """The run has ended, in whatever way. No hook is called after this one."""
        return ()

    def explain(self, hang: Finding) -> Finding | None:
        """Another finding is about to end the run. One that names its cause takes its place."""
        return None

    def halted(self) -> None:
        """This detector's finding has just ended the run."""
