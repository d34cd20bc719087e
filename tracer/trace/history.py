"""Finds the steps at which a variable changed: by a new binding, or in place at any depth."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import cast

from tracer.trace import events as ev
from tracer.trace.header import MODULE
from tracer.trace.index import Index
from tracer.trace.replay import Content, apply_change
from tracer.trace.values import Group, Ref, Value

_Holders = defaultdict[int, dict[int, int]]
"""For each object, those that refer to it, and how many times each does."""


def scopes_with(index: Index, name: str) -> Iterator[int]:
    """The scopes in which a variable of this name is ever bound."""
    return (scope for scope in index.births if any(_bindings(index, scope, name)))


def changes_of(index: Index, scope: int, name: str) -> Iterator[tuple[int, Value]]:
    """Each step that changed one variable, with the value that the variable then referred to."""
    function = index.function_of(scope)
    outlives = function.name == MODULE or name in function.captured
    last = len(index.events) if outlives else index.returns.get(scope, len(index.events))
    bindings = list(_bindings(index, scope, name))
    ends = [step for step, _ in bindings[1:]] + [last]
    for (start, event), end in zip(bindings, ends, strict=False):
        if type(event) is ev.Set:
            yield start, event.value
            if roots := set(references([event.value])):
                yield from zip(_changes_inside(index, roots, start, end), repeat(event.value))


def references(values: Iterable[Value]) -> Iterator[int]:
    """The objects that these values refer to directly, or through tuples."""
    for value in values:
        if type(value) is Ref:
            yield value.id
        elif type(value) is Group:
            yield from references(value.items)


def edits_of(change: ev.Change) -> tuple[ev.Edit, ...]:
    return change.edits if type(change) is ev.Batch else (change,)  # type: ignore[return-value]


def stored_by(change: ev.Event) -> Sequence[Value]:
    """The keys and values that a change puts into its target."""
    if type(change) is ev.Set:
        return [change.key, change.value]
    if type(change) is ev.Splice:
        return change.items
    if type(change) is ev.Batch:
        return [value for edit in change.edits for value in stored_by(edit)]
    return []


def _bindings(index: Index, scope: int, name: str) -> Iterator[tuple[int, ev.Set | ev.Delete]]:
    call = index.birth(scope)
    if not isinstance(call, ev.Call):
        return
    for parameter, value in zip(index.function_of(scope).parameters, call.args, strict=False):
        if parameter == name:
            yield index.births[scope], ev.Set(scope, name, value)
    for step in index.changes.get(scope, ()):
        event = index.events[step]
        if (type(event) is ev.Set or type(event) is ev.Delete) and event.key == name:
            yield step, event


def _changes_inside(index: Index, roots: set[int], start: int, end: int) -> Iterator[int]:
    """The steps between `start` and `end` that changed an object then reachable from `roots`."""
    holders: _Holders = defaultdict(dict)
    contents: dict[int, Content] = {}
    changes: dict[int, int] = {}
    seen: set[int] = set()
    todo = list(roots)
    while todo:
        if (target := todo.pop()) in seen:
            continue
        seen.add(target)
        content = index.content(target, start)
        todo += _count(holders, target, _values(content), 1)
        steps = index.changes.get(target, [])
        if steps := steps[bisect_right(steps, start) : bisect_left(steps, end)]:
            contents[target] = content.copy()
        for step in steps:
            changes[step] = target
            todo += references(stored_by(index.events[step]))
    for step, target in sorted(changes.items()):
        for edit in edits_of(cast(ev.Change, index.events[step])):
            _count(holders, target, _displaced(contents[target], edit), -1)
            _count(holders, target, stored_by(edit), 1)
            apply_change(contents[target], edit)
        if _is_held(holders, target, roots):
            yield step


def _count(holders: _Holders, holder: int, values: Iterable[Value], by: int) -> list[int]:
    """Note that a holder gains or loses these values, and give the objects among them."""
    children = list(references(values))
    for child in children:
        if times := holders[child].pop(holder, 0) + by:
            holders[child][holder] = times
    return children


def _is_held(holders: _Holders, target: int, roots: set[int]) -> bool:
    """Whether a root leads to an object. The search goes upward, as an item has few containers."""
    seen: set[int] = set()
    stack = [iter([target])]
    while stack:
        if (at := next(stack[-1], None)) is None:
            stack.pop()
        elif at in roots:
            return True
        elif at not in seen:
            seen.add(at)
            stack.append(iter(holders[at]))
    return False


def _displaced(content: Content, edit: ev.Edit) -> list[Value]:
    """The keys and values that an edit is about to take out of its target."""
    match edit, content:
        case ev.Set(key=key) | ev.Delete(key=key), dict() if key in content:
            return [key, content[key]]
        case ev.Set(_, int(position), value), list():
            return content[position : position + 1] or [value]  # Past the end, nothing is stored.
        case ev.Splice(_, start, removed), list():
            return content[start : start + removed]
        case ev.Clear(), _:
            return _values(content)
    return []


def _values(content: Content) -> list[Value]:
    return content if isinstance(content, list) else [*content, *content.values()]
