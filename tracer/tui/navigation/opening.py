"""A long trace opens in two stages: its first steps at once, and the whole when it is indexed."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracer.table import Detail
from tracer.trace.model import Trace
from tracer.tui.navigation.walk import Walk, walk_watching_if_known

_LONG = 100_000
_FIRST_STEPS = 3_000


def first_walk(trace: Trace, detail: Detail, watch: Sequence[str]) -> Walk:
    """Of the trace itself, unless that is long."""
    if len(trace) < _LONG:
        return Walk(trace, detail, watch)
    start = Trace(replace(trace.header, findings=()), trace.events[:_FIRST_STEPS])
    return walk_watching_if_known(start, detail, watch)


def whole_walk(trace: Trace, detail: Detail, watch: Sequence[str]) -> Walk:
    """With what the panes need of the whole run worked out, so that no key has to wait for it."""
    walk, end = Walk(trace, detail, watch), trace.state_at(-1)
    _ = walk.lanes, end.queues, end.task_ids, end.globals, walk.table.cells(walk.table[-1])
    return walk
