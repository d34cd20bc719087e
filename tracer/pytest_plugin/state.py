"""Undoes what one run of a test did to its modules, so that a repeat starts as the first did."""

import operator
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from tracer.pytest_plugin.modules import Module, home_of
from tracer.recording.heap.kinds import inherited

_CONTAINERS = (dict, list, set, deque)
_ABSENT = object()


class Snapshot(NamedTuple):
    contents: list[list[object]]
    attributes: list[dict[str, object]]


class ModuleState:
    """Globals, and the containers, classes, instances and asyncio objects that they lead to.

    The search for them is breadth-first, and passes over what would take it beyond `most` values.
    """

    def __init__(
        self, modules: list[Module], roots: Iterable[object] = (), most: float = float("inf")
    ) -> None:
        self._homes = {module.name for module in modules}
        self._containers: list[Any] = []
        self._owners: list[tuple[Any, bool, Iterable[str]]] = []
        """Each object with attributes, whether it has a `__dict__`, and its slots."""
        self._find([*roots, *(module.imported for module in modules)], most)
        self._changed_containers: set[int] = set()
        self._changed_names: set[tuple[int, str]] = set()

    def forget_changes(self) -> None:
        self._changed_containers.clear()
        self._changed_names.clear()

    def snapshot(self) -> Snapshot:
        return Snapshot([*map(_content, self._containers)], [*map(_attributes, self._owners)])

    @contextmanager
    def watched(self) -> Iterator[None]:
        before = self.snapshot()
        try:
            yield
        finally:
            self.note_changes(before)

    def note_changes(self, before: Snapshot) -> None:
        after = self.snapshot()
        for at, (old, new) in enumerate(zip(before.contents, after.contents, strict=True)):
            if len(old) != len(new) or not all(map(operator.is_, old, new)):
                self._changed_containers.add(at)
        for at, (had, has) in enumerate(zip(before.attributes, after.attributes, strict=True)):
            self._changed_names.update(
                (at, name)
                for name in had | has
                if had.get(name, _ABSENT) is not has.get(name, _ABSENT) and not _is_special(name)
            )

    def restore(self, snapshot: Snapshot) -> None:
        """Put back whatever has been noted as changed."""
        for at in self._changed_containers:
            _refill(self._containers[at], snapshot.contents[at])
        for at, name in self._changed_names:
            owner, saved = self._owners[at][0], snapshot.attributes[at]
            base: Any = type if isinstance(owner, type) else object
            if name in saved:
                base.__setattr__(owner, name, saved[name])
            elif name in _attributes(self._owners[at]):
                base.__delattr__(owner, name)

    def _find(self, queue: list[Any], room: float) -> None:
        seen: set[int] = set()
        for obj in queue:
            kind = type(obj)
            if id(obj) in seen or (kind is FunctionType and not vars(obj)):
                continue
            seen.add(id(obj))
            if issubclass(kind, (*_CONTAINERS, tuple)) and len(content := _content(obj)) < room:
                room -= len(content) + 1
                queue += content
                if not issubclass(kind, tuple):
                    self._containers.append(obj)
            home = home_of(obj)
            if home in self._homes or (home.startswith("asyncio.") and _is_instance(obj)):
                owner = obj, bool(inherited(kind, "__dict__")), inherited(kind, "__slots__") or ()
                if len(attributes := _attributes(owner)) < room:
                    room -= len(attributes) + 1
                    queue += (value for name, value in attributes.items() if not _is_special(name))
                    self._owners.append(owner)


def _is_instance(obj: object) -> bool:
    return not issubclass(type(obj), type | ModuleType)


def _is_special(name: str) -> bool:
    """Whether an attribute is Python's or pytest's, such as a function's marks."""
    return name.startswith("__") or name == "pytestmark"


def _content(container: Any) -> list[object]:
    """Read through the built-in class, as a subclass's own methods may have effects."""
    kind = type(container)
    if kind is list or kind is set:
        return [*container]
    if issubclass(kind, dict):
        entries = (OrderedDict if issubclass(kind, OrderedDict) else dict).items(container)
        return [*chain.from_iterable(entries)]
    base: Any = next(each for each in (list, tuple, set, deque) if issubclass(kind, each))
    return [*base.__iter__(container)]


def _refill(container: Any, content: list[object]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(content[::2], content[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(content)
    else:
        container.extend(content)


def _attributes(owner: tuple[Any, bool, Iterable[str]]) -> dict[str, object]:
    obj, has_dict, slots = owner
    names: dict[str, object] = vars(obj).copy() if has_dict else {}
    for slot in slots:
        if (value := getattr(obj, slot, _ABSENT)) is not _ABSENT:
            names[slot] = value
    return names
