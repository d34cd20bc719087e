"""Finds the program's threads that wait, with no timeout, for something another thread must do."""

from __future__ import annotations

import inspect
import sys
import threading
from traceback import walk_stack
from types import FrameType

from tracer.findings.external_activity import has_signal_handler, has_thread
from tracer.findings.run import RunView
from tracer.findings.wording import some
from tracer.loop.clock import package_of
from tracer.loop.outside import real_sleep
from tracer.loop.patches.locks import WatchedLock

_ON_A_CONDITION = inspect.unwrap(threading.Condition.wait).__code__
_WAITING_PACKAGES = ("threading", "queue", "concurrent", "tracer")
_POLLS_TO_UNWIND, _SECONDS_PER_POLL = 100, 0.01


class BlockedThreads:
    """The threads that are blocked now. `freed` is a lock that this thread is about to release."""

    def __init__(self, run: RunView, freed: object = None) -> None:
        self._run = run
        self._freed = freed
        self._hosts = run.threads.hosts_threads()
        self._frames = self._look()

    def are_all(self) -> bool:
        """Whether no other thread can ever go on, and no signal is expected."""
        if has_signal_handler(self._run.files):
            return False
        known = [threading.current_thread(), *self._frames, *self._hosts]
        return not has_thread(known) and self._look() == self._frames

    def lines(self) -> list[str]:
        places = self._run.places
        stacks = (walk_stack(frame) for frame in self._frames.values())
        ats = [next(filter(None, (places.of_frame(f) for f, _ in stack)), None) for stack in stacks]
        return some([f"a thread is blocked at {at}: {at.code}" for at in ats if at])

    def dismiss(self) -> None:
        """Make the blocked threads unwind, or Python would wait for them at its exit."""
        self._run.scheduler.outside.is_given_up = True
        for frame in self._frames.values():
            if frame.f_code is _ON_A_CONDITION:
                frame.f_locals["waiter"].release()
        others = [thread for thread in threading.enumerate() if thread not in self._frames]
        for _ in range(_POLLS_TO_UNWIND if self._frames else 0):
            if not has_thread(others):
                break
            real_sleep(_SECONDS_PER_POLL)

    def _look(self) -> dict[threading.Thread, FrameType]:
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        threads = (thread for thread in threading.enumerate() if thread not in self._hosts)
        tops = ((thread, frames.get(thread.ident or 0)) for thread in threads)
        return {thread: top for thread, top in tops if top and self._is_blocked(top)}

    def _is_blocked(self, top: FrameType) -> bool:
        if top.f_code is _ON_A_CONDITION:
            wait = top.f_locals
            is_asleep = "saved_state" in wait and wait["timeout"] is None  # Its lock is let go.
            is_stuck = is_asleep and wait["waiter"] in wait["self"]._waiters
        elif top.f_code is WatchedLock.wait.__code__:
            lock = top.f_locals["self"]
            is_stuck = lock.hold is not None and lock is not self._freed
        else:
            return False
        return is_stuck and is_users_wait(self._run, top)


def is_users_wait(run: RunView, top: FrameType) -> bool:
    """Whether the user's code made this wait. A library may be waiting for a native thread."""
    for frame, _ in walk_stack(top):
        if frame.f_code.co_filename in run.files:
            return True
        if package_of(frame) not in _WAITING_PACKAGES:
            break
    return False
