"""A recorded value as one short line that is safe to print."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby, islice
from typing import TYPE_CHECKING

from tracer.trace.display import MOST_CHARACTERS_PER_CELL, clip, count, fitting, safe, width_of
from tracer.trace.events import Event, Splice
from tracer.trace.kinds import DEFINITIONS, WAITING_LISTS, is_definition, is_primitive, is_promise
from tracer.trace.replay import Content
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref, TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_DEEPEST = 6
_MOST_UNNAMED = 6
_MOST_GROUPED = 100
_EXACT_FLOATS = 60
"""In less room than this, 0.30000000000000004 reads 0.3."""
_LEAST_ROOM = 24
"""A part of a container is written in at least this, and then cut, so that its start shows."""
_WORD = re.compile(r"(?!(None|True|False|nan|inf)$)[^\W\d_][-\w./@]*")
"""A string that cannot be taken for anything else without its quotes."""


def show(trace: Trace, value: Value, step: int, width: int = 60, *, bare: bool = False) -> str:
    """A value as it stood after `step`, in at most `width` cells, however large it is.

    With `bare`, strings that are plain words go without their quotes.
    """
    return clip(_Writer(trace, step, bare).write(value, width), width)


class Series:
    """Shows one column's values in turn, and reuses the text while a container is unchanged."""

    def __init__(self, trace: Trace, width: int, *, bare: bool = False) -> None:
        self._trace, self._width, self._bare = trace, width, bare
        self._last: tuple[Value, range, str] = None, range(0), ""

    def show(self, value: Value, step: int) -> str:
        last, steps, text = self._last
        if type(value) is not Ref or value != last or step not in steps:
            writer = _Writer(self._trace, step, self._bare)
            text = clip(writer.write(value, self._width), self._width)
            self._last = value, range(writer.first, writer.end), text
        return text


class _Writer:
    """Writes one value. Each method gets the room that is left, and reads little beyond it."""

    def __init__(self, trace: Trace, step: int, bare: bool) -> None:
        self._trace, self._step, self._bare = trace, step, bare
        self._open: list[int | None] = []
        self.first, self.end = 0, len(trace.events)
        """The steps over which nothing that has been read changes."""

    def write(self, value: Value, room: int) -> str:
        if value is None or isinstance(value, int):
            return repr(value)
        most = max(room, 1) * MOST_CHARACTERS_PER_CELL + 1
        match value:
            case str():
                text = value[:most]
                return text if self._bare and _WORD.fullmatch(text) else safe(repr(text))
            case float():
                return repr(value) if room >= _EXACT_FLOATS else repr(float(f"{value:.9g}"))
            case Ref() | Group():
                return self._nested(value, room)
            case TaskRef(task):
                name = safe(self._trace.task_names.get(task, "?")[:most])
                return name if self._bare or self._open else f"<task {name}>"
            case Opaque(text) if self._open and is_definition(self._trace, value):
                return safe(text[:most].partition(" ")[2].removesuffix(">"))
            case Opaque(text) | Literal(text):
                return safe(text[:most])
            case Cut(kind, head, size):
                mark = f"… ({size:,} in all)"
                start = safe(repr(head)[:-1] if kind == "str" else head)
                return fitting(start, max(room - len(mark), 4)) + mark

    def _nested(self, value: Ref | Group, room: int) -> str:
        target = value.id if isinstance(value, Ref) else None
        if target is not None and target in self._open:
            return "↻"
        if room <= 0 or len(self._open) >= _DEEPEST:
            return "…"
        self._open.append(target)
        text = self._group(value, room) if isinstance(value, Group) else self._object(value, room)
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
            return safe(birth.type.partition(" ")[2] if len(self._open) > 1 else f"<{birth.type}>")
        content, change = self._read(ref.id)
        size = len(content)
        if isinstance(content, list):
            if 1 < size <= _MOST_GROUPED and all(is_definition(self._trace, i) for i in content):
                return self._functions(content, room)
            if type(change) is Splice and change.start < change.start + len(change.items) == size:
                # It has just grown at its end, so that is the part to show.
                newest_first = (self._part("", item) for item in reversed(content))
                return _joined("[", newest_first, size, "]", room, backwards=True)
            return self._items("[", content, size, "]", room)
        if birth.shape == "set":
            return self._items("{", content, size, "}", room) if size else "set()"
        if birth.shape == "dict":
            entries = (self._entry(key, item) for key, item in content.items())
            return _joined("{", entries, size, "}", room)
        if is_promise(birth):
            return self._promise(content, room)
        if is_primitive(birth):
            return self._primitive(birth.type, content, room)
        return self._record(birth.type, content.items(), size, room)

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
        return _joined(left, (self._part("", item) for item in items), size, right, room)

    def _functions(self, items: list[Value], room: int) -> str:
        """Closures of one function all read alike, so they are counted: `[job ×8]`."""
        runs = [(name, len(list(run))) for name, run in groupby(self.write(i, room) for i in items)]
        return f"[{', '.join(name if n == 1 else f'{name} ×{n}' for name, n in runs)}]"

    def _record(self, name: str, pairs: Iterable[tuple[Value, Value]], size: int, room: int) -> str:
        """An object as `Type(field=value)`. Field names are dropped if room is short."""
        if not size:
            return f"<{safe(name)}>"
        fields, left = list(islice(pairs, room + 1)), f"{safe(name)}("
        named = (self._part(f"{safe(str(key))}=", item) for key, item in fields)
        text = _joined(left, named, size, ")", room)
        # A second try at every depth would double the work at each link of a chain.
        if "…" not in text or size > _MOST_UNNAMED or len(self._open) > 2:
            return text
        return self._items(left, (item for _, item in fields), size, ")", room)

    def _part(self, prefix: str, value: Value) -> Callable[[int], str]:
        return lambda room: prefix + self.write(value, room - len(prefix))

    def _entry(self, key: Value, value: Value) -> Callable[[int], str]:
        return lambda room: self._part(f"{self.write(key, room)}: ", value)(room)

    def _promise(self, fields: Mapping[Value, Value], room: int) -> str:
        state = safe(str(fields.get("state")))
        results = [item for key, item in islice(fields.items(), 2) if key != "state"]
        if not results or results[0] is None:
            return f"<{state}>"
        return f"<{state}: {self.write(results[0], room - len(state) - 4)}>"

    def _primitive(self, kind: str, fields: Mapping[Value, Value], room: int) -> str:
        """A lock, queue or the like: `held by a, 2 waiting`, or `a +2` in a narrow cell."""
        lists = (tasks for key in WAITING_LISTS if isinstance(tasks := fields.get(key), Ref))
        waiting = sum(len(self._read(tasks.id)[0]) for tasks in lists)
        long, short = (f", {waiting:,} waiting", f" +{waiting:,}") if waiting else ("", "")
        if not self._bare:
            room -= len(kind) + len(long) + 2
            return f"{safe(kind)}({self._standing(fields, room)}{long})"
        state = self._standing(fields, room - len(short))
        fits = len(self._open) == 1 and width_of(state + long) <= room
        return state + long if fits else state.removeprefix("held by ") + short

    def _standing(self, fields: Mapping[Value, Value], room: int) -> str:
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


def _joined(
    left: str,
    parts: Iterable[Callable[[int], str]],
    size: int,
    right: str,
    room: int,
    *,
    backwards: bool = False,
) -> str:
    """As many parts as fit, then the number of the others: `[1, 2, …+98]`.

    With `backwards` the parts come last first, which gives `[…+98, 99, 100]`.
    """

    def whole(*texts: str) -> str:
        return left + ", ".join(texts[::-1] if backwards else texts) + right

    shown: list[str] = []
    left_over = room - width_of(left) - len(right)
    for part in parts:
        shown.append(part(max(left_over, _LEAST_ROOM)))
        left_over -= width_of(shown[-1]) + 2
        if left_over < -2:
            break
    else:
        return whole(*shown)
    if size == 1:
        return left + clip(shown[0], max(room - width_of(left) - len(right), 1)) + right
    while True:
        last = shown.pop()
        left_over += width_of(last) + 2
        mark = f"…+{size - len(shown):,}"
        if len(mark) <= left_over or not shown:
            break
    if shown:
        return whole(*shown, mark)
    if (last_room := left_over - len(others := f"…+{size - 1:,}") - 2) >= _LEAST_ROOM // 3:
        return whole(clip(last, last_room), others)
    return left + ("…" if left.endswith("(") else count(size, "item")) + right
