"""Names for plain callbacks, which are the same on every Python."""

from functools import lru_cache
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


def of_bookkeeping(callback: Any) -> str | None:
    """The label of one of asyncio's own callbacks, which change nothing of the program's."""
    function = callback.__func__ if type(callback) is MethodType else callback
    if type(function) is FunctionType and type(module := function.__module__) is str:
        return _label(module, function.__qualname__)
    return None


def of_callback(callback: Any) -> str:
    return name_of(callback).strip("_") or "callback"


@lru_cache(maxsize=256)
def _label(module: str, name: str) -> str | None:
    return _BOOKKEEPING.get(name.partition(".")[0]) if module.startswith("asyncio.") else None
