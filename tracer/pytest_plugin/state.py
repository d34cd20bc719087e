"""Takes back what one run of a test did to its modules, so that the next starts as it did."""

import operator
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tracer.pytest_plugin.modules import Module, home_of
from tracer.recording.heap.kinds import inherited

_CONTAINERS = (dict, list, set, deque)
_ABSENT = object()


class ModuleState:
    """Globals, and the containers, classes, instances and asyncio objects that they lead to.

    What only fixtures change is their own business, and stays.
    """

    def __init__(self, modules: list[Module], parameters: Iterable[object]) -> None:
        self._homes = {module.live.__name__ for module in modules}
        self._containers: list[Any] = []
        self._owners: list[Any] = []
        self._find([*(module.live for module in modules), *parameters])
        self._first = self._read()
        self._changed_containers: set[int] = set()
        self._changed_names: set[tuple[int, str]] = set()

    @contextmanager
    def watched(self) -> Iterator[None]:
        contents, namespaces = self._read()
        try:
            yield
        finally:
            new_contents, new_namespaces = self._read()
            for at, (old, new) in enumerate(zip(contents, new_contents, strict=True)):
                if len(old) != len(new) or not all(map(operator.is_, old, new)):
                    self._changed_containers.add(at)
            for at, (before, after) in enumerate(zip(namespaces, new_namespaces, strict=True)):
                self._changed_names.update(
                    (at, name)
                    for name in before | after
                    if before.get(name, _ABSENT) is not after.get(name, _ABSENT)
                )

    def restore(self) -> None:
        contents, namespaces = self._first
        for at in self._changed_containers:
            _refill(self._containers[at], contents[at])
        for at, name in self._changed_names:
            owner = self._owners[at]
            base: Any = type if isinstance(owner, type) else object
            if name in namespaces[at]:
                base.__setattr__(owner, name, namespaces[at][name])
            elif name in _attributes(owner):
                base.__delattr__(owner, name)

    def _read(self) -> tuple[list[list[object]], list[dict[str, object]]]:
        return list(map(_content, self._containers)), list(map(_attributes, self._owners))

    def _find(self, queue: list[Any]) -> None:
        seen: set[int] = set()
        for obj in queue:
            if id(obj) in seen:
                continue
            seen.add(id(obj))
            if issubclass(type(obj), _CONTAINERS):
                self._containers.append(obj)
                queue += _content(obj)
            elif issubclass(type(obj), tuple):
                queue += obj
            home = home_of(obj)
            if home in self._homes or (home.startswith("asyncio.") and _is_instance(obj)):
                self._owners.append(obj)
                queue += _attributes(obj).values()


def _is_instance(obj: object) -> bool:
    return not issubclass(type(obj), type | ModuleType)


def _content(container: Any) -> list[object]:
    if isinstance(container, dict):
        return [part for entry in container.items() for part in entry]
    return list(container)


def _refill(container: Any, content: list[object]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(content[::2], content[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(content)
    else:
        container.extend(content)


def _attributes(owner: Any) -> dict[str, object]:
    names = dict(vars(owner)) if inherited(type(owner), "__dict__") else {}
    for slot in inherited(type(owner), "__slots__") or ():
        if (value := getattr(owner, slot, _ABSENT)) is not _ABSENT:
            names[slot] = value
    return {name: value for name, value in names.items() if not name.startswith("__")}
