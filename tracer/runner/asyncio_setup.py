"""Starts recording asyncio, with the detectors that need it, once the program has imported it."""

import asyncio
from collections.abc import Iterator

from tracer.findings.abandoned_tasks import AbandonedTasks
from tracer.findings.blocking_calls import BlockingCalls
from tracer.findings.deadlock import Deadlocks
from tracer.findings.limit import TaskLimit
from tracer.findings.lost_exceptions import LostExceptions
from tracer.findings.lost_thread_exceptions import LostThreadExceptions
from tracer.findings.run import RunView
from tracer.findings.thread_deadlock import ThreadDeadlocks
from tracer.loop.handles import TimerHandle
from tracer.loop.patches.mechanism import Patch
from tracer.recording.asyncio_adapter.jobs import Jobs
from tracer.recording.asyncio_adapter.tasks import Tasks
from tracer.recording.asyncio_adapter.watch import Watch
from tracer.recording.recorder import Recorder
from tracer.runner.detection import Detection


def attach(recorder: Recorder, tasks: Tasks, run: RunView, detection: Detection) -> Iterator[Patch]:
    """Gives the patches that the recording and the detectors need."""
    jobs = Jobs(recorder, tasks)
    recorder.describers |= {asyncio.Handle: jobs.describe, TimerHandle: jobs.describe_timer}
    lost_in_threads = LostThreadExceptions(run)
    detection.add(
        AbandonedTasks(run, tasks),
        BlockingCalls(run, tasks),
        Deadlocks(run, tasks),
        LostExceptions(run, tasks),
        lost_in_threads,
        TaskLimit(run, tasks),
        ThreadDeadlocks(run, tasks),
    )
    yield from Watch(recorder, tasks, tasks.objects).patches()
    yield from lost_in_threads.patches()
