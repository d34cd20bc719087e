"""A change of state in words: `sets peak to 2`, `adds 'b' to finished`, `acquires lock`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracer.trace import events as ev
from tracer.trace.display import count, is_definition, is_primitive, is_promise, safe, show
from tracer.trace.rows.sight import Sight
from tracer.trace.values import TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_VALUE = 30


def change_words(trace: Trace, change: ev.Change, step: int, name: str | None = None) -> str:
    """`name` is what to call the object if the running code has no name for it."""
    birth = trace.index.birth(change.target)
    words = _Words(trace, step)
    if not isinstance(birth, ev.New):
        return words.variable(change)
    name = words.sight.name_of(change.target) or name or f"a {safe(birth.type.lower())}"
    if is_promise(birth):
        return words.promise(change.target, name)
    if is_primitive(birth):
        return words.primitive(change, name)
    return words.container(change, birth, name)


class _Words:
    def __init__(self, trace: Trace, step: int) -> None:
        self._trace, self._step = trace, step
        self.sight = Sight(trace, step)

    def variable(self, change: ev.Change) -> str:
        match change:
            case ev.Set(_, key, value):
                verb = "defines {}" if is_definition(self._trace, value) else "sets {} to {}"
                return verb.format(safe(str(key)), self._show(value))
            case ev.Delete(_, key):
                return f"deletes {safe(str(key))}"
        return "changes its variables"

    def promise(self, target: int, name: str) -> str:
        state = self.sight.fields(target).get("state")
        failed = state == "rejected" or "exception" in self.sight.fields(target)
        return (
            f"{'cancels' if state == 'cancelled' else 'rejects' if failed else 'resolves'} {name}"
        )

    def primitive(self, change: ev.Change, name: str) -> str:
        edits = change.edits if isinstance(change, ev.Batch) else [change]
        fields = {edit.key: edit.value for edit in edits if isinstance(edit, ev.Set)}
        if "holder" in fields:
            return f"{'releases' if fields['holder'] is None else 'acquires'} {name}"
        if "set" in fields:
            return f"{'sets' if fields['set'] else 'clears'} {name}"
        for key, fewer, more in (
            ("value", "acquires {}", "releases {}"),
            ("unfinished", "marks an item of {} done", ""),
        ):
            now, before = fields.get(key), self._before(change.target, key)
            if isinstance(now, int) and isinstance(before, int):
                return (fewer if now < before else more).format(name) or f"changes {name}"
        return f"changes {name}"

    def container(self, change: ev.Change, birth: ev.New, name: str) -> str:
        match change:
            case ev.Set(_, key, _) if birth.shape == "set":
                return f"adds {self._show(key)} to {name}"
            case ev.Set(_, key, value):
                return f"sets {self.sight.path(name, birth, key)} to {self._show(value)}"
            case ev.Delete(_, key):
                return f"removes {self._show(key)} from {name}"
            case ev.Splice(_, _, 0, items):
                return f"adds {self._items(items[:1], len(items))} to {name}"
            case ev.Splice(target, start, removed, []):
                before = self._trace.index.content(target, self._step - 1)
                gone = before[start : start + 1] if isinstance(before, list) else []
                return f"takes {self._items(gone, removed)} from {name}"
            case ev.Clear():
                return f"empties {name}"
        return f"changes {name}"

    def _items(self, first: Sequence[Value], total: int) -> str:
        return self._show(first[0]) if total == 1 and first else count(total, "item")

    def _before(self, target: int, key: str) -> Value:
        content = self._trace.index.content(target, self._step - 1)
        return content.get(key) if isinstance(content, dict) else None

    def _show(self, value: Value) -> str:
        text = show(self._trace, value, self._step, _VALUE, bare=isinstance(value, TaskRef))
        return (
            text.partition(" ")[2].removesuffix(">") if is_definition(self._trace, value) else text
        )
