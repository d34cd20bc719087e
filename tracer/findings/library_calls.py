"""What tracer knows of the functions and methods of Python and its libraries, by their names."""

REPORTS = frozenset({"print", "debug", "info", "warning", "error", "exception", "critical"})
"""Calls that only write output."""
ADDITIONS = frozenset({"append", "add", "extend"})
LIFE_SIGNS = frozenset({"is_closing", "is_closed", "is_connected", "is_alive", "is_running"})
"""Methods that ask whether an object is alive. Using the object does not change their answer."""
CLOCKS = frozenset(
    {"time", "monotonic", "perf_counter", "time_ns", "monotonic_ns", "perf_counter_ns"}
    | {"now", "utcnow", "today", "strftime", "ctime", "localtime", "gmtime"}
)
QUERIES = LIFE_SIGNS.union(
    CLOCKS,
    {"isoformat", "timestamp", "total_seconds", "get_running_loop", "get_event_loop", "all_tasks"},
    {"len", "min", "max", "sum", "abs", "round", "int", "float", "bool", "str", "repr"},
    {"sorted", "list", "tuple", "dict", "keys", "values", "items", "join", "format"},
    {"qsize", "empty", "full", "locked", "is_set", "wait", "done", "cancelled"},
)
"""Calls that change nothing."""
KILLS = frozenset({"kill", "terminate", "send_signal"})
SPAWNS = frozenset({"create_task", "ensure_future"})
