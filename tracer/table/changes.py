"""A change of state in words: `sets peak to 2`, `adds 'b' to finished`, `acquires lock`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from tracer.table.name_resolution import NameResolver
from tracer.table.source import mentions
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.display import clip, count, indefinite, safe
from tracer.trace.history import edits_of
from tracer.trace.index import Index
from tracer.trace.kinds import is_definition, is_primitive, is_promise
from tracer.trace.show import show
from tracer.trace.values import Ref, TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_VALUE = 40
_MOST_COMPARED = 200
_REASON = 240
_SETTLING: dict[Value, str] = {
    "fulfilled": "fulfils {}",
    "rejected": "rejects {}",
    "done": "resolves {}",
    "failed": "fails {}",
    "cancelled": "cancels {}",
}
_HANDLING = r"with [^(]*$|acquire\(|release\(|set\(|clear\(|task_done\(|set_result|set_exception"


def change_words(trace: Trace, change: ev.Change, step: int) -> str:
    """What any change does, to a variable, a container, a lock or a promise."""
    return coordination_words(trace, change, step, None) or edit_words(trace, change, step)


def edit_words(trace: Trace, change: ev.Change, step: int, name: str | None = None) -> str:
    """A change as plain data. `name` is for an object that the running code has no name for."""
    birth = trace.index.birth(change.target)
    words = _Words(trace, step, change)
    if type(birth) is not ev.New:
        return words.variable(change)
    if birth.type.startswith(ev.ATTRIBUTES_OF):
        name = safe(birth.type.removeprefix(ev.ATTRIBUTES_OF))
    name = words.resolver.name_of(change.target) or name or indefinite(safe(birth.type.lower()))
    if is_promise(birth) or is_primitive(birth):
        return f"changes {name}"
    return words.container(change, birth, name)


def fields_set(change: ev.Change) -> dict[Value, Value]:
    if type(change) is ev.Set:
        return {change.key: change.value}
    return {edit.key: edit.value for edit in edits_of(change) if type(edit) is ev.Set}


def _growth(change: ev.Change) -> int:
    """By how much a list grows, when `heappush` or the like also moves its items about."""
    return sum(len(e.items) - e.removed for e in edits_of(change) if type(e) is ev.Splice)


def is_implicit(index: Index, delete: ev.Delete, step: int) -> bool:
    """Whether a variable goes only because its `except Error as name` block ends."""
    is_variable = isinstance(index.birth(delete.target), ev.Call)
    return is_variable and not mentions(index.header, index.spots[step], r"del\b")


def coordination_words(trace: Trace, change: ev.Change, step: int, name: str | None) -> str | None:
    """Words for taking a lock, settling a promise or the like, which is told watched or not.

    They are empty for such a change that says nothing, and None for any other change.
    """
    index, target = trace.index, change.target
    birth = index.birth(target)
    if type(birth) is not ev.New:
        return None
    verb: str | None
    if type(change) is ev.Splice and target in _semaphores(index):
        target, verb = _semaphores(index)[target], "acquires {}" if change.items else "releases {}"
    elif birth.shape != "object":
        return None
    elif is_promise(birth):
        verb = _settling_verb(trace, change, step)
    elif is_primitive(birth):
        verb = _primitive_verb(trace, change, step)
    else:
        return None
    if not verb:
        return verb
    if name := NameResolver(trace, step).name_of(target) or name:
        return verb.replace("{}", name, 1)
    # What has no name is a library's, unless the line itself handles it.
    kind = cast(ev.New, index.birth(target)).type
    if kind.endswith("Promise") or mentions(index.header, index.spots[step], _HANDLING):
        return verb.replace("{}", indefinite(safe(kind.lower())), 1)
    return ""


@once_per_run
def _semaphores(index: Index) -> dict[int, int]:
    """Each semaphore, by its list of holders. A hand-over changes only that list."""
    births = (index.events[step] for step in index.births.values())
    return {
        holders.id: birth.target
        for birth in births
        if type(birth) is ev.New and birth.type.endswith("Semaphore") and is_primitive(birth)
        for key, holders in pairwise(birth.items)
        if key == "holders" and isinstance(holders, Ref)
    }


def _settling_verb(trace: Trace, change: ev.Change, step: int) -> str:
    fields = fields_set(change)
    verb = _SETTLING.get(fields.pop("state", None))
    value = next(iter(fields.values()), None)
    if verb is None or value is None:
        return verb or ""
    room = _VALUE if verb.startswith(("fulfils", "resolves")) else _REASON
    return f"{verb} with {show(trace, value, step, room)}"


def _primitive_verb(trace: Trace, change: ev.Change, step: int) -> str | None:
    fields, before = fields_set(change), trace.index.fields(change.target, step - 1)
    if "holder" in fields:
        return "releases {}" if fields["holder"] is None else "acquires {}"
    if "set" in fields:
        return "sets {}" if fields["set"] else "clears {}"
    for key in ("value", "unfinished"):
        if isinstance(new := fields.get(key), int) and isinstance(old := before.get(key), int):
            if key == "unfinished":
                return "calls {}.task_done()" if new < old else ""
            # A semaphore's holders tell the rest, except for a release that nobody acquired.
            previous = trace.events[step - 1]
            is_told = type(previous) is ev.Splice and previous.target in _semaphores(trace.index)
            return "" if new < old or is_told else "releases {}"
    return None


class _Words:
    def __init__(self, trace: Trace, step: int, change: ev.Change) -> None:
        self._trace, self._step = trace, step
        # Read before anything else is, as going back in a large container costs a copy of it.
        self._removed: list[Value] = []
        if type(change) is ev.Splice and change.removed:
            before = trace.index.content(change.target, step - 1)
            if isinstance(before, list):
                self._removed = before[change.start : change.start + 1]
        self._moved: list[Value] = []
        """The items that a list gains or loses while its others move about, as in a heap."""
        self._growth = _growth(change) if type(change) is ev.Batch else 0
        if abs(self._growth) == 1:  # Of more items, only the number is told.
            before = trace.index.content(change.target, step - 1)
            if len(before) <= _MOST_COMPARED:
                old, new = Counter(before), Counter(trace.index.content(change.target, step))
                more, fewer = (new, old) if self._growth > 0 else (old, new)
                self._moved = [item for item, n in more.items() if n > fewer.get(item, 0)]
        self.resolver = NameResolver(trace, step)

    def variable(self, change: ev.Change) -> str:
        if type(change) is ev.Set:
            name = safe(str(change.key))
            if is_definition(self._trace, change.value):
                return f"defines {name}"
            return f"sets {name} to {self._show(change.value)}"
        if type(change) is ev.Delete:
            return f"deletes {safe(str(change.key))}"
        return "changes its variables"

    def container(self, change: ev.Change, birth: ev.New, name: str) -> str:
        # By `type`, as `match` takes longer to rule out a struct than the words take to write.
        growth = self._growth
        if type(change) is ev.Set:
            if birth.shape == "set":
                return f"adds {self._show(change.key)} to {name}"
            path = self.resolver.path(name, birth, change.key)
            return f"sets {path} to {self._show(change.value)}"
        if type(change) is ev.Splice:
            if not change.removed:
                return f"adds {self._items(change.items, len(change.items))} to {name}"
            if not change.items:
                return f"takes {self._items(self._removed, change.removed)} from {name}"
            growth = len(change.items) - change.removed
        if growth:
            some = self._items(self._moved, abs(growth))
            return f"adds {some} to {name}" if growth > 0 else f"takes {some} from {name}"
        if type(change) is ev.Delete:
            return f"removes {self._show(change.key)} from {name}"
        return f"empties {name}" if type(change) is ev.Clear else f"changes {name}"

    def _items(self, first: Sequence[Value], total: int) -> str:
        return self._show(first[0]) if total == 1 and first else count(total, "item")

    def _show(self, value: Value) -> str:
        if type(value) is TaskRef:
            return clip(safe(self._trace.task_names.get(value.id, "?")), _VALUE)
        text = show(self._trace, value, self._step, _VALUE)
        is_named = type(value) is not int and is_definition(self._trace, value)
        return text.partition(" ")[2].removesuffix(">") if is_named else text
