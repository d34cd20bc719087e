"""Finds the second write of a lost update: a store of the value that another task has just stored.

A store that changes nothing is no step. So it is inferred from an assignment in the source that
ran to its end, and is left untold wherever an exception may have cut the statement short.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import cast

from msgspec import Struct

from tracer.table.changes import fields_set
from tracer.table.columns import Column
from tracer.table.decisions import catches
from tracer.table.name_resolution import NameResolver
from tracer.table.plumbing import next_run
from tracer.table.source import is_inside_with, line_of
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.history import edits_of
from tracer.trace.kinds import is_primitive
from tracer.trace.model import Trace
from tracer.trace.values import Ref, Value, read_literal

_ASSIGNMENT = re.compile(
    r"""\s*(?P<target>(?P<path>[\w.#$]+)(?:\[(?P<key>[\w.]+|'[^']*'|"[^"]*")\])?)"""
    r"\s*[-+*/]?=(?![=>])"
    r"(?!.*(?:;\s*\w|=>|\b(?:lambda|function|for)\b))"  # Other code would have the same line.
)
_WITH = re.compile(r"async with ([\w.]+):")
_MOST_STEPS = 200
_MOST_CHANGES = 20
_MOST_TRIES = 2000
"""A line is examined only this often, so that a hot loop costs little."""


class Overwrite(Struct, frozen=True):
    """A store that changes nothing. `column` is the position of the column that watches it."""

    column: int
    target: str
    value: Value


def find_overwrites(trace: Trace, columns: Sequence[Column]) -> dict[int, Overwrite]:
    """Each such store to a watched value, by the last step of its statement."""
    index, events, spots = trace.index, trace.events, trace.index.spots
    keys = {column.key for column in columns if not column.is_private}
    assignments = {
        (file, number): match
        for file, source in enumerate(trace.header.sources if keys else ())
        for number, line in enumerate(source.lines, 1)
        if (match := _ASSIGNMENT.match(line))
        and (match["key"] or not keys.isdisjoint(match["path"].split(".")))
    }
    found: dict[int, Overwrite] = {}
    if not assignments or len(index.ticks) < 2:
        return found
    tries = Counter[tuple[int, int]]()
    for step in index.runs_of(assignments):
        if step + 1 == len(events) or type(events[step + 1]) is ev.Set:
            continue
        line = spots[step].file, spots[step].line
        if (match := assignments.get(line)) is None or tries[line] == _MOST_TRIES:
            continue
        tries[line] += 1
        end = _normal_end(trace, step)
        if end and (overwrite := _overwrite(trace, columns, match, step, end)):
            found[end] = overwrite
    return found


def _normal_end(trace: Trace, start: int) -> int | None:
    """The last step of a statement, if it surely ended without an exception."""
    index, spot = trace.index, trace.index.spots[start]
    if is_inside_with(trace.header, spot):
        return None
    step, end = start, None
    for _ in range(_MOST_STEPS):
        if type(trace.events[step]) is ev.Wait and index.spots[step].task == spot.task is not None:
            step = next_run(index, spot.task, step) or len(trace)
        else:
            step += 1
        if step == len(trace):
            return None
        event = trace.events[step]
        if index.spots[step].scope != spot.scope or type(event) not in (ev.Line, ev.Return):
            continue
        end = step - 1 if end is None else end
        if type(event) is not ev.Line:
            return None if type(event) is ev.Return and event.raised else end
        skipped = trace.header.sources[spot.file].lines[spot.line : event.line]
        if step in catches(index) or any("finally" in line for line in skipped):
            return None
        # On the way out of an `async with` block, only a lock is sure not to swallow an exception.
        code = line_of(trace.header, spot.file, event.line)
        if event.line > spot.line or not code.startswith("async with "):
            return end
        entered = _WITH.match(code)
        birth = entered and index.object_of(_value(NameResolver(trace, step), entered[1]))
        if not birth or not is_primitive(birth):
            return None
    return None


def _overwrite(
    trace: Trace, columns: Sequence[Column], match: re.Match[str], start: int, end: int
) -> Overwrite | None:
    """What an assignment repeats: the store of another task or callback, if that is recent."""
    index, spot = trace.index, trace.index.spots[start]
    resolver = NameResolver(trace, end, spot)
    place: tuple[int, Value] | None = resolver.find(match["path"])
    if written := match["key"]:
        container = _value(resolver, match["path"])
        key = _value(resolver, written) if resolver.find(written) else read_literal(written)
        place = (
            (container.id, key) if type(container) is Ref and isinstance(key, int | str) else None
        )
    if place is None:
        return None
    changes = index.changes.get(place[0], [])
    after = bisect_right(changes, end)
    # A callback has no known beginning, so only what the top level has set up is too old for it.
    began = index.ticks[0] if spot.task is None else index.lives[spot.task].spawned
    first = max(bisect_left(changes, began), after - _MOST_CHANGES)
    for earlier in reversed(changes[first:after]):
        change = cast(ev.Change, trace.events[earlier])
        if not all(type(edit) is ev.Set for edit in edits_of(change)):
            return None  # The items may have moved.
        if earlier > start and -1 in index.lives:
            return None  # A thread's store may have come just after this statement's own.
        if place[1] in (stored := fields_set(change)):
            watching = (at for at, column in enumerate(columns) if earlier in column.holders)
            is_own = index.spots[earlier].task == spot.task and (
                spot.task is not None or index.queued_at(earlier) == index.queued_at(start)
            )
            if is_own or (at := next(watching, None)) is None:
                return None
            return Overwrite(at, safe(match["target"]), stored[place[1]])
    return None


def _value(resolver: NameResolver, path: str) -> Value:
    place = resolver.find(path)
    return resolver.fields(place[0])[place[1]] if place else None
