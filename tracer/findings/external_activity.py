"""Whether a thread or a signal could change the program's state at any moment."""

from __future__ import annotations

import signal
import sys
import threading
import weakref
from collections.abc import Container
from traceback import walk_stack
from types import FrameType

from tracer.findings.queue_workers import awaits_simple_queue
from tracer.loop.environment import was_started_by_a_run
from tracer.loop.outside import is_pool_code, real_sleep
from tracer.loop.signals import handler_of
from tracer.recording.hooks.switch import Switch
from tracer.recording.recorder import Recorder

_REAL_SECONDS_TO_WAKE = 0.05
_TEST_RUNNER = ("_pytest", "pytest_", "xdist", "execnet")


class ThreadOwners:
    """Tells the program's threads from those of its host, such as a test runner or a notebook."""

    def __init__(self, recorder: Recorder, *, whole_program: bool) -> None:
        self._files = recorder.places.files
        self._outside = recorder.scheduler.outside
        self._whole_program = whole_program
        self._older = weakref.WeakSet(threading.enumerate())
        self._older_idents = set(sys._current_frames())

    def hosts_threads(self) -> list[threading.Thread]:
        """The other threads that can do nothing for the program."""
        return [thread for thread in threading.enumerate() if self._is_hosts(thread)]

    def threads_in_program(self) -> list[threading.Thread]:
        """The threads that the run has started, and that are in the program's code now."""
        newer = (thread for thread in threading.enumerate() if thread not in self._older)
        return [thread for thread in newer if self._is_in_program(thread)]

    def _is_hosts(self, thread: threading.Thread) -> bool:
        if isinstance(thread, vars(threading)["_DummyThread"]):  # It gets its object at any time.
            return thread.ident in self._older_idents
        if thread not in self._older:
            return False
        frames = _stack_of(thread)
        if any(is_pool_code(frame.f_code) for frame in frames):
            return all(work.done() for work in [*self._outside.submitted])
        if self._whole_program:
            # A library may still have the thread that it started for an earlier run.
            return not was_started_by_a_run(thread) or any(map(_is_instrumented, frames))
        # A fixture may have started it, for this test to wait on.
        task = getattr(thread, "function", None) or getattr(thread, "_target", None)
        is_runners = str(getattr(task, "__module__", "")).startswith(_TEST_RUNNER)
        return is_runners or thread is threading.main_thread()

    def _is_in_program(self, thread: threading.Thread) -> bool:
        return any(frame.f_code.co_filename in self._files for frame in _stack_of(thread))


def has_signal_handler(files: Container[str]) -> bool:
    """Whether the program, whose source is in `files`, handles a signal."""
    handlers = map(handler_of, signal.valid_signals())
    codes = (getattr(getattr(each, "func", each), "__code__", None) for each in handlers)
    # asyncio installs a stand-in for each handler that is added to a loop.
    return any(
        code.co_filename in files or code.co_name == "_sighandler_noop"
        for code in filter(None, codes)
    )


def has_thread(besides: Container[threading.Thread]) -> bool:
    """Whether there is a thread, other than a pool's or a queue's worker that has nothing to do."""
    threads = [each for each in threading.enumerate() if each not in besides]
    if threads and all(map(_awaits_work, threads)):
        # One that has just been given work looks idle until it wakes.
        real_sleep(_REAL_SECONDS_TO_WAKE)
    return not all(map(_awaits_work, threads))


def _stack_of(thread: threading.Thread) -> list[FrameType]:
    if thread is threading.current_thread():
        return []  # A list of the callers' frames would be a cycle, and keep their objects alive.
    top = sys._current_frames().get(thread.ident or 0)
    return [frame for frame, _ in walk_stack(top)] if top else []


def _is_instrumented(frame: FrameType) -> bool:
    """Whether a frame runs code that tracer has rewritten, in this run or an earlier one."""
    return any(isinstance(constant, Switch) for constant in frame.f_code.co_consts)


def _awaits_work(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and (is_pool_code(frame.f_code) or awaits_simple_queue(frame))
