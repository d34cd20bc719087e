"""Replaces attributes of the standard library for as long as some run needs that."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from inspect import unwrap
from types import FunctionType, ModuleType
from typing import TypeAlias

Patch: TypeAlias = tuple[object, str, object]
"""An owner, the name of its attribute, and the new value."""

_ABSENT = object()
_lock = threading.RLock()


class BuiltIn(staticmethod):  # type: ignore[type-arg]
    """Like a built-in function, it does not bind when a class holds it, and is pickled by name.

    It equals the function that it wraps, so that sets such as `os.supports_dir_fd` still hold it.
    """

    def __reduce__(self) -> tuple[object, tuple[str]]:
        from pkgutil import resolve_name

        module = "os" if self.__module__ == os.name else self.__module__.lstrip("_")
        return resolve_name, (f"{module}:{self.__name__}",)

    def __eq__(self, other: object) -> bool:
        return other is self or other is unwrap(self)

    def __hash__(self) -> int:
        return hash(unwrap(self))

    def __repr__(self) -> str:
        return repr(unwrap(self))


class Patches:
    """The patches of one module, in place from the first `hold` to the last `release`.

    Runs may nest or share the process with other threads, so each replacement asks whose thread
    it is on. A module that is not loaded yet is patched if and when it is imported.
    """

    def __init__(self, module: str, make: Callable[[], Iterable[Patch]]) -> None:
        self._module = module
        self._make = make
        self._holders = 0
        self._originals: list[Patch] = []

    def hold(self) -> None:
        with _lock:
            self._holders += 1
            if self._holders > 1:
                return
            if self._module in sys.modules:
                self._apply()
            else:
                sys.meta_path.insert(0, self)

    def release(self) -> None:
        with _lock:
            self._holders -= 1
            if self._holders:
                return
            if self in sys.meta_path:
                sys.meta_path.remove(self)
            while self._originals:
                owner, name, original = self._originals.pop()
                if original is _ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, original)

    def _apply(self) -> None:
        for owner, name, value in self._make():
            if isinstance(owner, type):
                original = vars(owner).get(name, _ABSENT)
            else:
                original = getattr(owner, name, _ABSENT)
            self._originals.append((owner, name, original))
            setattr(owner, name, value)
            _name_after_its_place(owner, name, value)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._module:
            return None
        # Through the finders after this one, which may be waiting for the same module.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        if spec and (loader := spec.loader):
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                with _lock:
                    if self._holders and not self._originals:
                        self._apply()

            loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _name_after_its_place(owner: object, name: str, value: object) -> None:
    """So that a replacement can be pickled for another process, as the original can."""
    if type(value) is FunctionType and "<locals>" in value.__code__.co_qualname:
        if isinstance(owner, type):
            value.__module__, value.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
        elif isinstance(owner, ModuleType):
            value.__module__, value.__qualname__ = owner.__name__, name


class Rebinding:
    """Gives the patches for modules that took an object by `from ... import` before a run began.

    The standard library keeps the originals, but for the modules `also_in`.
    """

    def __init__(
        self, replacements: Iterable[tuple[object, object]], also_in: Sequence[ModuleType] = ()
    ) -> None:
        self._replacements = {id(old): (old, new) for old, new in replacements}
        self._also_in = also_in
        self._found: list[tuple[ModuleType, str]] = []
        self._searched: set[str] = set()
        self._modules = 0

    def __call__(self) -> Iterator[Patch]:
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            for name in sys.modules.keys() - self._searched:
                self._searched.add(name)
                self._search(name, sys.modules.get(name))
        for module, name in self._found:
            if pair := self._replacements.get(id(vars(module).get(name))):
                yield module, name, pair[1]

    def _search(self, name: str, module: object) -> None:
        package = name.partition(".")[0]
        is_library = package not in sys.stdlib_module_names and package != "tracer"
        if type(module) is ModuleType and (is_library or module in self._also_in):
            members = [*vars(module).items()]
            self._found += [(module, key) for key, old in members if id(old) in self._replacements]
