"""Finds the way from a value down to the part of it that a step changed."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias

from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.history import edits_of, references
from tracer.trace.index import Index
from tracer.trace.replay import first_content
from tracer.trace.values import Group, Ref, Value

ChangePath: TypeAlias = dict[int, tuple[Value, int | None]]
"""For each object on the way, the key that leads on, and the object that is stored under it.

In a list the key is the position at which that object was stored, and it may have moved since.
"""

_MOST_VISITS = 200


def path_to_change(index: Index, root: Value, step: int) -> ChangePath:
    """The way to what a step stored. It is empty if the step changes nothing inside `root`."""
    change: Any = index.events[step]
    if type(change) not in ev.CHANGES:
        return {}
    if type(birth := index.birth(change.target)) is not ev.New:  # It binds a variable.
        return {}
    stores = _stores(change)
    # When a heap or a sort moves many items of a list, no one of them is the change.
    is_reordering = type(change) is ev.Batch and birth.shape == "list" and len(stores) > 1
    is_stored = stores and not is_reordering
    stored: ChangePath = {change.target: (stores[-1][0], None)} if is_stored else {}
    if type(root) is Ref and root.id == change.target:
        return stored
    if not (roots := set(references([root]))):
        return {}
    # The search goes upward: a container may have many items, but an item has few containers.
    todo, seen = deque([(change.target, stored)]), {change.target}
    while todo and len(seen) < _MOST_VISITS:
        target, path = todo.popleft()
        if target in roots:
            return path
        for holder, key in islice(_holders(index).get(target, {}).items(), _MOST_VISITS):
            if holder not in seen:
                seen.add(holder)
                todo.append((holder, {**path, holder: (key, target)}))
    return {}


def latest_change(index: Index, root: Value, since: int, step: int) -> int | None:
    """The last step after `since` that stored something inside a value, if it is near `step`."""
    steps = range(step, max(since, step - _MOST_VISITS), -1)
    return next((each for each in steps if path_to_change(index, root, each)), None)


def _stores(change: ev.Change) -> list[tuple[Value, Value]]:
    stores: list[tuple[Value, Value]] = []
    for edit in edits_of(change):
        if type(edit) is ev.Set:
            stores.append((edit.key, edit.value))
        elif type(edit) is ev.Splice:
            stores += enumerate(edit.items, edit.start)
    return stores


@once_per_run
def _holders(index: Index) -> dict[int, dict[int, Value]]:
    """For each object, those that ever refer to it, each with the latest key that it is under."""
    holders: defaultdict[int, dict[int, Value]] = defaultdict(dict)
    events: Any = index.events

    def note(holder: int, entries: Iterable[tuple[Value, Value]]) -> None:
        for key, value in entries:
            if type(value) is Ref or type(value) is Group:
                for target in references([value]):
                    holders[target][holder] = key

    for holder, born in index.births.items():
        if type(birth := events[born]) is ev.New:
            first = first_content(birth, ())
            note(holder, enumerate(first) if isinstance(first, list) else first.items())
            for step in index.changes.get(holder, ()):
                note(holder, _stores(events[step]))
    return holders
