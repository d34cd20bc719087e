"""The scheduler's interface for the helpers that move its clock."""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from tracer.loop.jobs import Job, QueueName
from tracer.loop.observer import Observer


class Timeline(Protocol):
    """The clock and the pending work of a `Scheduler`, which documents each member."""

    observer: Observer | None
    now: int
    charged: int
    turns: int
    readings: int
    queues: dict[QueueName, deque[Job]]
    timers: list[tuple[int, int, Job]]
    batch: deque[Job]
    order: Iterator[int]

    def advance(self, now: int) -> None: ...

    def charge(self, duration: int) -> None: ...
