"""Holds back what reaches the loop from outside, for as long as a search says.

A reply is held where it enters the loop, before any library has seen it, so the program cannot tell
it from one that really came later. What comes from one file or one thread keeps its order.
"""

from __future__ import annotations

import asyncio
import selectors
import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias
from weakref import WeakSet

from tracer.loop.outside import real_sleep
from tracer.loop.scheduler import SECOND
from tracer.loop.tasks import NativeFuture

Event: TypeAlias = tuple[selectors.SelectorKey, int]

_FUTURE: type = NativeFuture
_NAP_SECONDS = 0.001
_MOST_TURNS = 20


class Deliveries:
    """The replies of one loop, which its scheduler's `control` may delay."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self._turns_left: dict[object, int] = {}
        """For each reply that no task awaits yet, how much longer it may wait for one."""
        self.undecided: list[Hashable] = []
        """The channels whose first delivery is a reply that has no delay yet."""
        self._channels: dict[Hashable, deque[tuple[object, Callable[[], None]]]] = {}
        """What waits on each channel whose first delivery is held, each with its reply, if any."""
        self._is_due: dict[object, bool] = {}
        """For each reader or writer that has been held, whether its time is up."""
        self._relayed: WeakSet[object] = WeakSet()

    def passing(self, events: list[Event], timeout: float) -> list[Event]:
        """Filter a selector's events. A held file stays ready, so the wait is done here."""
        passed = []
        for key, mask in events:
            for flag, handle in zip(
                (selectors.EVENT_READ, selectors.EVENT_WRITE), key.data, strict=True
            ):
                if mask & flag and handle and not (handle._cancelled or self._admits(handle)):
                    mask &= ~flag
            if mask:
                passed.append((key, mask))
        if events and not passed:
            real_sleep(min(timeout, _NAP_SECONDS))
        return passed

    def _admits(self, handle: object) -> bool:
        if handle not in self._is_due:
            if not (delay := self._delay_of(handle)):
                return delay is not None
            self._is_due[handle] = False
            self._after(delay, partial(self._is_due.__setitem__, handle, True))
        return self._is_due[handle] and self._is_due.pop(handle)

    def _is_result(self, handle: Any) -> bool:
        """Whether a call from a thread completes a future, or reports that a process has ended.

        No other call is held for its own sake: the thread may have told the program in another way
        that it has made it.
        """
        given = (getattr(handle._callback, "__self__", None), *(handle._args or ()))
        return any(
            issubclass(type(each), asyncio.SubprocessTransport)
            or (issubclass(type(each), _FUTURE) and each not in self._relayed)
            for each in given
        )

    def post(self, thread: int, handle: Any) -> None:
        """Queue a call from a thread on the loop, now or later."""
        reply = handle if self._is_result(handle) else None
        deliver: Callable[[], None] = partial(self._loop._add_callback, handle)
        if reply and str(getattr(handle._callback, "__module__", "")).startswith("anyio."):
            # Its workers are a pool too, in which the next job could have gone to another.
            reply, deliver = None, partial(self._send, reply, reply, deliver)
        self._send(thread, reply, deliver)

    def run_in_executor(
        self, submit: Callable[..., asyncio.Future[Any]], executor: object, function: Any
    ) -> asyncio.Future[Any]:
        """Submit a job, and give a future that follows the job's own, perhaps later.

        A quick job ends before asyncio listens for that, and so is never posted. And two jobs have
        an order only if their pool has one worker, not because one thread happened to do both.
        """
        worker = None

        def noting_worker(*args: object) -> object:
            nonlocal worker
            worker = threading.get_ident()
            return function(*args)

        def ended(_: object) -> None:
            pool = executor or self._loop._default_executor
            channel = "job", id(pool if getattr(pool, "_max_workers", None) == 1 else job)
            reply = None if relay.cancelled() else result
            send = partial(self._send, channel, reply, partial(_copy_outcome, job, relay))
            self._loop._drain_inbox()
            self._send(worker, None, send)  # After all that the job has posted.

        is_threaded = executor is None or isinstance(executor, ThreadPoolExecutor)
        job = submit(noting_worker if is_threaded else function)
        relay: Future[Any] = Future()
        result = asyncio.wrap_future(relay, loop=self._loop)
        self._relayed.add(job)
        relay.add_done_callback(lambda _: job.done() or job.cancel())
        job.add_done_callback(ended)
        return result

    def _send(self, channel: Hashable, reply: object, deliver: Callable[[], None]) -> None:
        is_held = channel in self._channels
        self._channels.setdefault(channel, deque()).append((reply, deliver))
        if is_held:
            return
        if reply is None:
            self._drain(channel, is_due=False)
        else:
            # This may be in the middle of the tick that will go on to await the reply.
            self.undecided.append(channel)
            self._loop.scheduler.outside.active = True

    def _drain(self, channel: Hashable, *, is_due: bool) -> None:
        waiting = self._channels[channel]
        while waiting:
            reply = waiting[0][0]
            delay = 0 if is_due or reply is None else self._delay_of(reply)
            if delay is None:
                self.undecided.append(channel)
                return
            if delay:
                self._after(delay, partial(self._drain, channel, is_due=True))
                return
            is_due = False
            waiting.popleft()[1]()
        del self._channels[channel]

    def decide(self) -> None:
        """Ask about the undecided channels. The loop calls this once in each turn."""
        channels, self.undecided = self.undecided, []
        for channel in channels:
            self._drain(channel, is_due=False)

    def _delay_of(self, reply: object) -> int | None:
        """Give None while the task that will await a reply may still be on its way there.

        A reply is named after that task, and its name must not depend on which of them is quicker.
        """
        scheduler, turns = self._loop.scheduler, self._turns_left.pop(reply, _MOST_TURNS)
        if not scheduler.control:
            return 0
        can_wait = bool(turns and (scheduler.queues["ready"] or scheduler.batch))
        delay: int | None = scheduler.control.hold(reply, can_wait)
        if delay is None:
            self._turns_left[reply] = turns - 1
        return delay

    def _after(self, delay: int, release: Callable[[], None]) -> None:
        self._loop.call_later(delay / SECOND, late_reply, release)


def late_reply(release: Callable[[], None]) -> None:
    """The callback of a held reply's timer. A trace shows it by this name."""
    release()


def _copy_outcome(job: asyncio.Future[Any], relay: Future[Any]) -> None:
    if job.cancelled():
        relay.cancel()
        return
    error = job.exception()
    if relay.cancelled():
        return
    if error is None:
        relay.set_result(job.result())
    else:
        relay.set_exception(error)
