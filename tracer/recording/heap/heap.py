"""Turns the program's objects into recorded values, and gives each that can change a shadow."""

from __future__ import annotations

import weakref
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from math import isfinite
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import msgspec

from tracer.recording.heap import constants
from tracer.recording.heap.constants import HEAD, INT_BITS
from tracer.recording.heap.kinds import Kind, classify, definition, inherited, is_users, of_class
from tracer.recording.heap.shadows import NODES, Bundle, Held, Shadow, value_of, values_of
from tracer.recording.journal import Journal
from tracer.recording.limits import Limits
from tracer.trace.events import New
from tracer.trace.values import Group, Opaque, Ref, Value

_LONGEST_INLINE_TUPLE = 32
"""A longer one is an object, so that passing it around costs nothing."""
_ROOM_PER_STEP = 40
"""Bytes that large values may take, for each step that the run may take. Then they are cut."""
_ITEM_BYTES = 8
_OBJECT_ITEMS = 4
"""What a new object counts for, beside its items."""
_GLANCE = 20


class _Tie(weakref.ref[Any]):
    __slots__ = ("address", "kept")
    address: int
    kept: list[object]


class Heap:
    def __init__(self, journal: Journal, limits: Limits, modules: Container[str]) -> None:
        self.add = journal.add
        self.modules = modules
        """The names of the user's own modules."""
        self.numbers = count()
        self.alert = False
        """Whether anything can change unseen, so that the program's reads have to be watched."""
        self.has_defaults = False
        """Whether there is a defaultdict, which reading can change."""
        self.lent: set[int] = set()
        """The addresses of lent objects, and of some that have gone: a quick first look."""
        self.confirm: Callable[[Shadow, object], None] = lambda shadow, obj: None
        """Makes sure that a lent object's shadow is up to date."""
        self.epoch = 0
        """Goes up whenever untraced code may have run."""
        self.limits = limits
        self._room = limits.steps * _ROOM_PER_STEP
        self._budget = limits.items
        self._left = limits.text
        self._depth = 0
        self._shadows: dict[int, weakref.ref[Shadow]] = {}
        self._tied: dict[int, _Tie] = {}
        self._capturers: dict[int, Callable[[Any], Held]] = {}
        self._views: list[tuple[type, Callable[[Any], dict[str, object]]]] = []
        self._stand_ins: list[tuple[type, Callable[[Any], Value | None]]] = []
        self._unread: deque[tuple[Shadow, object]] = deque()

    def view(self, cls: type, fields: Callable[[Any], dict[str, object]]) -> None:
        """Record a library's objects as having these attributes. `compare.refresh` re-reads one."""
        self._views.append((cls, fields))

    def stand_in(self, cls: type, write: Callable[[Any], Value | None]) -> None:
        """Record a library's objects as the value that `write` gives, unless that is None."""
        self._stand_ins.append((cls, write))

    def is_traced(self, function: object) -> bool:
        """Whether this is a function of the user's, which records its own changes."""
        return (
            type(function) is FunctionType and function.__globals__.get("__name__") in self.modules
        )

    def find(self, obj: object) -> Shadow | None:
        """An object's shadow, if the trace knows the object."""
        if (reference := self._shadows.get(id(obj))) is None or (shadow := reference()) is None:
            return None
        return None if shadow.lent and shadow.lent != id(type(obj)) else shadow

    def capture(self, obj: Any) -> Any:
        """What a variable or a container now holds. Objects are recorded when first seen."""
        cls = type(obj)
        if cls is int:
            if obj.bit_length() < INT_BITS:
                return obj
        elif cls is str:
            if len(obj) <= HEAD and obj.isascii():
                return obj
        elif obj is None or cls is bool or (cls is float and isfinite(obj)):
            return obj
        elif (known := self._shadows.get(id(obj))) is not None and (shadow := known()) is not None:
            if not shadow.lent:
                return shadow
            if shadow.lent == id(cls):
                self.confirm(shadow, obj)
                return shadow
        return (self._capturers.get(id(cls)) or self._learn(cls))(obj)

    def value(self, obj: Any) -> Value:
        """A value that passes by, such as a result. A large new container is only glanced at."""
        cls = type(obj)
        if (cls is list or cls is dict or cls is set) and len(obj) > _GLANCE and not self.find(obj):
            return constants.cut_container(obj, cls)
        held = self.capture(obj)
        return held.value if type(held) in NODES else held  # type: ignore[no-any-return]

    def key(self, obj: Any) -> Any:
        """Like `capture`, but equal keys come out equal wherever that can be known."""
        cls = type(obj)
        if cls is str or cls is int:
            return self.capture(obj)
        if issubclass(cls, tuple):
            return self._group(obj, self.key)
        if cls is MethodType and type(obj.__func__) is FunctionType:
            return self._bundle("method", (), map(self.capture, (obj.__self__, obj.__name__)))
        options = inherited(cls, "__dataclass_params__")
        if options and options.frozen and options.eq and is_users(cls, self.modules):
            return self._record(obj)
        return self.capture(obj)

    def entries(self, shadow: Shadow, obj: object) -> list[tuple[Held, Held]]:
        """The present content of anything but a list."""
        kind, capture = shadow.kind, self.capture
        entries = kind.read(obj) if kind.read else []
        if kind.shape == "set":
            entries.sort(key=lambda entry: self._order(entry[0]))
        held: list[tuple[Held, Held]] = []
        may_read_alike = False
        for name, value in entries:
            key = capture(name) if type(name) is str else self.key(name)
            if key is not name:
                may_read_alike = True
            held.append((key, capture(value)))
        shadow.ambiguous = may_read_alike and len({value_of(key) for key, _ in held}) < len(held)
        return _told_apart(held) if shadow.ambiguous else held

    def in_order(self, members: Iterable[object]) -> Iterable[object]:
        """A set's members in an order that every run agrees on; anything else as it is."""
        is_set = type(members) is set or type(members) is frozenset
        return sorted(members, key=self._order) if is_set else members

    def adopt(self, obj: object, kind: Kind) -> Shadow:
        """Give an object its number and an empty shadow."""
        number = next(self.numbers)
        shadow = Shadow(Ref(number), number, kind, kind.mirror())
        self._shadows[id(obj)] = weakref.ref(shadow)
        if kind.is_weak:
            self.tie(obj, shadow)
        return shadow

    def tie(self, obj: object, kept: object) -> None:
        """Keep something for as long as `obj` lives."""
        if (tie := self._tied.get(address := id(obj))) is None:
            tie = self._tied[address] = _Tie(obj, self._forget)
            tie.address, tie.kept = address, []
        tie.kept.append(kept)

    def __reduce__(self) -> tuple[object, ...]:
        """Code that is pickled whole takes the heap along, and only ever asks it these."""
        return SimpleNamespace, (), {"alert": False, "has_defaults": False}

    def close(self) -> None:
        self.alert = self.has_defaults = False
        for table in (self._shadows, self._tied, self._capturers, self._views, self._stand_ins):
            table.clear()

    def _forget(self, tie: _Tie) -> None:
        self._tied.pop(tie.address, None)
        self._capturers.pop(tie.address, None)
        if (reference := self._shadows.pop(tie.address, None)) and (shadow := reference()):
            shadow.clear()  # It may be in a cycle, which would outlast the lists in it.

    def _learn(self, cls: type) -> Callable[[Any], Held]:
        self.tie(cls, None)
        capturer = self._capturer(cls)
        if write := next((w for base, w in self._stand_ins if issubclass(cls, base)), None):
            capturer = partial(_first_of, write, capturer)
        self._capturers[id(cls)] = capturer
        return capturer

    def _capturer(self, cls: type) -> Callable[[Any], Held]:
        if writer := constants.writer_for(cls):
            if cls is FunctionType or issubclass(cls, type):
                return partial(self._definition, writer)
            return partial(self._constant, writer)
        kind = classify(cls, self.modules)
        if issubclass(cls, tuple):
            return partial(self._tuple, kind)
        if issubclass(cls, frozenset):
            return lambda obj: self._group(obj, self.key)
        if fields := next((f for base, f in self._views if issubclass(cls, base)), None):
            kind = replace(
                kind, read=lambda obj: list(fields(obj).items()), attribute=None, is_view=True
            )
        if kind.read or kind.is_weak:
            return partial(self._new, kind)
        return lambda _: Opaque(f"<{kind.name}>")

    def _constant(self, writer: constants.Writer, obj: object) -> Held:
        value = writer(obj, self.limits.text if self._room > 0 else min(self.limits.text, HEAD))
        if type(value) is str:
            self._room -= len(value)
        return value

    def _definition(self, writer: constants.Writer, obj: Any) -> Held:
        if type(obj) is FunctionType:
            if self.is_traced(obj):
                return self._new(definition(f"function {obj.__name__}"), obj)
        elif of_class(obj, "__module__") in self.modules and not constants.writer_for(obj):
            return self._new(definition(f"class {of_class(obj, '__name__')}"), obj)
        return self._constant(writer, obj)

    def _tuple(self, kind: Kind, obj: tuple[object, ...]) -> Held:
        if tuple.__len__(obj) > _LONGEST_INLINE_TUPLE:
            return self._new(kind, obj)
        return self._group(obj, self.capture)

    def _group(self, obj: Any, capture: Callable[[object], Held]) -> Held:
        cls = type(obj)
        base: Any = tuple if issubclass(cls, tuple) else frozenset
        if not self._depth:
            self._left = self.limits.text  # Tuples that share tuples can unfold without end.
        self._left -= base.__len__(obj)
        if self._left < 0 or self._depth >= self.limits.depth:
            return constants.cut_container(obj, base)
        items = base.__iter__(obj)
        if base is frozenset:
            return self._bundle("frozenset", (), map(capture, sorted(items, key=self._order)))
        if cls is tuple:
            return self._bundle("tuple", (), map(capture, items))
        fields = inherited(cls, "_fields")
        named = type(fields) is tuple and all(type(field) is str for field in fields)
        return self._bundle(of_class(cls, "__name__"), fields if named else (), map(capture, items))

    def _record(self, obj: object) -> Held:
        kind = classify(type(obj), self.modules)
        entries = kind.read(obj) if kind.read and self._depth < self.limits.depth else []
        if not self._depth:
            self._left = self.limits.text
        names = tuple(str(name) for name, _ in entries)
        return self._bundle(kind.name, names, (self.key(value) for _, value in entries))

    def _bundle(self, name: str, fields: tuple[str, ...], parts: Iterable[Held]) -> Held:
        self._depth += 1
        try:
            held = list(parts)
        finally:
            self._depth -= 1
        values = values_of(held)
        group = Group(name, tuple(values), fields)
        return group if values == held else Bundle(group, held)

    def _order(self, member: object) -> tuple[int, float, str]:
        """Sorts a set's members by something other than their hashes and addresses."""
        if type(member) is int and member.bit_length() < INT_BITS:
            return 0, member, ""
        if type(member) is str:
            return 1, 0, member
        if shadow := self.find(member):
            return 2, shadow.id, ""
        kind = classify(type(member), self.modules)
        if kind.shape == "object" and kind.read:
            return 3, 0, f"{kind.name}{constants.brief(dict(kind.read(member)))}"
        if kind.base is tuple:
            return 4, 0, constants.brief(member, 4)
        return 5, 0, msgspec.json.encode(value_of(self.capture(member))).decode()

    def _new(self, kind: Kind, obj: object) -> Held:
        """Objects within objects wait in line, so that any depth can be read."""
        is_first = not self._unread
        if is_first:
            self._budget = self.limits.items if self._room > 0 else HEAD
        size = 0 if kind.base is None else kind.size(obj)
        if size > self._budget:
            if kind.base:
                return constants.cut_container(obj, kind.base)
            return Opaque(f"<{kind.name} …>")
        self._budget -= size + _OBJECT_ITEMS
        self._room -= size * _ITEM_BYTES
        shadow = self.adopt(obj, kind)
        self.has_defaults |= kind.fills_itself
        self._unread.append((shadow, obj))
        if is_first:
            depth, self._depth = self._depth, 0
            try:
                while self._unread:
                    self._read(*self._unread[0])
                    self._unread.popleft()
            finally:
                self._depth = depth
                self._unread.clear()
        return shadow

    def _read(self, shadow: Shadow, obj: object) -> None:
        kind, capture = shadow.kind, self.capture
        items: list[Any] = []
        if kind.shape == "list" and kind.read:
            shadow.content.extend(map(capture, kind.read(obj)))
            items = values_of(shadow.content)
        elif kind.read:
            for key, held in self.entries(shadow, obj):
                if (edit := shadow.put(key, held)) is not None:
                    items += (edit.key,) if kind.shape == "set" else (edit.key, edit.value)
        self.add(New(shadow.id, kind.shape, kind.name, items))


def _told_apart(entries: list[tuple[Held, Held]]) -> list[tuple[Held, Held]]:
    """Different keys can read alike, as two `ValueError()` do. Each repeat gets a number."""
    seen = Counter[Value]()
    numbered: list[tuple[Held, Held]] = []
    for key, held in entries:
        seen[value := value_of(key)] += 1
        repeat = Bundle(Group("repeat", (value, seen[value])), [key])
        numbered.append((key if seen[value] == 1 else repeat, held))
    return numbered


def _first_of(
    write: Callable[[Any], Value | None], otherwise: Callable[[Any], Held], obj: object
) -> Held:
    value = write(obj)
    return otherwise(obj) if value is None else value
