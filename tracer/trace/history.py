"""When a variable changed: by a new binding, or in place, however deep inside its value."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tracer.trace import events as ev
from tracer.trace.header import MODULE
from tracer.trace.values import Group, Ref, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace


def scopes_with(trace: Trace, name: str) -> Iterator[int]:
    """The scopes in which a variable of this name is ever bound."""
    return (scope for scope in trace.index.births if any(_bindings(trace, scope, name)))


def changes_of(trace: Trace, scope: int, name: str) -> Iterator[tuple[int, Value]]:
    """Each step that changed one variable, with the value that the variable then referred to."""
    function = trace.function_of(scope)
    outlives = function.name == MODULE or name in function.captured
    last = len(trace) if outlives else trace.index.returns.get(scope, len(trace))
    bindings = list(_bindings(trace, scope, name))
    ends = [step for step, _ in bindings[1:]] + [last]
    for (start, event), end in zip(bindings, ends, strict=False):
        if isinstance(event, ev.Set):
            yield start, event.value
            for step in _changes_inside(trace, event.value, start, end):
                yield step, event.value


def references(values: Iterable[Value]) -> Iterator[int]:
    """The objects that these values refer to directly, or through tuples."""
    for value in values:
        if type(value) is Ref:
            yield value.id
        elif type(value) is Group:
            yield from references(value.items)


def stored_by(change: ev.Event) -> list[Value]:
    """The keys and values that a change puts into its target."""
    match change:
        case ev.Set(_, key, value):
            return [key, value]
        case ev.Splice(items=items):
            return items
        case ev.Batch(_, edits):
            return [value for edit in edits for value in stored_by(edit)]
    return []


def _bindings(trace: Trace, scope: int, name: str) -> Iterator[tuple[int, ev.Set | ev.Delete]]:
    call = trace.index.birth(scope)
    if not isinstance(call, ev.Call):
        return
    for parameter, value in zip(trace.function_of(scope).parameters, call.args, strict=False):
        if parameter == name:
            yield trace.index.births[scope], ev.Set(scope, name, value)
    for step in trace.index.changes.get(scope, ()):
        event = trace.events[step]
        if isinstance(event, ev.Set | ev.Delete) and event.key == name:
            yield step, event


def _changes_inside(trace: Trace, value: Value, start: int, end: int) -> list[int]:
    """The steps between `start` and `end` that changed an object then reachable from `value`."""
    candidates: set[int] = set()
    seen: set[int] = set()
    todo = list(references([value]))
    while todo:
        if (target := todo.pop()) in seen:
            continue
        seen.add(target)
        steps = trace.index.changes.get(target, [])
        steps = steps[bisect_right(steps, start) : bisect_left(steps, end)]
        candidates.update(steps)
        todo += _children(trace, target, start)
        for step in steps:
            todo += references(stored_by(trace.events[step]))
    return [step for step in sorted(candidates) if _reaches(trace, value, step)]


def _reaches(trace: Trace, value: Value, step: int) -> bool:
    changed = getattr(trace.events[step], "target", None)
    todo = list(references([value]))
    seen = set(todo)
    while todo and changed not in seen:
        fresh = set(_children(trace, todo.pop(), step)) - seen
        seen |= fresh
        todo += fresh
    return changed in seen


def _children(trace: Trace, target: int, step: int) -> list[int]:
    content = trace.index.content(target, step)
    return list(references(content if isinstance(content, list) else [*content, *content.values()]))
