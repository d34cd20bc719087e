"""Starts recording asyncio, with the detectors that need it, once the program has imported it."""

import asyncio
from collections.abc import Iterator

from tracer.findings.abandoned_tasks import AbandonedTasks
from tracer.findings.blocking_calls import BlockingCalls
from tracer.findings.deadlock import Deadlocks
from tracer.findings.error_notes import ErrorNotes
from tracer.findings.forgotten_getters import ForgottenGetters
from tracer.findings.full_pipes import FullPipes
from tracer.findings.limit import TaskLimit
from tracer.findings.lost_exceptions import LostExceptions
from tracer.findings.lost_thread_exceptions import LostThreadExceptions
from tracer.findings.run import RunView
from tracer.findings.swallowed_cancels import SwallowedCancels
from tracer.findings.thread_deadlock import ThreadDeadlocks
from tracer.findings.wait_labels import WaitLabels
from tracer.findings.wrong_loop import WrongLoop
from tracer.loop.handles import TimerHandle
from tracer.loop.patches.mechanism import Patch
from tracer.recording.asyncio_adapter.jobs import Jobs
from tracer.recording.asyncio_adapter.tasks import Tasks
from tracer.recording.asyncio_adapter.watch import Watch
from tracer.recording.jobs import JobRecorder
from tracer.recording.recorder import Recorder
from tracer.runner.detection import Detection


def attach(
    recorder: Recorder, observer: JobRecorder, tasks: Tasks, run: RunView, detection: Detection
) -> Iterator[Patch]:
    """Gives the patches that the recording and the detectors need."""
    jobs = Jobs(recorder, observer, tasks)
    observer.adapters |= {asyncio.Handle: jobs.called_soon, TimerHandle: jobs.timer_set}
    # The loop's hottest hooks go straight to their adapters.
    observer.called_soon, observer.task_created = jobs.called_soon, tasks.created  # type: ignore[method-assign]
    tasks.notify = detection.ask
    if run.records_state:
        tasks.waits.label = WaitLabels(run, tasks).label
    patching = (
        BlockingCalls(run, tasks),
        FullPipes(run, tasks),
        LostThreadExceptions(run),
        WrongLoop(run, tasks),
    )
    detection.add(
        AbandonedTasks(run, tasks),
        Deadlocks(run, tasks),
        ErrorNotes(run, tasks),
        ForgottenGetters(run),
        LostExceptions(run, tasks),
        SwallowedCancels(run, tasks),
        TaskLimit(run, tasks),
        ThreadDeadlocks(run, tasks),
        *patching,
    )
    yield from Watch(recorder, tasks, tasks.objects).patches()
    for detector in patching:
        yield from detector.patches()
