"""Resolves names as the running code would at a step: a name's value, and an object's name."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from tracer.trace import events as ev
from tracer.trace.caching import lazy, once_per_run
from tracer.trace.display import safe
from tracer.trace.index import Index, Spot
from tracer.trace.kinds import is_primitive
from tracer.trace.languages import notation_of
from tracer.trace.show import show
from tracer.trace.values import Ref, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_MOST_SCOPES = 12
_MOST_VARIABLES = 200
_MOST_ITEMS = 16
_MOST_OPENED = 24
_MOST_KNOWN = 4096

_Route: TypeAlias = "tuple[_Route | None, ev.New | None, Value]"
"""The way to an object: that to its holder, the holder, and a key. A variable has only a key."""


class NameResolver:
    """Looks names up from one spot. Each search is bounded, whatever the size of the data."""

    def __init__(self, trace: Trace, step: int, spot: Spot | None = None) -> None:
        self._trace, self._index, self._step = trace, trace.index, step
        self._spot = spot or trace.index.spots[step]

    @lazy
    def scopes(self) -> list[int]:
        """The running call, those that it closes over, its module, and then its callers."""
        spot, known = self._spot, _known_scopes(self._index)
        # Most rows stand in a call that an earlier row stood in, under the same callers.
        seen, scopes = known.get(spot.scope) or (None, [])
        if seen is None or seen.caller is not spot.caller or seen.file != spot.file:
            if len(known) == _MOST_KNOWN:
                known.clear()
            scopes = _scopes_at(self._index, spot)
            known[spot.scope] = spot, scopes
        return scopes

    def fields(self, holder: int) -> dict[Value, Value]:
        return self._index.fields(holder, self._step)

    def find(self, path: str) -> tuple[int, str] | None:
        """The scope or object that holds `name` or `name.attribute`, and the key in it."""
        key, *attributes = path.split(".")
        for holder in self.scopes:
            if key in (fields := self.fields(holder)):
                break
        else:
            return None
        for attribute in attributes:
            if type(value := fields.get(key)) is not Ref:
                return None
            holder, key, fields = value.id, attribute, self.fields(value.id)
        return (holder, key) if key in fields else None

    @lazy
    def objects(self) -> list[int]:
        """The objects that the variables in scope refer to, nearest first."""
        return [
            value.id
            for scope in self.scopes
            for value in islice(self.fields(scope).values(), _MOST_VARIABLES)
            if type(value) is Ref
        ]

    def name_of(self, target: int) -> str | None:
        """The shortest way to write an object here: `lock`, `self.pending`, `groups['a']`.

        The items of an asyncio queue have the queue's own name.
        """
        index, step = self._index, self._step
        todo: deque[tuple[int, _Route]] = deque()
        for scope in self.scopes:
            for key, value in islice(index.fields(scope, step).items(), _MOST_VARIABLES):
                if type(value) is Ref:
                    if value.id == target:
                        return safe(str(key))
                    todo.append((value.id, (None, None, key)))
        opened: set[int] = set()
        while todo and len(opened) < _MOST_OPENED:
            holder, route = todo.popleft()
            if holder in opened or type(birth := index.birth(holder)) is not ev.New:
                continue
            if not birth.items and holder not in index.changes:
                continue
            content = index.content(holder, step)
            entries = enumerate(content) if isinstance(content, list) else content.items()
            for key, value in islice(entries, _MOST_ITEMS):
                if type(value) is Ref:
                    opened.add(holder)
                    if value.id == target:
                        return self._spelled((route, birth, key))
                    todo.append((value.id, (route, birth, key)))
        return None

    def _spelled(self, route: _Route) -> str:
        before, birth, key = route
        if before is None or birth is None:
            return safe(str(key))
        name = self._spelled(before)
        return name if key == "items" and is_primitive(birth) else self.path(name, birth, key)

    def path(self, name: str, birth: ev.New, key: Value) -> str:
        """An attribute or an item of the object called `name`."""
        is_record = notation_of(self._trace.header.language).is_record(birth.shape, birth.type)
        if birth.shape == "object" or (is_record and str(key).isidentifier()):
            return f"{name}.{safe(str(key))}"
        return f"{name}[{show(self._trace, key, self._step, 20)}]"


def _scopes_at(index: Index, spot: Spot) -> list[int]:
    scopes: list[int] = []
    frame: Spot | None = spot
    while frame and len(scopes) < _MOST_SCOPES:
        scope = frame.scope
        while scope is not None and len(scopes) < _MOST_SCOPES:
            if type(call := index.birth(scope)) is not ev.Call:
                break
            scopes.append(scope)
            scope = call.outer
        if frame is spot:
            scopes += _modules_by_file(index).get(frame.file, ())
        frame = frame.caller
    return [*dict.fromkeys(scopes[:_MOST_SCOPES])]


@once_per_run
def _known_scopes(_: Index) -> dict[int | None, tuple[Spot, list[int]]]:
    """For each call that was looked from of late, a spot in it and the scopes seen from there."""
    return {}


@once_per_run
def _modules_by_file(index: Index) -> dict[int, list[int]]:
    modules: dict[int, list[int]] = {}
    for scope in index.modules:
        modules.setdefault(index.function_of(scope).file, []).append(scope)
    return modules
