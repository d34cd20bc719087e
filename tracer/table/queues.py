"""What the scheduler's queues hold at a step, at a cost that does not grow with their length."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from typing import Any, get_args

from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.index import Index
from tracer.trace.replay import Replay

QUEUE_NAMES: tuple[ev.QueueName, ...] = get_args(ev.QueueName)

_Entry = tuple[int, int]
"""A job's due time, or 0, and its `Enqueue`. Entries sort in the order in which they will run."""


class QueueHistory:
    """One queue over a whole run."""

    def __init__(self, index: Index, name: ev.QueueName) -> None:
        self.steps = index.queue_steps[name]
        """Where a job joins or leaves it."""
        events: Any = index.events
        enqueued = index.enqueued

        def apply(entries: list[_Entry], steps: Sequence[int]) -> None:
            joined: dict[int, int] = {}  # Most jobs leave again within the same steps.
            for step in steps:
                event = events[step]
                if type(event) is ev.Enqueue:
                    joined[event.job] = step
                elif joined.pop(event.job, None) is None:
                    entry = events[queued := enqueued[event.job]].due or 0, queued
                    if entries[(at := bisect_left(entries, entry)) : at + 1] == [entry]:
                        del entries[at]
            for queued in joined.values():
                insort(entries, (events[queued].due or 0, queued))

        self._replay: Replay[list[_Entry]] = Replay([], self.steps, apply)

    def size(self, step: int) -> int:
        return len(self._replay.at(step))

    def first(self, step: int, most: int) -> list[int]:
        """The `Enqueue` steps of the jobs that will run first."""
        return [queued for _, queued in self._replay.at(step)[:most]]

    def is_changed(self, first: int, last: int) -> bool:
        return bisect_left(self.steps, first) < bisect_right(self.steps, last)


@once_per_run
def queues_of(index: Index) -> dict[ev.QueueName, QueueHistory]:
    """Each queue that a run uses, the most urgent first."""
    return {name: QueueHistory(index, name) for name in QUEUE_NAMES if name in index.queue_steps}
