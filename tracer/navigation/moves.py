"""Finds the next or previous tick, line, or step of one task."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from tracer.navigation.jump import Direction, NavigationError, later_or_earlier
from tracer.table import Row, Table
from tracer.trace.model import Trace


def by_tick(trace: Trace, step: int, direction: Direction, task: int | None = None) -> int:
    """Find the nearest end of a tick in a direction, or, given a task, of one of its runs."""
    if task is not None:
        life = trace.index.lives[task]
        position = (
            bisect_right(life.steps, step) if direction > 0 else bisect_left(life.steps, step) - 1
        )
        while 0 < position < len(life.steps):
            if life.statuses[position - 1] == "running":
                return life.steps[position]
            position += direction
        raise NavigationError(
            f"{trace.task_names[task]} does not run {later_or_earlier(direction)}."
        )
    end_of, tick = trace.index.end_of_tick, trace.state_at(step).tick
    if direction > 0:
        return end_of(tick) if end_of(tick) > step else end_of(tick + 1)
    if end_of(tick) < step:
        return end_of(tick)
    return end_of(tick - 1) if tick else 0


def by_line(trace: Trace, step: int, direction: Direction, task: int | None = None) -> int:
    """The nearest step at which a line of the user's has done its work, or stops to call or wait.

    With a task, only that task's lines count.
    """
    spots = trace.index.spots
    steps = (
        _onward(trace, step, direction)
        if task is None
        else steps_of_task(trace, task, step, direction)
    )
    for at in steps:
        if spots[at].line and _ends_line(trace, at):
            return at
    raise NavigationError(f"No line runs {later_or_earlier(direction)}.")


def to_line(trace: Trace, step: int, direction: Direction, file: int, line: int) -> int:
    """The end of the nearest other run of one line."""
    spots = trace.index.spots
    for at in _onward(trace, step, direction):
        spot = spots[at]
        if spot.line == line and spot.file == file and _ends_line(trace, at):
            return at
    raise NavigationError(f"Line {line} does not run {later_or_earlier(direction)}.")


def steps_of_task(trace: Trace, task: int, step: int, direction: Direction) -> Iterator[int]:
    """A task's own steps on one side of `step`, nearest first. Other ticks are never read."""
    life, spots = trace.index.lives[task], trace.index.spots
    position = max(bisect_right(life.steps, step) - 1, 0)
    while 0 <= position < len(life.steps):
        if life.statuses[position] == "running":
            first = life.steps[position]
            last = life.steps[position + 1] if position + 1 < len(life.steps) else len(trace) - 1
            if direction > 0:
                steps = range(max(first, step + 1), last + 1)
            else:
                steps = range(min(last, step - 1), first - 1, -1)
            yield from (at for at in steps if spots[at].task == task)
        position += direction


def rows_of_task(table: Table, task: int, step: int, direction: Direction) -> Iterator[Row]:
    """The rows at which following a task stops, on one side of `step`, nearest first."""
    row, given = None, None
    for at in steps_of_task(table.trace, task, step, direction):
        if row is None or not row.first <= at <= row.last:
            row = table.row_at(at)
        # A row tells nothing of the bookkeeping before its start, so that is no stop.
        if row is not given and at >= row.span.start:
            yield (given := row)


def _onward(trace: Trace, step: int, direction: Direction) -> range:
    return range(step + 1, len(trace)) if direction > 0 else range(step - 1, -1, -1)


def _ends_line(trace: Trace, step: int) -> bool:
    spots = trace.index.spots
    return step + 1 == len(spots) or spots[step + 1] is not spots[step]
