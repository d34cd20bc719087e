"""A recorded value as one short line that is safe to print."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import groupby, islice
from operator import indexOf
from typing import TYPE_CHECKING

from tracer.trace.abridging import Part, around, fit_exception, joined
from tracer.trace.change_path import ChangePath, path_to_change
from tracer.trace.display import MOST_CHARACTERS_PER_CELL, clip, fitting, safe, width_of
from tracer.trace.events import Event, New, Splice
from tracer.trace.header import Language
from tracer.trace.history import references
from tracer.trace.kinds import (
    DEFINITIONS,
    WAITING_LISTS,
    is_date,
    is_definition,
    is_primitive,
    is_promise,
)
from tracer.trace.languages import notation_of
from tracer.trace.replay import Content
from tracer.trace.settlement import is_async_call, settlement_of
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref, TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_NESTED = (Ref, Group)
_DEEPEST = 6
_MOST_UNNAMED = 6
_MOST_GROUPED = 100
_MOST_WOKEN = 20
_EXACT_FLOATS = 60
"""In less room than this, 0.30000000000000004 reads 0.3."""
_LONGEST_NAME = 200
_FURTHEST_KEY = 1000
_EXCEPTION = re.compile(r"[A-Z]\w*\(.*\)")


def show(
    trace: Trace,
    value: Value,
    step: int,
    width: int = 60,
    *,
    bare: bool = False,
    changed: int | None = None,
) -> str:
    """A value as it stood after `step`, in at most `width` cells, however large it is.

    With `bare`, strings that are plain words go without their quotes. If the value has to be cut,
    the part that step `changed` stored in it stays.
    """
    if type(value) is int:
        return clip(repr(value), width)
    return _Writer(trace, step, bare).fit(value, width, changed)


class Series:
    """Shows one column's values in turn, and reuses the text while a container is unchanged."""

    def __init__(self, trace: Trace, width: int, *, bare: bool = False) -> None:
        self._trace, self._width, self._bare = trace, width, bare
        self._value: Value = None
        self._changed: int | None = None
        self._text = ""
        self.steps = range(0)
        """The steps after which the latest value reads the same."""

    def show(self, value: Value, step: int, changed: int | None = None) -> str:
        if type(value) is int:
            self._value, self.steps = value, range(len(self._trace.events))
            return clip(repr(value), self._width)
        if value is not self._value or changed != self._changed or step not in self.steps:
            writer = _Writer(self._trace, step, self._bare)
            self._text = writer.fit(value, self._width, changed)
            self._value, self._changed, self.steps = value, changed, range(writer.first, writer.end)
        return self._text


class _Writer:
    """Writes one value. Each method gets the room that is left, and reads little beyond it."""

    def __init__(self, trace: Trace, step: int, bare: bool) -> None:
        self._trace, self._step, self._bare = trace, step, bare
        self._notation = notation_of(trace.header.language)
        self._open: list[int | None] = []
        self.first, self.end = 0, len(trace.events)
        """The steps over which nothing that has been read changes."""
        self._path: ChangePath = {}

    def fit(self, value: Value, width: int, changed: int | None) -> str:
        if changed is None or type(value) not in _NESTED:
            return clip(self.write(value, width), width)
        is_large = type(value) is Ref and self._cannot_fit(value, width)
        text = "" if is_large else clip(self.write(value, width), width)
        if is_large or _is_cut(text):
            self._path = path_to_change(self._trace.index, value, changed)
        return clip(self.write(value, width), width) if is_large or self._path else text

    def _cannot_fit(self, ref: Ref, width: int) -> bool:
        """An item takes at least three cells and a dict's entry six, so some need no try."""
        birth = self._trace.index.object_of(ref)
        least = 6 if birth and birth.shape == "dict" else 3
        return len(self._read(ref.id)[0]) > width // least

    def write(self, value: Value, room: int) -> str:
        # The commonest kinds come first, by `type`: `isinstance` is slow to rule out a struct.
        if type(value) is int:
            return repr(value)
        if type(value) is Ref or type(value) is Group:
            return self._nested(value, room)
        most = (room if room > 0 else 1) * MOST_CHARACTERS_PER_CELL + 1
        match value:
            case str():
                return _string(value[:most], self._trace.header.language, self._bare)
            case None | int():
                return self._notation.constant(value)
            case float():
                rounded = value if room >= _EXACT_FLOATS else float(f"{value:.9g}")
                return self._notation.fraction(rounded)
            case TaskRef(task):
                return self._task(task, room)
            case Opaque(text) if is_definition(self._trace, value):
                text = safe(text[:most].replace("<lambda>", "lambda"))
                return text.partition(" ")[2].removesuffix(">") if self._open else text
            case Opaque(text) if len(text) > room and _EXCEPTION.fullmatch(text):
                return fit_exception(safe(text), room)
            case Opaque(text) | Literal(text):
                return safe(text[:most])
            case Cut(kind, head, size):
                mark = f"… ({size:,} in all)"
                start = safe(repr(head)[:-1] if kind == "str" else head)
                return fitting(start, max(room - len(mark), 4)) + mark
        return "…"

    def _task(self, task: int, room: int) -> str:
        """A task reads as its name. The call of an async function is a promise, and has a state."""
        index = self._trace.index
        name = safe(self._trace.task_names.get(task, "?")[:_LONGEST_NAME])
        if not is_async_call(index, task):
            return name if self._bare or self._open else f"<task {name}>"
        end = settlement_of(index, TaskRef(task))
        if end is None or self._step < end.step:
            self.end = min(self.end, end.step) if end else self.end
            return f"<{name} pending>"
        self.first = max(self.first, end.step)
        state = f"{name} {'rejected' if end.has_failed else 'fulfilled'}"
        if end.value is None or self._open or type(end.value) is TaskRef:
            return f"<{state}>"
        return f"<{state}: {self.write(end.value, room - len(state) - 4)}>"

    def _nested(self, value: Ref | Group, room: int) -> str:
        target = value.id if type(value) is Ref else None
        if target is not None and target in self._open:
            return "↻"
        if room <= 0 or len(self._open) >= _DEEPEST:
            return "…"
        self._open.append(target)
        text = self._object(value, room) if isinstance(value, Ref) else self._group(value, room)
        self._open.pop()
        return text

    def _group(self, group: Group, room: int) -> str:
        size = len(group.items)
        if group.fields:
            fields = zip(group.fields, group.items, strict=False)
            return self._record(group.type, fields, size, room)
        if group.type == "frozenset":
            return self._items("{", group.items, size, "}", room) if size else "frozenset()"
        return self._items("(", group.items, size, ",)" if size == 1 else ")", room)

    def _object(self, ref: Ref, room: int) -> str:
        if not (birth := self._trace.index.object_of(ref)):
            return "…"
        if birth.type.startswith(DEFINITIONS):
            kind = birth.type.replace("<lambda>", "lambda")
            return safe(kind.partition(" ")[2] if len(self._open) > 1 else f"<{kind}>")
        content, change = self._read(ref.id)
        size = len(content)
        if ref.id in self._path and (text := self._around_change(birth, content, change, room)):
            return text
        if isinstance(content, list):
            if 1 < size <= _MOST_GROUPED and all(map(partial(is_definition, self._trace), content)):
                return self._functions(content, room)
            if _has_grown(change, size):
                newest_first = (self._part("", item) for item in reversed(content))
                return joined("[", newest_first, size, "]", room, backwards=True)
            return self._items("[", content, size, "]", room)
        left, right = self._notation.brackets(birth.shape, safe(birth.type), size)
        if birth.shape == "set":
            return self._items(left, content, size, right, room)
        if birth.shape == "dict":
            is_record = self._notation.is_record(birth.shape, birth.type)
            entries = (self._entry(key, item, is_record) for key, item in content.items())
            return joined(left, entries, size, right, room)
        if is_date(birth):
            return self.write(next(reversed(content.values())), room)
        if is_promise(birth):
            return self._promise(content, room)
        if is_primitive(birth):
            return self._primitive(birth.type, content, room)
        return self._record(birth.type, content.items(), size, room)

    def _around_change(
        self, birth: New, content: Content, change: Event | None, room: int
    ) -> str | None:
        """An object with the entry that has changed kept whole, if it has such an entry."""
        size, (key, inner) = len(content), self._path[birth.target]
        left, right = self._notation.brackets(birth.shape, safe(birth.type), size)
        if isinstance(content, list):
            position = _position(content, key, inner)
            if position is None or (inner is None and _has_grown(change, size)):
                return None
            left, right, label = "[", "]", f"[{position}]: "
            kept, parts = self._part("", content[position]), (self._part("", i) for i in content)
        elif key not in content or is_date(birth) or is_promise(birth) or is_primitive(birth):
            return None
        else:
            is_near = key != next(reversed(content)) and key in islice(content, _FURTHEST_KEY)
            position = indexOf(content, key) if is_near else size - 1
            label, kept = "", self._field(birth, key, content[key])
            parts = (self._field(birth, *entry) for entry in content.items())
        near = list(islice(parts, max(room // 3, 0)))
        before, after = (near, position), (near[position + 1 :], size - position - 1)
        text = around(left, before, kept, after, right, room)
        return text or f"…{label}{kept(room - 1 - len(label))}"

    def _field(self, birth: New, key: Value, value: Value) -> Part:
        if birth.shape == "object":
            return self._part(f"{safe(str(key))}{self._notation.FIELD}", value)
        if birth.shape == "set":
            return self._part("", key)
        return self._entry(key, value, self._notation.is_record(birth.shape, birth.type))

    def _read(self, target: int) -> tuple[Content, Event | None]:
        """An object's content, and its latest change."""
        index, change = self._trace.index, None
        steps = index.changes.get(target, ())
        if done := bisect_right(steps, self._step):
            self.first, change = max(self.first, steps[done - 1]), index.events[steps[done - 1]]
        if done < len(steps):
            self.end = min(self.end, steps[done])
        return index.content(target, self._step), change

    def _items(self, left: str, items: Iterable[Value], size: int, right: str, room: int) -> str:
        return joined(left, (self._part("", item) for item in items), size, right, room)

    def _functions(self, items: list[Value], room: int) -> str:
        """Closures of one function all read alike, so they are counted: `[job ×8]`."""
        runs = [(name, len(list(run))) for name, run in groupby(self.write(i, room) for i in items)]
        return f"[{', '.join(name if n == 1 else f'{name} ×{n}' for name, n in runs)}]"

    def _record(self, name: str, pairs: Iterable[tuple[Value, Value]], size: int, room: int) -> str:
        """An object as `Type(field=value)`. Field names are dropped if room is short."""
        if not size:
            return f"<{safe(name)}>"
        fields, sign = list(islice(pairs, room + 1)), self._notation.FIELD
        left, right = self._notation.brackets("object", safe(name), size)
        named = (self._part(f"{safe(str(key))}{sign}", item) for key, item in fields)
        text = joined(left, named, size, right, room)
        # A second try at every depth would double the work at each link of a chain.
        if "…" not in text or size > _MOST_UNNAMED or len(self._open) > 2:
            return text
        return self._items(left, (item for _, item in fields), size, right, room)

    def _part(self, prefix: str, value: Value) -> Part:
        if not prefix:
            return partial(self.write, value)
        return lambda room: prefix + self.write(value, room - len(prefix))

    def _entry(self, key: Value, value: Value, is_field: bool) -> Part:
        if is_field and isinstance(key, str) and key.isidentifier():
            return self._part(f"{safe(key)}: ", value)

        def entry(room: int) -> str:
            label = f"{self.write(key, room)}: "
            return label + self.write(value, room - len(label))

        return entry

    def _promise(self, fields: Mapping[Value, Value], room: int) -> str:
        state = safe(str(fields.get("state")))
        results = [item for key, item in islice(fields.items(), 2) if key != "state"]
        if not results or results[0] is None:
            return f"<{state}>"
        return f"<{state}: {self.write(results[0], room - len(state) - 4)}>"

    def _primitive(self, kind: str, fields: Mapping[Value, Value], room: int) -> str:
        """A lock, queue or the like: `held by a, 2 waiting`, or `a +2` in a narrow cell."""
        lists = (tasks for key in WAITING_LISTS if isinstance(tasks := fields.get(key), Ref))
        waiters = [self._read(tasks.id)[0] for tasks in lists]
        woken = [task for tasks in waiters for task in self._woken(tasks)]
        waiting = sum(map(len, waiters)) - len(woken)
        heirs = (task for task in woken if not self._trace.index.is_cancelling(task.id, self._step))
        if (
            fields.get("holder", 0) is None
            and not fields.get("since")
            and (heir := next(heirs, None))
        ):
            fields = {"heir": heir}
        long, short = (f", {waiting:,} waiting", f" +{waiting:,}") if waiting else ("", "")
        if not self._bare:
            room -= len(kind) + len(long) + 2
            return f"{safe(kind)}({self._standing(fields, room)}{long})"
        state = self._standing(fields, room - len(short))
        fits = len(self._open) == 1 and width_of(state + long) <= room
        return state + long if fits else state.removeprefix("held by ") + short

    def _woken(self, waiters: Iterable[Value]) -> list[TaskRef]:
        """A task that has been woken stays in asyncio's list of waiters until it runs."""
        index, woken = self._trace.index, []
        for task in islice(waiters, _MOST_WOKEN):
            self.first, self.end = self._step, self._step + 1
            if type(task) is not TaskRef or task.id not in index.lives:
                break
            if index.lives[task.id].status_at(self._step) == "ready":
                woken.append(task)
            elif not index.cancels:  # Only a cancellation wakes a waiter out of turn.
                break
        return woken

    def _standing(self, fields: Mapping[Value, Value], room: int) -> str:
        if "heir" in fields:
            return f"kept for {self.write(fields['heir'], room)}"
        if fields.get("holder") is not None:
            return f"held by {self.write(fields['holder'], room)}"
        if "holder" in fields:
            return "held" if fields.get("since") else "free"
        if "value" in fields:
            return f"{self.write(fields['value'], room)} free"
        if "set" in fields:
            return "set" if fields["set"] else "not set"
        if "parties" in fields:
            return f"for {self.write(fields['parties'], room)}"
        return self.write(fields.get("items", fields.get("lock")), room)


@lru_cache(maxsize=4096)
def _string(text: str, language: Language, bare: bool) -> str:
    """A string in quotes. With `bare`, a plain word goes without."""
    return text if bare and notation_of(language).is_bare_word(text) else safe(repr(text))


def _is_cut(text: str) -> bool:
    return "…" in text or text[-7:-1].endswith((" item", " items"))


def _has_grown(change: Event | None, size: int) -> bool:
    """Whether a list has just grown at its end, which is then the part to show."""
    return type(change) is Splice and change.start < change.start + len(change.items) == size


def _position(items: list[Value], hint: Value, inner: int | None) -> int | None:
    """Where a list holds what has changed. An object may have moved since it was put there."""
    position = hint if type(hint) is int and 0 <= hint < len(items) else None
    if inner is None or (position is not None and inner in references([items[position]])):
        return position
    return items.index(Ref(inner)) if Ref(inner) in items else None
