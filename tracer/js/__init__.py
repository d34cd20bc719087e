"""JavaScript's scheduling for Python programs, turn for turn as Node runs a CommonJS script.

A script needs no entry call. Its top level is the first macrotask, and the run ends when no work
is left.
"""

from tracer.js.async_calls import tick
from tracer.js.async_functions import async_function
from tracer.js.errors import AggregateError, Rejection
from tracer.js.generators import AsyncGenerator
from tracer.js.promise import Promise, Settle
from tracer.js.timers import (
    clear_immediate,
    clear_interval,
    clear_timeout,
    next_tick,
    queue_microtask,
    set_immediate,
    set_interval,
    set_timeout,
)

__all__ = [
    "AggregateError",
    "AsyncGenerator",
    "Promise",
    "Rejection",
    "Settle",
    "async_function",
    "clear_immediate",
    "clear_interval",
    "clear_timeout",
    "next_tick",
    "queue_microtask",
    "set_immediate",
    "set_interval",
    "set_timeout",
    "tick",
]
