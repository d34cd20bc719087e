"""A change of state in words: `sets peak to 2`, `adds 'b' to finished`, `acquires lock`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracer.table.name_resolution import NameResolver
from tracer.trace import events as ev
from tracer.trace.display import count, safe
from tracer.trace.history import edits_of
from tracer.trace.kinds import is_definition, is_primitive, is_promise
from tracer.trace.show import show
from tracer.trace.values import TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_VALUE = 40
_COUNTS = {"value": ("acquires {}", "releases {}"), "unfinished": ("calls {}.task_done()", None)}
"""What it means when each goes down, and up."""


def change_words(trace: Trace, change: ev.Change, step: int, name: str | None = None) -> str:
    """`name` is what to call the object if the running code has no name for it."""
    birth = trace.index.birth(change.target)
    words = _Words(trace, step, change)
    if not isinstance(birth, ev.New):
        return words.variable(change)
    name = words.resolver.name_of(change.target) or name or f"a {safe(birth.type.lower())}"
    if is_promise(birth):
        return words.promise(change.target, name)
    if is_primitive(birth):
        return (_primitive_verb(trace, change, step) or "changes {}").format(name)
    return words.container(change, birth, name)


def fields_set(change: ev.Change) -> dict[Value, Value]:
    return {edit.key: edit.value for edit in edits_of(change) if isinstance(edit, ev.Set)}


def _growth(change: ev.Change) -> int:
    """By how much a list grows, when `heappush` or the like also moves its items about."""
    return sum(len(e.items) - e.removed for e in edits_of(change) if isinstance(e, ev.Splice))


def is_coordination(trace: Trace, change: ev.Change, step: int) -> bool:
    """Whether a change takes or gives up a lock, or the like: worth telling, watched or not."""
    birth = trace.index.birth(change.target)
    is_library = isinstance(birth, ev.New) and is_primitive(birth)
    return is_library and _primitive_verb(trace, change, step) is not None


def _primitive_verb(trace: Trace, change: ev.Change, step: int) -> str | None:
    fields, before = fields_set(change), trace.index.fields(change.target, step - 1)
    if "holder" in fields:
        return "releases {}" if fields["holder"] is None else "acquires {}"
    if "set" in fields:
        return "sets {}" if fields["set"] else "clears {}"
    for key, (fewer, more) in _COUNTS.items():
        if isinstance(new := fields.get(key), int) and isinstance(old := before.get(key), int):
            return fewer if new < old else more
    return None


class _Words:
    def __init__(self, trace: Trace, step: int, change: ev.Change) -> None:
        self._trace, self._step = trace, step
        # Read before anything else is, as going back in a large container costs a copy of it.
        self._removed: list[Value] = []
        if isinstance(change, ev.Splice) and change.removed:
            before = trace.index.content(change.target, step - 1)
            if isinstance(before, list):
                self._removed = before[change.start : change.start + 1]
        self.resolver = NameResolver(trace, step)

    def variable(self, change: ev.Change) -> str:
        match change:
            case ev.Set(_, key, value):
                verb = "defines {}" if is_definition(self._trace, value) else "sets {} to {}"
                return verb.format(safe(str(key)), self._show(value))
            case ev.Delete(_, key):
                return f"deletes {safe(str(key))}"
        return "changes its variables"

    def promise(self, target: int, name: str) -> str:
        fields = self.resolver.fields(target)
        if fields.get("state") == "cancelled":
            return f"cancels {name}"
        has_failed = fields.get("state") == "rejected" or "exception" in fields
        return f"rejects {name}" if has_failed else f"resolves {name}"

    def container(self, change: ev.Change, birth: ev.New, name: str) -> str:
        match change:
            case ev.Set(_, key, _) if birth.shape == "set":
                return f"adds {self._show(key)} to {name}"
            case ev.Set(_, key, value):
                return f"sets {self.resolver.path(name, birth, key)} to {self._show(value)}"
            case ev.Delete(_, key):
                return f"removes {self._show(key)} from {name}"
            case ev.Splice(_, _, 0, items):
                return f"adds {self._items(items[:1], len(items))} to {name}"
            case ev.Splice(_, _, removed, []):
                return f"takes {self._items(self._removed, removed)} from {name}"
            case ev.Splice() | ev.Batch() if growth := _growth(change):
                some = count(abs(growth), "item")
                return f"adds {some} to {name}" if growth > 0 else f"takes {some} from {name}"
            case ev.Clear():
                return f"empties {name}"
        return f"changes {name}"

    def _items(self, first: Sequence[Value], total: int) -> str:
        return self._show(first[0]) if total == 1 and first else count(total, "item")

    def _show(self, value: Value) -> str:
        text = show(self._trace, value, self._step, _VALUE, bare=isinstance(value, TaskRef))
        return (
            text.partition(" ")[2].removesuffix(">") if is_definition(self._trace, value) else text
        )
