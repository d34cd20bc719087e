"""A recorded value as one short line that is safe to print."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from operator import indexOf
from typing import TYPE_CHECKING, Any

from tracer.trace.abridging import Write, around, fit_exception, joined
from tracer.trace.caching import once_per_run
from tracer.trace.change_path import ChangePath, path_to_change
from tracer.trace.display import MOST_CHARACTERS_PER_CELL, clip, fitting, safe, width_of
from tracer.trace.events import Event, New, Splice
from tracer.trace.header import Language
from tracer.trace.history import references
from tracer.trace.index import Index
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

_Entry = tuple[Value, Value]
_NESTED = (Ref, Group)
_DEEPEST = 6
_MOST_UNNAMED = 6
_MOST_GROUPED = 100
_MOST_WOKEN = 20
_EXACT_FLOATS = 60
"""In less room than this, 0.30000000000000004 reads 0.3."""
_LONGEST_NAME = 200
_FURTHEST_KEY = 1000
_MOST_REMEMBERED = 256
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
    return _Writer(trace, bare).fit(value, step, width, changed)


class Series:
    """Shows values in turn, and reuses an object's text while it is unchanged."""

    def __init__(self, trace: Trace, width: int, *, bare: bool = False) -> None:
        self._writer, self._width = _Writer(trace, bare), width
        self._always = range(len(trace))
        self._known: dict[int, tuple[str, range, int | None]] = {}
        """For each object that was shown of late, its text, its `steps` and its `changed`."""
        self.steps = range(0)
        """The steps after which the latest value reads the same."""

    def show(self, value: Value, step: int, changed: int | None = None) -> str:
        if type(value) is int:
            self.steps = self._always
            return clip(repr(value), self._width)
        known = self._known.get(value.id) if type(value) is Ref else None
        if known and known[2] == changed and step in known[1]:
            self.steps = known[1]
            return known[0]
        writer = self._writer
        text = writer.fit(value, step, self._width, changed)
        self.steps = range(writer.first, writer.end)
        if type(value) is Ref:
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            self._known[value.id] = text, self.steps, changed
        return text


class _Writer:
    """Writes a value. Each method gets the room that is left, and reads little beyond it."""

    def __init__(self, trace: Trace, bare: bool) -> None:
        self._trace, self._index, self._bare = trace, trace.index, bare
        self._notation = notation_of(trace.header.language)

    def fit(self, value: Value, step: int, width: int, changed: int | None) -> str:
        self._step = step
        self._open: list[int | None] = []
        self._path: ChangePath = {}
        self.first, self.end = 0, len(self._index.events)
        """The steps over which nothing that has been read changes."""
        if changed is None or type(value) not in _NESTED:
            return clip(self.write(value, width), width)
        is_large = type(value) is Ref and self._cannot_fit(value, width)
        text = "" if is_large else clip(self.write(value, width), width)
        if is_large or _is_cut(text):
            self._path = path_to_change(self._index, value, changed)
        return clip(self.write(value, width), width) if is_large or self._path else text

    def _cannot_fit(self, ref: Ref, width: int) -> bool:
        """An item takes at least three cells and a dict's entry six, so some need no try."""
        birth = self._index.object_of(ref)
        least = 6 if birth and birth.shape == "dict" else 3
        return len(self._index.content(ref.id, self._step)) > width // least

    def write(self, value: Value, room: int) -> str:
        # The commonest kinds come first, by `type`: `isinstance` is slow to rule out a struct.
        if type(value) is int:
            return repr(value)
        if type(value) is Ref or type(value) is Group:
            return self._nested(value, room)
        if type(value) is TaskRef:
            return self._task(value.id, room)
        if value is None:
            return self._notation.constant(value)
        most = (room if room > 0 else 1) * MOST_CHARACTERS_PER_CELL + 1
        if isinstance(value, str):
            return _string(value[:most], self._trace.header.language, self._bare)
        match value:
            case int():
                return self._notation.constant(value)
            case float():
                rounded = value if room >= _EXACT_FLOATS else float(f"{value:.9g}")
                return self._notation.fraction(rounded)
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
        index, tasks = self._index, _shown_tasks(self._index)
        if task not in tasks:
            name = safe(index.task_names.get(task, "?")[:_LONGEST_NAME])
            tasks[task] = name, is_async_call(index, task)
        name, is_call = tasks[task]
        if not is_call:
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
        target, opened = value.id if type(value) is Ref else None, self._open
        if target is not None and target in opened:
            return "↻"
        if room <= 0 or len(opened) >= _DEEPEST:
            return "…"
        opened.append(target)
        text = self._object(value, room) if isinstance(value, Ref) else self._group(value, room)
        opened.pop()
        return text

    def _group(self, group: Group, room: int) -> str:
        items, size = group.items, len(group.items)
        if group.fields:
            fields = zip(group.fields, items, strict=False)
            return self._record(group.type, fields, size, room)
        if group.type == "frozenset":
            return joined("{", items, self.write, size, "}", room) if size else "frozenset()"
        return joined("(", items, self.write, size, ",)" if size == 1 else ")", room)

    def _object(self, ref: Ref, room: int) -> str:
        if (birth := self._index.object_of(ref)) is None:
            return "…"
        if birth.type.startswith(DEFINITIONS):
            kind = birth.type.replace("<lambda>", "lambda")
            return safe(kind.partition(" ")[2] if len(self._open) > 1 else f"<{kind}>")
        content, change = self._read(ref.id)
        size = len(content)
        if ref.id in self._path and (text := self._around_change(birth, content, change, room)):
            return text
        if isinstance(content, list):
            if 1 < size <= _MOST_GROUPED and self._are_definitions(content):
                return self._functions(content, room)
            if _has_grown(change, size):
                return joined("[", reversed(content), self.write, size, "]", room, backwards=True)
            return joined("[", content, self.write, size, "]", room)
        if birth.shape != "object":
            left, right = self._notation.brackets(birth.shape, safe(birth.type), size)
            return joined(left, content.items(), self._writer_of(birth), size, right, room)
        if is_primitive(birth):
            return self._primitive(birth.type, content, room)
        if is_date(birth):
            return self.write(next(reversed(content.values())), room)
        if is_promise(birth):
            return self._promise(content, room)
        return self._record(birth.type, content.items(), size, room)

    def _around_change(
        self, birth: New, content: Content, change: Event | None, room: int
    ) -> str | None:
        """An object with the entry that has changed kept whole, if it has such an entry."""
        size, (key, inner) = len(content), self._path[birth.target]
        most = room // 3 if room > 0 else 0
        write: Any
        kept: Any
        first: list[Any]
        if isinstance(content, list):
            if inner is None and _has_grown(change, size):
                return None
            if (position := _position(content, key, inner)) is None:
                return None
            left, right, label = "[", "]", f"[{position}]: "
            write, first, kept = self.write, content[:most], content[position]
        elif key not in content or is_date(birth) or is_promise(birth) or is_primitive(birth):
            return None
        else:
            is_near = key != next(reversed(content)) and key in islice(content, _FURTHEST_KEY)
            position = indexOf(content, key) if is_near else size - 1
            left, right = self._notation.brackets(birth.shape, safe(birth.type), size)
            write, first = self._writer_of(birth), [*islice(content.items(), most)]
            label, kept = "", (key, content[key])
        text = around(left, first, write, kept, position, size, right, room)
        return text or f"…{label}{write(kept, room - 1 - len(label))}"

    def _read(self, target: int) -> tuple[Content, Event | None]:
        """An object's content, and its latest change."""
        index, change = self._index, None
        if (steps := index.changes.get(target)) and (done := self._narrow(steps)):
            change = index.events[steps[done - 1]]
        return index.content(target, self._step), change

    def _narrow(self, steps: Sequence[int]) -> int:
        """Note that the text may change at each of these steps, and count those that are past."""
        done = bisect_right(steps, self._step)
        if done and steps[done - 1] > self.first:
            self.first = steps[done - 1]
        if done < len(steps) and steps[done] < self.end:
            self.end = steps[done]
        return done

    def _are_definitions(self, items: list[Value]) -> bool:
        trace = self._trace
        return is_definition(trace, items[0]) and all(is_definition(trace, i) for i in items)

    def _functions(self, items: list[Value], room: int) -> str:
        """Closures of one function all read alike, so they are counted: `[job ×8]`."""
        runs = [(name, len(list(run))) for name, run in groupby(self.write(i, room) for i in items)]
        return f"[{', '.join(name if n == 1 else f'{name} ×{n}' for name, n in runs)}]"

    def _record(self, name: str, pairs: Iterable[_Entry], size: int, room: int) -> str:
        """An object as `Type(field=value)`. Field names are dropped if room is short."""
        if not size:
            return f"<{safe(name)}>"
        fields = list(islice(pairs, room + 1))
        left, right = self._notation.brackets("object", safe(name), size)
        text = joined(left, fields, self._field, size, right, room)
        # A second try at every depth would double the work at each link of a chain.
        if "…" not in text or size > _MOST_UNNAMED or len(self._open) > 2:
            return text
        return joined(left, [item for _, item in fields], self.write, size, right, room)

    def _writer_of(self, birth: New) -> Write[_Entry]:
        """What writes an entry of a set, a dict or an object."""
        if birth.shape == "set":
            return self._member
        if birth.shape == "object":
            return self._field
        return self._property if self._notation.is_record(birth.shape, birth.type) else self._entry

    def _member(self, entry: _Entry, room: int) -> str:
        return self.write(entry[0], room)

    def _field(self, entry: _Entry, room: int) -> str:
        label = safe(str(entry[0])) + self._notation.FIELD
        return label + self.write(entry[1], room - len(label))

    def _property(self, entry: _Entry, room: int) -> str:
        key, value = entry
        if not isinstance(key, str) or not key.isidentifier():
            return self._entry(entry, room)
        label = f"{safe(key)}: "
        return label + self.write(value, room - len(label))

    def _entry(self, entry: _Entry, room: int) -> str:
        label = f"{self.write(entry[0], room)}: "
        return label + self.write(entry[1], room - len(label))

    def _promise(self, fields: Mapping[Value, Value], room: int) -> str:
        state = safe(str(fields.get("state")))
        results = [item for key, item in islice(fields.items(), 2) if key != "state"]
        if not results or results[0] is None:
            return f"<{state}>"
        return f"<{state}: {self.write(results[0], room - len(state) - 4)}>"

    def _primitive(self, kind: str, fields: Mapping[Value, Value], room: int) -> str:
        """A lock, queue or the like: `held by a, 2 waiting`, or `a +2` in a narrow cell."""
        waiting = 0
        woken: list[TaskRef] = []
        for key in WAITING_LISTS:
            if type(tasks := fields.get(key)) is Ref and (waiters := self._read(tasks.id)[0]):
                waiting += len(waiters)
                woken += self._woken(waiters)
        waiting -= len(woken)
        if woken and fields.get("holder", 0) is None and not fields.get("since"):
            for task in woken:
                if not self._index.is_cancelling(task.id, self._step):
                    fields = {"heir": task}
                    break
        long, short = (f", {waiting:,} waiting", f" +{waiting:,}") if waiting else ("", "")
        if not self._bare:
            room -= len(kind) + len(long) + 2
            return f"{safe(kind)}({self._standing(fields, room)}{long})"
        state = self._standing(fields, room - len(short))
        fits = len(self._open) == 1 and width_of(state + long) <= room
        return state + long if fits else state.removeprefix("held by ") + short

    def _woken(self, waiters: Iterable[Value]) -> list[TaskRef]:
        """A task that has been woken stays in asyncio's list of waiters until it runs."""
        index, woken = self._index, []
        for task in islice(waiters, _MOST_WOKEN):
            if type(task) is not TaskRef or (life := index.lives.get(task.id)) is None:
                break
            self._narrow(life.steps)
            if cancels := index.cancels.get(task.id):
                self._narrow(cancels)
            if life.status_at(self._step) == "ready":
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


@once_per_run
def _shown_tasks(_: Index) -> dict[int, tuple[str, bool]]:
    """The name of each task that has been shown, and whether it is an async function's call."""
    return {}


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
