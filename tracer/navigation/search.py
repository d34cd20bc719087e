"""Searches a trace for text in rows, values and output."""

from collections.abc import Iterator
from itertools import chain

from tracer.navigation.jump import Direction
from tracer.table import Table
from tracer.trace import events as ev
from tracer.trace.history import stored_by
from tracer.trace.model import Trace
from tracer.trace.show import show

_VALUE_WIDTH = 1000
_STEPS_BETWEEN_PAUSES = 500


def search(
    table: Table, text: str, step: int, direction: Direction, last: int
) -> Iterator[int | None]:
    """Yield the matching steps up to `last`, nearest first, wrapping round. Case is ignored.

    Now and then it gives None, so that a caller can pause in a long search.
    """
    if direction > 0:
        steps = chain(range(step + 1, last + 1), range(step + 1))
    else:
        steps = chain(range(step - 1, -1, -1), range(last, step - 1, -1))
    wanted = text.casefold()
    row, row_matches = None, False
    for at in steps:
        if at % _STEPS_BETWEEN_PAUSES == 0:
            yield None
        if row is None or not row.first <= at <= row.last:
            row = table.row_at(at)
            row_matches = row.last <= last and wanted in f"{row.who} {row.what}".casefold()
        if row_matches:
            if at == row.last:
                yield at
        elif any(wanted in text.casefold() for text in _texts(table.trace, at)):
            yield at


def _texts(trace: Trace, step: int) -> list[str]:
    """List the texts that a step prints, stores, passes or returns."""
    match event := trace.events[step]:
        case ev.Output(text):
            return [text]
        case ev.Set(key=str(key), value=value):
            return [f"{key} = {show(trace, value, step, _VALUE_WIDTH)}"]
        case ev.Call(args=args):
            values = list(args)
        case ev.Return(value=value) if value is not None:
            values = [value]
        case _:
            values = list(stored_by(event))
    return [show(trace, value, step, _VALUE_WIDTH) for value in values]
