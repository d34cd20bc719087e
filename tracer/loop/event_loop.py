"""An asyncio event loop that runs on the scheduler."""

from __future__ import annotations

import asyncio
import sys
import threading
from asyncio.format_helpers import extract_stack
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from heapq import heapify
from typing import Any, cast
from weakref import WeakKeyDictionary

from tracer.loop.asyncio_internals import WAIT_CODE, end_of_sleep
from tracer.loop.await_chain import frames_of
from tracer.loop.clock import Clock, nanoseconds
from tracer.loop.environment import Environment, home_loop_maker, this_thread
from tracer.loop.handles import DebugHandle, DebugTimerHandle, Handle, TimerHandle
from tracer.loop.observer import Halt, Observer
from tracer.loop.patches.table import LOOP_PATCHES
from tracer.loop.scheduler import SECOND, Scheduler
from tracer.loop.selector_loop import SelectorLoop
from tracer.loop.tasks import Future, NativeFuture, NativeTask, Serials, Task, all_tasks

_NEVER = 1e290
"""The delay, in seconds, beyond which a timer is not set at all."""
_UNNAMED = {"name": None}
_new_task, _start_task = NativeTask.__new__, NativeTask.__init__
_WAITS = (
    *(asyncio.sleep, asyncio.Lock.acquire, asyncio.Semaphore.acquire, asyncio.Event.wait),
    *(asyncio.Condition.wait, asyncio.Queue.get, asyncio.Queue.put),
)
_HIDE_THEIR_FUTURES = {id(WAIT_CODE), *(id(wait.__code__) for wait in _WAITS)}


def new_event_loop() -> asyncio.AbstractEventLoop:
    """An asyncio loop with a virtual clock of its own, for `asyncio.Runner(loop_factory=...)`."""
    make = home_loop_maker()  # An installed program has one clock for all its loops.
    return cast(asyncio.AbstractEventLoop, make(None) if make else EventLoop())


class _AsyncGenerators(WeakKeyDictionary[Any, None]):
    """A weak set that keeps its order."""

    def add(self, generator: object) -> None:
        self[generator] = None

    def discard(self, generator: object) -> None:
        self.pop(generator, None)


class EventLoop(SelectorLoop):
    """A loop that keeps its callbacks and timers in a `Scheduler`, which decides what runs when.

    Loops may share a clock, and with it a scheduler. That holds the jobs of one loop at a time,
    the last to run. The others keep theirs in a scheduler of their own, where a loop also stays
    if it is run on another thread.
    """

    # asyncio's loop has too many attributes for Python to read them quickly from its `__dict__`.
    __slots__ = (
        *("_clock", "_closed", "_debug", "_inbox", "_observer", "_ready_jobs", "_shared"),
        *("_stopping", "_task_factory", "get_debug", "halt", "scheduler", "serials"),
    )

    def __init__(self, clock: Clock | None = None, serials: Serials | None = None) -> None:
        self.halt: Halt | None = None
        self.serials = serials or Serials()
        self._own = Scheduler()
        self._shared = clock.scheduler if clock else None
        self._clock = self._home_clock = clock or Clock(self._own)
        self._creator = threading.current_thread()
        self._older_threads = threading.enumerate()
        self._use(self._own)
        super().__init__()
        self._asyncgens = _AsyncGenerators()
        LOOP_PATCHES.__enter__()

    def listener(self) -> Observer | None:
        """The observer, if there is one and it may be called from this thread."""
        shared = self._shared
        if shared is None or self.halt is not None:
            return None
        return shared.observer if threading.get_ident() == shared.outside.home else None

    def set_debug(self, enabled: bool) -> None:
        super().set_debug(enabled)
        self.get_debug = bool(enabled).__bool__  # Every future asks, and this answer is built in.

    def time(self) -> float:
        return self._clock.read(sys._getframe(1)) / SECOND

    def create_future(self) -> NativeFuture:
        # A future that never joins a set can be asyncio's own, for which tasks have a fast path.
        hidden = id(sys._getframe(1).f_code) in _HIDE_THEIR_FUTURES
        return NativeFuture(loop=self) if hidden else Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> Any:
        if self._task_factory or self._debug or self._closed:
            return super().create_task(coro, **options)
        if options and options != _UNNAMED:
            return Task(coro, loop=self, **options)
        task = _new_task(Task)
        _start_task(task, coro, loop=self, name=self.admit(task, coro, None))
        return task

    def admit(self, task: Task, coro: Any, name: Any) -> Any:
        """Number a task that is about to be initialised, and give its name."""
        task._serial = next(self.serials.tasks)
        name = f"Task-{next(self.serials.names)}" if name is None else name
        if (observer := self.listener()) is not None and asyncio.iscoroutine(coro):
            observer.task_created(task, coro)
        return name

    def call_soon(
        self, callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> Handle:
        handle: Handle = Handle()
        handle._callback = callback
        handle._args = args
        handle._context = copy_context() if context is None else context
        handle._loop = self
        handle._cancelled = False
        if self._closed or self._debug or self._inbox or self.scheduler.outside.active:
            if self._check(handle, DebugHandle, "call_soon"):
                self._inbox.append((threading.get_ident(), handle))
                return handle
            self._drain_inbox()
        self._ready_jobs.append(handle)
        if self._observer is not None:
            self._observer.called_soon(handle)
        return handle

    def call_later(
        self,
        delay: float,
        callback: Callable[..., object],
        *args: object,
        context: Context | None = None,
    ) -> TimerHandle:
        if delay is None:
            raise TypeError("delay must not be None")
        clock = self._clock
        scheduler = clock.scheduler
        now = scheduler.present() if scheduler.outside.active else scheduler.now
        timer: TimerHandle = TimerHandle()
        timer._callback = callback
        timer._args = args
        timer._context = copy_context() if context is None else context
        timer._loop = self
        timer._cancelled = False
        timer._when = (now + clock.offset) / 1e9 + delay
        if "time" in self.__dict__:
            timer._when = self.time() + delay
        if self._closed or self._debug or scheduler.outside.active:
            self._check(timer, DebugTimerHandle, "call_at")
        if -_NEVER < delay < _NEVER:
            duration = nanoseconds(delay)
            if scheduler.control and callback is end_of_sleep:
                duration = scheduler.control.stretch(duration)
                if scheduler.outside.active:  # A row tells a sleep's length by its two times.
                    scheduler.outside.keep_pace()
                    now = scheduler.now
            self.scheduler.schedule(now + duration, timer)
        elif not delay > 0:  # Minus infinity, or not a number.
            self.scheduler.schedule(now, timer)
        return timer

    def call_at(
        self,
        when: float,
        callback: Callable[..., object],
        *args: object,
        context: Context | None = None,
    ) -> TimerHandle:
        if when is None:
            raise TypeError("when cannot be None")
        now = self._clock.scheduler.present() + self._clock.offset
        if "time" in self.__dict__:
            now = round(self.time() * SECOND)
        delay = when
        if -_NEVER < when < _NEVER:
            # Whole nanoseconds drop the float's error, but a later time must stay later.
            delay = (round(when * SECOND) - now) / SECOND
            if when > now / SECOND:
                delay = max(delay, 1e-9)
        timer = self.call_later(delay, callback, *args, context=context)
        timer._when = when
        return timer

    def _check(self, handle: Handle, debug_type: type[Handle], method: str) -> bool:
        """Make asyncio's checks of a new handle, and say whether another thread has made it."""
        self._check_closed()
        is_foreign = self._thread_id not in (threading.get_ident(), None)
        if is_foreign and self._shared and self._shared.observer:
            self._shared.observer.wrong_thread(handle._callback, handle._args)
        if self._debug:
            self._check_thread()
            self._check_callback(handle._callback, method)
            handle.__class__ = debug_type
            handle._repr = None
            frame = sys._getframe()
            while frame.f_back and frame.f_globals is globals():
                frame = frame.f_back
            handle._source_traceback = extract_stack(frame)
        return is_foreign

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        observer = self.listener()
        reported = observer and observer.exception_reported(context)
        if not self.halt and (self._exception_handler or not reported):
            super().call_exception_handler(context)

    def run_forever(self) -> None:
        self._check_closed()
        self._check_running()
        if self.halt:
            raise self.halt
        self._take_scheduler()
        env, observer = this_thread.env, self.listener()
        if not (self._shared and env):
            this_thread.env = Environment(self.scheduler.outside)
        try:
            try:
                if observer:
                    observer.loop_started(self)
                super().run_forever()
            finally:
                this_thread.env = env
                if observer and not isinstance(sys.exception(), Halt):
                    observer.loop_stopped(self)
        except Halt as halt:
            self.halt = halt
            raise

    def _run_once(self) -> None:
        scheduler, attributes = self.scheduler, self.__dict__
        while scheduler.begin_turn(not self._stopping):
            scheduler.finish_turn()
            if "time" in attributes:
                self._follow_mocked_time()
            if self._stopping:
                return
        if observer := self.listener():
            observer.stalled(self)
        raise RuntimeError(
            "deadlock: the loop has no callback, timer, thread or I/O left that could wake it"
        )

    def _follow_mocked_time(self) -> None:
        """asyncio's timers go by `loop.time`, also when a test has put a mock in its place."""
        timers, mocked = self.scheduler.timers, self.time()
        for at, (_, order, job) in enumerate(timers):
            if isinstance(job, TimerHandle) and job._when <= mocked:
                timers[at] = self.scheduler.now - nanoseconds(mocked - job._when), order, job
        heapify(timers)

    def _take_scheduler(self) -> None:
        shared = self._shared
        if shared and threading.get_ident() == shared.outside.home:
            if isinstance(previous := shared.outside.loop, EventLoop) and previous is not self:
                previous.stand_aside()
            self._clock = self._home_clock
            self._move_to(shared)
        else:
            self._stand_alone()
        outside = self.scheduler.outside
        if self.listens():
            outside.reach("a signal handler" if self._signal_handlers else "a socket or pipe")
        if self.has_mail():
            outside.active = True

    def _stand_alone(self) -> None:
        own, current = self._own, threading.current_thread()
        self._move_to(own)
        own.outside.home = threading.get_ident()
        if self._shared:
            # On one of the program's other threads, where time is real for as long as it runs.
            own.advance(self._shared.present())
            self._clock = Clock(own, self._clock.offset)
            own.outside.expect("a thread", lambda: not self.is_running())
            return
        for thread in threading.enumerate():
            is_ours = thread is self._creator or thread not in self._older_threads
            if is_ours and thread is not current:
                Environment(own.outside).adopt(thread)

    def _move_to(self, scheduler: Scheduler) -> None:
        former = self.scheduler
        if former is not scheduler:
            former.outside.loop = None
            self._use(scheduler)
            former.hand_over(scheduler, lambda job: getattr(job, "_loop", None) is self)
            if former is self._own and former.outside.is_outstanding():
                scheduler.outside.expect("a thread", lambda: not former.outside.is_outstanding())

    def stand_aside(self) -> None:
        """Take a stopped loop's jobs out of the shared scheduler, until the loop runs again."""
        self._move_to(self._own)

    def move_to_clock(self, clock: Clock) -> None:
        """Give a stopped loop to another run, halted or not. Its timers keep their times."""
        self.stand_aside()
        former, shift = self._own, self._clock.offset - clock.offset
        former.timers[:] = [(due + shift, order, job) for due, order, job in former.timers]
        self._own = Scheduler()
        self._move_to(self._own)
        self._clock = self._home_clock = clock
        self._shared, self.halt = clock.scheduler, None

    def _use(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        scheduler.outside.loop = self
        self._ready_jobs, self._observer = scheduler.queues["ready"], scheduler.observer

    def abandon(self) -> None:
        """End the unfinished tasks now and in silence, or the collector would, with warnings."""
        self.halt = self.halt or Halt()
        # Each permit that is given back scans the waiters which earlier ones have woken.
        for task in sorted(all_tasks(self), key=_wants_a_permit, reverse=True):
            with suppress(BaseException):
                task.get_coro().close()

    def close(self) -> None:
        if self.is_closed() or self.is_running():
            super().close()
            return
        if self.halt:
            self.abandon()
        try:
            with suppress(Halt):  # From the observer, as the jobs are dropped.
                self._move_to(self._own)
            super().close()
        finally:
            own = self._own
            own.outside.loop = None
            for jobs in (own.timers, own.batch, own.queues["ready"], self._inbox):
                jobs.clear()
            LOOP_PATCHES.__exit__()


class NamedLoop(EventLoop):
    """What a program gets when it calls a loop's class, such as `uvloop.Loop`, by name."""

    _named: type

    def __init__(self, *_: object, **__: object) -> None:
        """Python calls this once the loop is made, with the arguments for the other class."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._named


def _wants_a_permit(task: asyncio.Task[Any]) -> bool:
    acquire = asyncio.Semaphore.acquire.__code__
    return any(frame.f_code is acquire for frame in frames_of(task.get_coro()))
