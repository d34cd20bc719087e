"""asyncio's selector loop, made to open nothing until the program reaches outside."""

from __future__ import annotations

import asyncio
import selectors
import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import Any

from tracer.loop.deliveries import Deliveries
from tracer.loop.handles import FullHandle, Handle
from tracer.loop.scheduler import Scheduler

# asyncio's private methods have no types.
_Base: Any = asyncio.SelectorEventLoop


class _Unopened(selectors.SelectSelector):
    """Stands in for the selector, and opens it for the first file."""

    def __init__(self, open_selector: Callable[[], selectors.BaseSelector]) -> None:
        super().__init__()
        self._open = open_selector

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        return self._open().register(fileobj, events, data)


class SelectorLoop(_Base):  # type: ignore[misc]
    """The event loop's I/O, signals and calls from other threads. Its transports are asyncio's."""

    scheduler: Scheduler
    _selector: selectors.BaseSelector
    _signal_handlers: Any = ()  # Windows' loop has none.
    _ssock: Any = None
    _csock: Any = None
    _held: Deliveries | None = None

    def __init__(self) -> None:
        self._inbox: deque[tuple[int, Handle]] = deque()
        """Handles that threads have posted, with their senders, until the loop queues them."""
        super().__init__(_Unopened(self._open))

    def _open(self) -> selectors.BaseSelector:
        if isinstance(self._selector, _Unopened):
            self._selector.close()
            self._selector = selectors.DefaultSelector()
            super()._make_self_pipe()
        return self._selector

    def _make_self_pipe(self) -> None:
        """The wake-up pipe is made later, by `_open`."""

    def _close_self_pipe(self) -> None:
        if self._ssock:
            super()._close_self_pipe()

    def listens(self) -> bool:
        """Whether a file or a signal could wake the loop."""
        if self.is_closed():
            return False
        return len(self._selector.get_map()) > self._internal_fds or bool(self._signal_handlers)

    async def create_server(self, *args: Any, **options: Any) -> Any:
        self.scheduler.outside.has_served = True
        return await super().create_server(*args, **options)

    async def create_unix_server(self, *args: Any, **options: Any) -> Any:
        self.scheduler.outside.has_served = True
        return await super().create_unix_server(*args, **options)

    @property
    def _deliveries(self) -> Deliveries | None:
        """What holds replies back, once a search or a schedule has had control of this loop."""
        if self._held is None and self.scheduler.control:
            self._held = Deliveries(self)
        return self._held

    def has_mail(self) -> bool:
        return bool(self._inbox or (self._held and self._held.undecided))

    def poll(self, timeout: float) -> None:
        if timeout or self.listens():
            selector = self._open()  # Before looking at the inbox, so that a later post wakes it.
            events = selector.select(0 if self.has_mail() else timeout)
            theirs = [event for event in events if event[0].fd != self._ssock.fileno()]
            was_woken = len(theirs) < len(events)
            self._drain_inbox()
            if deliveries := self._deliveries:
                theirs = deliveries.passing(theirs, 0 if was_woken else timeout)
            self._process_events(theirs)
            if was_woken:
                self._read_from_self()  # Here and now: it is not one of the program's ticks.
        else:
            self._drain_inbox()
        if self._held:
            self._held.decide()

    def _drain_inbox(self) -> None:
        while self._inbox and self._thread_id in (None, threading.get_ident()):
            sender, handle = self._inbox.popleft()
            if sender != threading.get_ident():
                self.scheduler.outside.reach("a thread")
            if deliveries := self._deliveries:
                deliveries.post(sender, handle)
            else:
                self._add_callback(handle)

    def _add_callback(self, handle: Handle) -> None:
        if not handle._cancelled:
            self.scheduler.enqueue("ready", handle)

    def call_soon_threadsafe(
        self, callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> Any:
        if threading.get_ident() == self._thread_id:
            handle = self.call_soon(callback, *args, context=context)
        else:
            self._check_closed()
            if self._debug:
                self._check_callback(callback, "call_soon_threadsafe")
            handle = FullHandle()
            asyncio.Handle.__init__(handle, callback, args, self, context)
            self._inbox.append((threading.get_ident(), handle))
            self.scheduler.outside.active = True
        self._write_to_self()
        return handle

    def _add_reader(self, fd: Any, *callback: object) -> object:
        if not (self._ssock and fd == self._ssock.fileno()):
            self.scheduler.outside.reach("a socket or pipe")
        return super()._add_reader(fd, *callback)

    def _add_writer(self, fd: Any, *callback: object) -> object:
        self.scheduler.outside.reach("a socket or pipe")
        return super()._add_writer(fd, *callback)

    def add_signal_handler(self, sig: int, callback: object, *args: object) -> None:
        self._check_closed()
        self._open()
        super().add_signal_handler(sig, callback, *args)
        self.scheduler.outside.reach("a signal handler")

    def run_in_executor(self, executor: object, func: object, *args: object) -> asyncio.Future[Any]:
        def submit(function: object) -> asyncio.Future[Any]:
            future: asyncio.Future[Any] = _Base.run_in_executor(self, executor, function, *args)
            self.scheduler.outside.expect("a thread", future.done)
            return future

        deliveries = self._deliveries
        return deliveries.run_in_executor(submit, executor, func) if deliveries else submit(func)

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Wait for work that is left, but keep asyncio's thread for that out of an idle run."""
        executor = self._default_executor
        if executor is None or not self.scheduler.outside.is_outstanding():
            self._executor_shutdown_called = True
            if executor:
                executor.shutdown()
        else:
            await super().shutdown_default_executor(*([] if timeout is None else [timeout]))
