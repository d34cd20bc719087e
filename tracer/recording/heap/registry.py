"""Finds an object's shadow by its address, for just as long as the object lives."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Container
from itertools import compress, count
from typing import Any

from tracer.recording.heap.kinds import Kind, classify
from tracer.recording.heap.shadows import Shadow
from tracer.trace.values import Ref

SHADOWS_AT_A_TIME = 251


class _Tie(weakref.ref[Any]):
    __slots__ = ("address", "kept")
    address: int
    kept: list[object]


class Registry:
    def __init__(self, modules: Container[str]) -> None:
        self.modules = modules
        """The names of the user's own modules."""
        self.numbers = count()
        self.has_threads = False
        """Whether more than one thread has run the user's code."""
        self.spared: list[object] | None = None
        """While garbage is collected: objects that must last, as their end would go unseen."""
        self.on_shadows: Callable[[], None] = lambda: None
        """Called once for about every `SHADOWS_AT_A_TIME` new shadows."""
        self._shadows: dict[int, weakref.ref[Shadow]] = {}
        self._sides: dict[int, Shadow] = {}
        self._tied: dict[int, _Tie] = {}
        self._class_tables: list[dict[int, Any]] = []
        self._kinds: dict[int, Kind] = self.class_table()

    def find(self, obj: object) -> Shadow | None:
        """An object's shadow, if the trace knows the object."""
        if (reference := self._shadows.get(id(obj))) is None or (shadow := reference()) is None:
            return None
        return None if shadow.lent and shadow.lent != id(type(obj)) else shadow

    def side_of(self, obj: object) -> Shadow | None:
        """What holds the attributes of an exception or a container, once it has any."""
        return self._sides.get(id(obj))

    @property
    def has_shadows(self) -> bool:
        return bool(self._shadows)

    def shadows(self) -> list[Shadow]:
        known = (each() for each in [*self._shadows.values()])
        return [*filter(None, known), *self._sides.values()]

    def containers_among(self, objects: list[object]) -> list[object]:
        """Those with a shadow whose end no weak reference will report."""
        known = compress(objects, map(self._shadows.__contains__, map(id, objects)))
        # An address outlasts its shadow, and any other object may have it by now.
        return [obj for obj in known if id(obj) not in self._tied and self.find(obj)]

    def adopt(self, obj: object, kind: Kind) -> Shadow:
        """Give an object its number and an empty shadow."""
        number = next(self.numbers)
        if not number % SHADOWS_AT_A_TIME:
            self.on_shadows()
        shadow = Shadow(Ref(number), number, kind, kind.mirror())
        self._shadows[id(obj)] = weakref.ref(shadow)
        if kind.is_weak:
            self.tie(obj, shadow)
        elif self.spared is not None:
            self.spared.append(obj)
        return shadow

    def tie(self, obj: object, kept: object) -> None:
        """Keep something for as long as `obj` lives. None stands for its entries in the tables."""
        if (tie := self._tied.get(address := id(obj))) is None:
            tie = self._tied[address] = _Tie(obj, self._forget)
            tie.address, tie.kept = address, []
        tie.kept.append(kept)
        if self.spared is not None:  # A weak reference made in a finalizer never calls back.
            self.spared.append(obj)

    def class_table(self) -> dict[int, Any]:
        """For what is known of classes, by their `id`. An entry for a tied class goes with it."""
        self._class_tables.append({})
        return self._class_tables[-1]

    def kind_of(self, cls: type) -> Kind:
        if (kind := self._kinds.get(id(cls))) is None:
            self.tie(cls, None)
            kind = self._kinds[id(cls)] = classify(cls, self.modules)
        return kind

    def close(self) -> None:
        tables: list[dict[int, Any]] = [self._shadows, self._sides, self._tied]
        tables += self._class_tables
        for table in tables:
            table.clear()

    def _forget(self, tie: _Tie) -> None:
        self._tied.pop(tie.address, None)
        if None in tie.kept:
            for table in (self._sides, *self._class_tables):
                table.pop(tie.address, None)
        if (reference := self._shadows.pop(tie.address, None)) and (shadow := reference()):
            shadow.clear()  # It may be in a cycle, which would outlast the lists in it.
