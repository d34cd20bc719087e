"""Hands each of the loop's hooks to whoever records it or draws a finding from it."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from tracer.findings.abandoned_tasks import Leftovers
from tracer.findings.blocking_calls import Blocking
from tracer.findings.collected_tasks import report_collected
from tracer.findings.collection import Collection
from tracer.findings.deadlock import Deadlocks
from tracer.findings.limit import INTERRUPTED, limit_finding, watch_task_limit
from tracer.findings.lost_exceptions import Losses
from tracer.findings.lost_thread_exceptions import LossesInThreads
from tracer.loop.handles import TimerHandle
from tracer.loop.patches.patching import Patch
from tracer.loop.tasks import NativeTask
from tracer.recording.asyncio_adapter.jobs import Jobs
from tracer.recording.asyncio_adapter.tasks import Tasks
from tracer.recording.asyncio_adapter.watch import Watch

if TYPE_CHECKING:
    from tracer.runner.session import Session


def attach(session: Session, collection: Collection) -> Iterator[Patch]:
    """Start recording asyncio in this session. Gives the patches that this needs."""
    tasks = session.tasks = Tasks(session)
    jobs = Jobs(session, tasks)
    leftovers = Leftovers(session, tasks, collection)

    def destroyed(task: object) -> bool:
        return leftovers.destroyed(task) or report_collected(session, tasks, task)

    losses = Losses(session, tasks, collection, destroyed)
    thread_losses = LossesInThreads(session, collection)
    deadlocks = Deadlocks(session, tasks)

    def shutdown_began(_: object) -> None:
        leftovers.judge()
        tasks.is_shutting_down = True

    def cancel_requested(task: NativeTask) -> None:
        # On Ctrl-C, `asyncio.run` cancels the main task, after which nobody is left waiting.
        if by_ctrl_c := sys._getframe(2).f_code.co_name == "_on_sigint":
            tasks.at_interrupt = limit_finding(session, INTERRUPTED)
        tasks.cancel_requested(task, by_ctrl_c=by_ctrl_c)

    def exception_reported(context: dict[str, Any]) -> bool:
        session.stop_if_internal(context.get("exception"))
        return losses.reported(context)

    def script_ended() -> None:
        leftovers.judge()
        tasks.spared.clear()
        tasks.script_is_over = True

    session.jobs.faces |= {asyncio.Handle: jobs.describe, TimerHandle: jobs.describe_timer}
    session.jobs.hear(
        task_created=tasks.created,
        run_eagerly=tasks.run_eagerly,
        cancel_requested=cancel_requested,
        loop_started=tasks.loop_started,
        loop_stopped=tasks.loop_stopped,
        shutdown_began=shutdown_began,
        exception_reported=exception_reported,
        keeps_failure=losses.keeps_failure,
        stalled=deadlocks.stalled,
        idle=deadlocks.idle,
        thread_blocks=deadlocks.of_threads.loop_blocks,
        blocked=Blocking(session, tasks, collection).slept,
    )

    session.journal.watchers.append(partial(watch_task_limit, session, tasks))
    session.after_script.insert(0, script_ended)
    collection.sweeps += losses.sweep, thread_losses.sweep
    # Before the watcher of spins, to which a poll beside a deadlock is only a poll.
    session.journal.watchers.insert(0, deadlocks.look)
    yield from Watch(session, tasks, tasks.objects).patches()
    yield from thread_losses.patches()
