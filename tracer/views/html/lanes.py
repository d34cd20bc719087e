"""Samples the lanes for the page. Time runs by rows, so that the lanes line up with the table."""

from itertools import groupby

from tracer.navigation.lanes import Lane, Lanes
from tracer.table import Table
from tracer.table.wording import task_name
from tracer.trace.display import safe

_MOST_COLUMNS = 150
_MOST_LANES = 40
_MOST_LABELS = 8
"""A lane that more tasks share has no room for their names."""


def lanes_data(table: Table) -> dict[str, object]:
    """Give each column's first row, and each lane as stretches: a length and what it shows."""
    lanes, columns = Lanes(table.trace), min(len(table), _MOST_COLUMNS)
    first_rows = [len(table) * column // columns for column in range(columns)]
    ends = [table[row - 1].last for row in (*first_rows[1:], len(table))]
    # A column ends at a row's moment. The bookkeeping between two columns is sampled and dropped.
    edges = [
        at
        for row, end in zip(first_rows, ends, strict=True)
        for at in (table[row].span.start, end + 1)
    ]
    in_flight = lanes.in_flight([*ends, len(table.trace)])
    return {
        "lane_columns": first_rows,
        "in_flight": [(len([*run]), count) for count, run in groupby(in_flight)],
        "lanes": [_lane(table, lanes, lane, edges) for lane in lanes.lanes[:_MOST_LANES]],
        "more_lanes": max(len(lanes.lanes) - _MOST_LANES, 0),
    }


def _lane(table: Table, lanes: Lanes, lane: Lane, edges: list[int]) -> dict[str, object]:
    unlabelled = set(lane.tasks) if lane.is_shared and len(lane.tasks) <= _MOST_LABELS else set()
    stretches = []
    for cell, run in groupby(lanes.cells(lane, edges)[::2]):
        task, activity = cell or (None, "")
        name = task_name(table.trace, task) if task is not None else ""
        label = name.removeprefix(lane.name.removesuffix("()")) if task in unlabelled else ""
        stretches.append((len([*run]), activity, name, label))
        unlabelled -= {task}
    first_row = table.row_at(lanes.start_of(lane)).position
    return {"name": safe(lane.name), "first_row": first_row, "stretches": stretches}
