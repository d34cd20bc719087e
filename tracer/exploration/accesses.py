"""Finds which steps of a trace read, change or wait for which piece of state.

A trace has the changes. The reads are those of the names in each statement that ran. So are the
writes of a value that was there already, which change nothing and are how an update gets lost.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from tracer.exploration.statements import Statement, statements
from tracer.table.name_resolution import NameResolver
from tracer.trace import events as ev
from tracer.trace.kinds import is_definition, is_primitive, is_promise
from tracer.trace.model import Trace
from tracer.trace.values import Ref, Value

Cell: TypeAlias = tuple[int, Value]
"""A variable or an attribute; or, with None for its name, a whole container, lock or queue."""

_QUESTIONS = (".empty", ".full", ".qsize", ".locked", ".is_set", ".done", ".cancelled")
"""The methods by which a task checks on a queue, a lock, an event or a future."""


class Access(NamedTuple):
    """One touch of a cell, in the statement that began at the step `statement`.

    A read or a write of the same value has no event in the trace, so it has a `name` and a `value`.
    """

    step: int
    statement: int
    kind: Literal["read", "check", "change", "wait"]
    cell: Cell
    name: str = ""
    value: Value = None


class Accesses:
    """Lists the accesses in a range of a trace's steps."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._owners: dict[int, int] = {}
        """For the inner lists of a lock or a queue, that lock or queue."""
        for event in trace.events:
            if isinstance(event, ev.New) and is_primitive(event):
                self._owners |= {i.id: event.target for i in event.items if isinstance(i, Ref)}

    def among(self, steps: range) -> Iterator[Access]:
        spots = self._trace.index.spots
        began: dict[int | None, int] = {}
        changed: dict[Cell, set[int]] = {}
        for step in steps:
            event, scope = self._trace.events[step], spots[step].scope
            is_end = isinstance(event, ev.Line) or (
                isinstance(event, ev.Return) and not event.raised
            )
            if is_end and scope in began:
                yield from self._rewrites(began[scope], step, changed)
            if isinstance(event, ev.Line):
                began[scope] = step
                yield from self._reads(step)
            elif isinstance(event, ev.Change):
                cell = self._cell(event.target, getattr(event, "key", None))
                changed.setdefault(cell, set()).add(began.get(scope, step))
                yield Access(step, began.get(scope, step), "change", cell)
            elif isinstance(event, ev.Wait):
                for thing in event.on:
                    if isinstance(thing, Ref):
                        yield Access(step, began.get(scope, step), "wait", (thing.id, None))

    def statement_at(self, step: int) -> Statement:
        spot = self._trace.index.spots[step]
        known = statements(self._trace.header.sources[spot.file])
        return known.get(spot.line, Statement(spot.line))

    def is_at(self, step: int, line: int, path: str | None = None) -> bool:
        """Whether a step is in the statement that covers a line, of the file `path` if given."""
        spot = self._trace.index.spots[step]
        if not spot.line or path not in (None, self._trace.header.sources[spot.file].path):
            return False
        return spot.line <= line <= self.statement_at(step).last_line

    def is_shared_by_design(self, target: int) -> bool:
        """Whether an object is a lock, a queue, a promise or the like."""
        birth = self._trace.index.birth(target)
        return isinstance(birth, ev.New) and (is_primitive(birth) or is_promise(birth))

    def _cell(self, target: int, key: Value) -> Cell:
        target = self._owners.get(target, target)
        birth = self._trace.index.birth(target)
        is_whole = isinstance(birth, ev.New) and birth.shape != "object"
        return target, None if is_whole or self.is_shared_by_design(target) else key

    def _reads(self, step: int) -> Iterator[Access]:
        names = NameResolver(self._trace, step)
        for written in self.statement_at(step).reads:
            name = written
            # The last part may be a method, or an attribute of a library's object.
            while name and not (found := self._look_up(names, name)):
                name = name.rpartition(".")[0]
            if name and found and not is_definition(self._trace, value := found[1]):
                yield Access(step, step, "read", found[0], name, value)
                if not isinstance(value, Ref):
                    continue
                if self.is_shared_by_design(value.id) and written.endswith(_QUESTIONS):
                    yield Access(step, step, "check", (value.id, None), written)
                else:
                    yield Access(step, step, "read", (value.id, None), name, value)

    def _rewrites(self, start: int, end: int, changed: dict[Cell, set[int]]) -> Iterator[Access]:
        statement = self.statement_at(start)
        if statement.goes_on_at in (None, self._trace.index.spots[end].line):
            for name in statement.stores:
                if found := self._look_up(NameResolver(self._trace, end), name):
                    cell, value = found
                    cells = [(value.id, None), cell] if isinstance(value, Ref) else [cell]
                    if not any(start in changed.get(each, ()) for each in cells):
                        yield Access(end - 1, start, "change", cells[0], name, value)

    def _look_up(self, names: NameResolver, name: str) -> tuple[Cell, Value] | None:
        if found := names.find(name):
            return self._cell(*found), names.fields(found[0])[found[1]]
        # Until an object has an attribute of its own, it has its class's.
        owner, _, attribute = name.rpartition(".")
        if (holder := owner and self._look_up(names, owner)) and isinstance(holder[1], Ref):
            birth = self._trace.index.birth(holder[1].id)
            if isinstance(birth, ev.New) and (found := names.find(f"{birth.type}.{attribute}")):
                return (holder[1].id, attribute), names.fields(found[0])[attribute]
        return None
