"""Every private name of asyncio that tracer relies on. A new Python may move any of them.

Private functions and classes get their public names here. Private attributes are read in place,
since that is the hottest code of all, so `ATTRIBUTES` lists them. The tests check that this Python
has each of them, and that the list is complete.
"""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_asyncio: Any = asyncio

running_loop: Callable[[], Any] = _asyncio._get_running_loop
end_of_sleep = _asyncio.futures._set_result_unless_cancelled
"""The callback of the timer that `asyncio.sleep` sets."""
format_callback = _asyncio.format_helpers._format_callback_source
format_handle = _asyncio.base_events._format_handle
GatheringFuture: Any = _asyncio.tasks._GatheringFuture
WAIT_CODE = _asyncio.tasks._wait.__code__
"""The code in which a task is suspended during `asyncio.wait`."""
if sys.version_info >= (3, 13):
    AS_COMPLETED_CODE = _asyncio.tasks._AsCompletedIterator._wait_for_one.__code__
else:
    _constants = _asyncio.as_completed.__code__.co_consts
    [AS_COMPLETED_CODE] = [c for c in _constants if getattr(c, "co_name", "") == "_wait_for_one"]
if sys.version_info < (3, 12):
    WAIT_FOR_CANCELLING_CODE = _asyncio.tasks._cancel_and_wait.__code__
SHIELD_CALLBACKS = ("_log_on_exception", "shield.<locals>._clear_awaited_by_callback")
"""What newer Pythons leave on a shielded task once nothing waits for it."""

ATTRIBUTES = {
    "asyncio": "_enter_task _leave_task _set_running_loop",
    "asyncio.futures": "_chain_future",
    "asyncio.tasks": "_release_waiter",
    "asyncio.base_events": "_run_until_complete_cb",
    "SelectorEventLoop": """
        _add_callback _add_reader _add_writer _asyncgens _check_callback _check_closed
        _check_running _check_thread _close_self_pipe _closed _csock _current_handle _debug
        _default_executor _exception_handler _executor_shutdown_called _internal_fds
        _make_self_pipe _process_events _read_from_self _run_once _selector _signal_handlers
        _ssock _stopping _task_factory _thread_id _write_to_self""",
    "TimerHandle": "_args _callback _cancelled _context _loop _repr _run _source_traceback _when",
    "Task": "_callbacks _coro _exception _fut_waiter _log_traceback _loop _result _state",
    "gather": "_children",
    "Runner": "_on_sigint",
    "TaskGroup": "_tasks",
    "Timeout": "_state _task",
    "StreamReader": "_paused",
    "Lock": "_locked",
    "Event": "_value",
    "Semaphore": "_value",
    "Condition": "_lock",
    "Barrier": "_parties",
    "Queue": "_get _maxsize _put _queue _unfinished_tasks",
}
"""By the module that has them, or by the public name that makes an object that has them."""


@contextmanager
def outside_any_loop() -> Iterator[None]:
    """Hide this thread's running loop and task, so that another loop can run inside."""
    loop, hooks = running_loop(), sys.get_asyncgen_hooks()
    task = loop and asyncio.current_task(loop)
    if task:
        _asyncio._leave_task(loop, task)
    _asyncio._set_running_loop(None)
    sys.set_asyncgen_hooks(None, None)
    try:
        yield
    finally:
        sys.set_asyncgen_hooks(*hooks)
        _asyncio._set_running_loop(loop)
        if task:
            _asyncio._enter_task(loop, task)
