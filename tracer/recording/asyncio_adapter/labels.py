"""Names for plain callbacks, which are the same on every Python."""

from types import FunctionType, MethodType
from typing import Any

from tracer.recording.jobs import name_of

TIMEOUT = "timeout"
SLEEP = "sleep"
RUN = "asyncio.run"

_BOOKKEEPING = {
    "Timeout": TIMEOUT,
    "_release_waiter": "wait_for",
    "_run_until_complete_cb": RUN,
    "gather": "gather",
    "_wait": "wait",
    "as_completed": "as_completed",
    "_AsCompletedIterator": "as_completed",
    "shield": "shield",
    "TaskGroup": "TaskGroup",
    "_chain_future": "thread",
    "_set_state": "thread",
}
"""By the start of their qualified names in asyncio."""


def label_of(callback: Any, *, is_timer: bool) -> str:
    function = callback.__func__ if type(callback) is MethodType else callback
    if type(function) is FunctionType and str(function.__module__).startswith("asyncio."):
        label = _BOOKKEEPING.get(function.__qualname__.partition(".")[0])
        if label:
            return TIMEOUT if is_timer else label
    return name_of(callback).strip("_") or "callback"
