"""Opens a long trace in two stages: a preview of its first steps, then the indexed whole."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracer.navigation.cursor import Cursor, cursor_with_known_columns
from tracer.table import Detail
from tracer.trace.model import Trace

_LONG = 100_000
_FIRST_STEPS = 3_000


def preview_cursor(trace: Trace, detail: Detail, watch: Sequence[str]) -> Cursor:
    """Make a cursor on the first steps of a long trace, or on the whole of a short one."""
    if len(trace) < _LONG:
        return Cursor(trace, detail, watch)
    start = Trace(replace(trace.header, findings=()), trace.events[:_FIRST_STEPS])
    return cursor_with_known_columns(start, detail, watch)


def indexed_cursor(trace: Trace, detail: Detail, watch: Sequence[str]) -> Cursor:
    """Make a cursor on the whole trace, and fill the caches that the panes will read."""
    cursor = Cursor(trace, detail, watch)
    row = cursor.table[-1]
    end = row.moment
    _ = cursor.lanes, end.queues(), end.task_count, end.state.globals, cursor.table.cells(row)
    return cursor
