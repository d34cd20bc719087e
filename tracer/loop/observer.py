"""The little that the loop tells whoever records it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracer.loop.scheduler import Job, QueueName


class Observer:
    """Hears what the scheduler does. An exception from any hook ends the run."""

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        """A job joined a queue."""

    def dropped(self, job: Job) -> None:
        """A job was cancelled, perhaps after it had run."""

    def run(self, job: Job) -> None:
        """Run a job, as one tick."""
        job._run()

    def clock_moved(self, now: int) -> None:
        """The clock jumped."""
