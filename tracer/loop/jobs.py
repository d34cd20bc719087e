"""The callbacks that the scheduler runs, and the queues that they wait in."""

from typing import Literal, Protocol, TypeAlias

QueueName: TypeAlias = Literal["next-tick", "microtasks", "ready", "timers", "immediates"]


class Job(Protocol):
    """A callback in a queue. The names are those of `asyncio.Handle`, so that a handle is one."""

    _cancelled: bool

    def _run(self) -> None: ...
