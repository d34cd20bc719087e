"""The hooks through which the scheduler and the event loop report to a recorder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tracer.loop.jobs import Job, QueueName

if TYPE_CHECKING:
    import asyncio

Reach: TypeAlias = Literal["a thread", "a socket or pipe", "a subprocess", "a signal handler"]


class Halt(SystemExit):
    """Stops a program for good: its loops run nothing more, and close without a word.

    It is a `SystemExit` because asyncio lets that through, where it would store or log another.
    """


class Observer:
    """Hears what the scheduler does, on the scheduler's thread. A hook may raise `Halt`."""

    def queued(self, job: Job, queue: QueueName, due: int | None) -> None:
        """A job joined a queue. A socket's callback is the same job each time."""

    def called_soon(self, job: Job) -> None:
        """An asyncio loop's `call_soon` queued a job."""
        self.queued(job, "ready", None)

    def dropped(self, job: Job) -> None:
        """A job was cancelled, perhaps after it had run, or its loop closed or stood aside."""

    def run(self, job: Job) -> None:
        """Run a job, as one tick."""
        job._run()
        del job  # A traceback may hold this frame, which must not keep the task alive.

    def clock_moved(self, now: int) -> None:
        """The clock jumped."""

    def blocked(self, duration: int) -> None:
        """`time.sleep` was called, in or outside a loop. The clock is about to move."""

    def thread_blocks(self, obstacle: object) -> None:
        """The scheduler's thread waits, with no timeout, on a `threading.Condition` or a lock."""

    def idle(self) -> None:
        """The loop has nothing to run, and is about to wait briefly for something outside."""

    def reached_outside(self, what: Reach) -> None:
        """The run began to wait for something outside, so it may not repeat. Called only once."""

    def real_time_began(self) -> None:
        """The clock has begun to run at real speed. Called on any thread."""

    def wrong_thread(self, callback: object, args: tuple[object, ...]) -> None:
        """A running loop is given a callback unsafely, by another thread, which calls this."""

    def task_created(self, task: asyncio.Task[Any], coroutine: object) -> None:
        """A task is being created, and its first step is not yet queued or, if eager, run.

        The task is not initialised yet: it can be hashed and weakly referred to, and no more.
        """

    def run_eagerly(self, task: asyncio.Task[Any], start: Job) -> None:
        """Initialise an eager task, which runs its first step inside its creator's tick."""
        start._run()
        del task

    def cancel_requested(self, task: asyncio.Task[Any]) -> None:
        """`cancel` is being called on an unfinished task, from the current stack."""

    def keeps_failure(self, task: asyncio.Task[Any]) -> bool:
        """`cancel` is being called on a finished task. True keeps its exception unretrieved."""
        return False

    def exception_reported(self, context: dict[str, Any]) -> bool:
        """The loop's exception handler is called. True keeps asyncio's default one from logging."""
        return False

    def loop_started(self, loop: asyncio.AbstractEventLoop) -> None:
        """A loop began to run. `asyncio.run` runs its loop again for each stage of shutdown."""

    def loop_stopped(self, loop: asyncio.AbstractEventLoop) -> None:
        """A loop stopped running, for any reason but `Halt`."""

    def shutdown_began(self, loop: asyncio.AbstractEventLoop) -> None:
        """`asyncio.run` or a `Runner` is about to cancel the tasks that are left."""

    def stalled(self, loop: asyncio.AbstractEventLoop) -> None:
        """Nothing can ever run again. If this returns, the loop raises `RuntimeError`."""
