"""`deadlock` with a child process: it is blocked on a full pipe, while the program waits for it."""

from __future__ import annotations

import asyncio
import os
import select
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tracer.findings import source_queries
from tracer.findings.detector import Detector, Results
from tracer.findings.external_activity import has_thread
from tracer.findings.library_calls import KILLS
from tracer.findings.run import RunView
from tracer.findings.waiting import IDLE_CHECK_INTERVAL, Waiting
from tracer.findings.wording import Words, shown
from tracer.loop.await_chain import frames_of
from tracer.loop.environment import as_host, this_thread
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch
from tracer.loop.scheduler import SECOND
from tracer.recording.asyncio_adapter import endpoints
from tracer.recording.asyncio_adapter.records import TaskRecord
from tracer.recording.places import Place
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_GRACE_TIME = SECOND
_RESCUES = KILLS | {"read", "readline", "readexactly", "readuntil", "communicate", "cancel"}
_USUAL_CAPACITY = 65_536


class _Jam(NamedTuple):
    """A child's full pipe, the user's lines that wait for the child, and the tasks that do."""

    child: Any
    """Its `Popen`."""
    pipe: str
    stack: list[Place]
    tasks: list[TaskRecord]
    stop: Callable[[], None]


class FullPipes(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._next_check = 0
        self._since: dict[int, int] = {}
        """When each child's pipe was first seen full, by its pid."""
        self._in_threads: dict[threading.Thread, _Jam] = {}
        """The threads that are in `Popen.wait` for a child with a full pipe."""
        self._blamed: list[_Jam] = []

    def patches(self) -> Iterator[Patch]:
        yield table.CHILD_WAIT.using(self._waiting_in_stages)

    def idle(self) -> Results:
        now = self._run.scheduler.now
        if now < self._next_check or self._run.is_over:
            return
        self._next_check = now + IDLE_CHECK_INTERVAL
        waiting = Waiting(self._run, self._tasks)
        jams = [*self._jams(waiting)]
        self._since = {jam.child.pid: self._since.get(jam.child.pid, now) for jam in jams}
        old = [jam for jam in jams if now - self._since[jam.child.pid] >= _GRACE_TIME]
        if old and _is_permanent(waiting, [task for jam in old for task in jam.tasks]):
            yield self._finding(waiting, jams, old[0])

    def explain(self, hang: Finding) -> Finding | None:
        """Blame a full pipe for a stall, or for a wait that the user has stopped."""
        if hang.kind not in ("deadlock", "limit") or self._blamed:
            return None
        waiting = Waiting(self._run, self._tasks)
        return self._finding(waiting, jams, jams[0]) if (jams := [*self._jams(waiting)]) else None

    def thread_blocks(self, obstacle: object) -> Results:
        known = [threading.current_thread(), *self._run.threads.hosts_threads()]
        if type(obstacle) is _Jam and not (self._run.is_over or has_thread(known)):
            yield self._finding(Waiting(self._run, self._tasks), [obstacle], obstacle)

    def halted(self) -> None:
        """The children would outlive the run."""
        for jam in self._blamed:
            as_host(jam.stop)

    def _waiting_in_stages(self, original: Callable[..., int]) -> object:
        def wait(child: Any, timeout: float | None = None) -> int:
            env, thread, was_full = this_thread.env, threading.current_thread(), False
            pipes = {name: getattr(child, name) for name in endpoints.PIPES[1:]}
            try:
                while env and timeout is None and any(p and not p.closed for p in pipes.values()):
                    with suppress(subprocess.TimeoutExpired):
                        return original(child, IDLE_CHECK_INTERVAL / SECOND)
                    full = next((name for name, pipe in pipes.items() if _is_full(pipe)), None)
                    self._in_threads.pop(thread, None)
                    if full and was_full:
                        jam = _Jam(
                            child, full, self._run.places.running(), [], partial(_kill, child)
                        )
                        if env.is_home():
                            self._tasks.notify("thread_blocks", jam)
                        else:
                            self._in_threads[thread] = jam
                    was_full = bool(full)
            finally:
                self._in_threads.pop(thread, None)
            return original(child, timeout)

        return wait

    def _jams(self, waiting: Waiting) -> Iterator[_Jam]:
        for task in waiting.tasks:
            for child in _awaited_children(waiting, task):
                if pipe := _unread_pipe(child):
                    popen = child.get_extra_info("subprocess")
                    yield _Jam(popen, pipe, waiting.stack(task), [task], child.close)
        if jams := dict(self._in_threads):
            known = [threading.current_thread(), *jams, *self._run.threads.hosts_threads()]
            askers = [task for task in waiting.tasks if task.reason == "thread"]
            if askers and not has_thread(known):
                yield from (jam._replace(tasks=askers) for jam in jams.values())

    def _finding(self, waiting: Waiting, jams: list[_Jam], jam: _Jam) -> Finding:
        self._blamed, words = jams, Words(self._run)
        task = jam.tasks[0] if jam.tasks else self._tasks.current
        place = (
            jam.stack[-1] if jam.stack else waiting.place(task) if task else self._run.places.top
        )
        process = endpoints.process_name(jam.child)
        state = "is blocked writing to" if jam.child.returncode is None else "has left output in"
        message = f"{process} {state} its {jam.pipe} pipe, which nothing reads"
        message += f", while {words.name(task) if task else 'this call'} waits for it"
        evidence = [
            *map(shown, jam.stack[-4:] or [place]),
            *waiting.lines([each for each in waiting.tasks if each is not waiting.running], words),
            f"read {jam.pipe} at the same time, as communicate() does, or do not make it a PIPE",
        ]
        return words.finding("deadlock", place, message, evidence, self._run.step)


def _kill(child: Any) -> None:
    child.kill()
    child.wait()


def _awaited_children(waiting: Waiting, task: TaskRecord) -> list[Any]:
    """The transports of the processes that a task waits for, or that it may be polling."""
    if task.reason == "io":
        child = endpoints.child_of(endpoints.endpoint_in(waiting.libraries.frames(task)))
        return [child] if child else []
    if task.reason != "timer" or not (poll := waiting.poll_of(task)):
        return []
    if not source_queries.polls_a_process(waiting.code, poll):
        return []
    frames = frames_of(task.coroutine)
    values = [value for frame in frames for value in endpoints.variables(frame).values()]
    return [vars(each)["_transport"] for each in values if type(each) is asyncio.subprocess.Process]


def _unread_pipe(child: Any) -> str | None:
    """The name of a pipe that asyncio has stopped draining, as its stream's buffer is full too."""
    for number in (1, 2):
        stream = getattr(child.get_protocol(), endpoints.PIPES[number], None)
        if type(stream) is asyncio.StreamReader and vars(stream)["_paused"]:
            pipe = child.get_pipe_transport(number).get_extra_info("pipe")
            if child.get_returncode() is not None or _is_full(pipe):
                return endpoints.PIPES[number]
    return None


def _is_full(pipe: Any) -> bool:
    """Whether a write to the pipe with this read end would block."""
    if sys.platform == "win32" or not pipe or pipe.closed:
        return False
    try:  # Linux gives the other end of a pipe to whoever opens it again.
        end = as_host(os.open, f"/proc/self/fd/{pipe.fileno()}", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        import fcntl
        import termios

        unread = memoryview(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))).cast("i")[0]
        return unread >= _USUAL_CAPACITY
    try:
        poller = select.poll()
        poller.register(end, select.POLLOUT)
        return not poller.poll(0)
    finally:
        os.close(end)


def _is_permanent(waiting: Waiting, jammed: list[TaskRecord]) -> bool:
    """Whether no timeout will end these waits, and no other task may read the pipe or kill."""
    stuck = waiting.with_awaiters(jammed, needs_only_one=True)
    others = [task for task in waiting.tasks if task not in stuck]
    places = {place for task in others for place in waiting.stack(task)}
    return (
        not any(timer.place and timer.owner not in others for timer in waiting.timers)
        and all(waiting.is_idle(task) and not waiting.awaited_by(task) for task in others)
        and not source_queries.may_rescue(waiting.code, places, _RESCUES)
        and not source_queries.may_iterate(waiting.code, places)
    )
