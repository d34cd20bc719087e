"""Applies the rows of the patch table, and restores what they replaced."""

from __future__ import annotations

import builtins
import sys
import threading
from collections.abc import Callable, Iterator
from functools import update_wrapper
from inspect import isroutine, unwrap
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

from tracer.loop.patches.import_hook import ImportHook

_ABSENT = object()
_STDLIB_WITH_ALIASES = ("bz2", "io", "tarfile", "timeit")
"""The rest of the standard library keeps the originals that it has imported by name."""
_lock = threading.RLock()


class Patch(NamedTuple):
    """A row of the table. A name that this Python or this platform lacks is skipped."""

    module: str
    names: str
    """Attributes of the module, separated by spaces. Each may be dotted, as `Thread.start`."""
    replace: Callable[[Any], object] | None
    """Makes the replacement from the original. If it is None, each run gives one to `using`."""
    reason: str
    aliases: bool = False
    """Whether copies made by `from module import name` are replaced too. A mock is left alone."""
    permanent: bool = False
    """Whether the replacement stays after the run, because Python cannot undo it."""
    adds: bool = False
    """Whether the attribute is set even if it does not exist. Its original is then None."""

    def using(self, replace: Callable[[Any], object], only: str | None = None) -> Patch:
        """This row with a run's own replacement, for all of its names or `only` one."""
        if only and only not in self.names.split():
            raise ValueError(f"{self.module}.{only} is not in the patch table")
        return Patch(self.module, only or self.names, replace, *self[3:])


class PatchSet:
    """A context manager that keeps some patches in place from its first entry to its last exit.

    Runs may nest or share the process with other threads, so each replacement checks whose thread
    it is on. A module that is not loaded yet is patched if and when it is imported.
    """

    def __init__(self, *patches: Patch) -> None:
        self.patches = patches
        self._targets: dict[str, list[_Target]] = {}
        for patch in patches:
            targets = (_Target(patch, name) for name in patch.names.split())
            self._targets.setdefault(patch.module, []).extend(targets)
        self._aliases = _Aliases([t for ts in self._targets.values() for t in ts if t.aliases])
        self._entries = 0
        self._hook = ImportHook(self._apply_late)
        self._undo: list[tuple[object, str, object]] = []

    def __enter__(self) -> None:
        with _lock:
            self._entries += 1
            if self._entries > 1:
                return
            try:
                self._apply_all()
            except BaseException:
                self.__exit__()
                raise

    def __exit__(self, *_: object) -> None:
        with _lock:
            self._entries -= 1
            if self._entries:
                return
            self._hook.close()
            for owner, name, stored in reversed(self._undo):
                if stored is _ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, stored)
            self._undo.clear()

    def _apply_all(self) -> None:
        for name, targets in self._targets.items():
            if module := sys.modules.get(name):
                for target in targets:
                    target.apply(module, self._undo)
            else:
                self._hook.wait_for(name)
        for module, name, target in self._aliases.find():
            self._undo.append((module, name, target.pinned))
            setattr(module, name, target.replacement)

    def _apply_late(self, name: str) -> None:
        with _lock:
            if self._entries:
                for target in self._targets[name]:
                    target.apply(sys.modules.get(name), self._undo)


class _Target:
    """One attribute to replace. Its replacement is reused for as long as the original is."""

    def __init__(self, patch: Patch, dotted: str) -> None:
        self._patch, self._dotted = patch, dotted
        *self._path, self._name = dotted.split(".")
        self.aliases = patch.aliases
        self.replacement: object = _ABSENT
        self._owner = self._stored = _ABSENT
        self.pinned = _ABSENT
        """For a patch with aliases, the original as it was first seen."""
        if self.aliases:
            self.pinned = getattr(
                self._owner_in(sys.modules.get(patch.module)), self._name, _ABSENT
            )

    def apply(self, module: object, undo: list[tuple[object, str, object]]) -> None:
        owner, name = self._owner_in(module) if self._path else module, self._name
        try:
            stored = owner.__dict__.get(name, _ABSENT)
        except AttributeError:
            stored = getattr(owner, name, _ABSENT)
        if stored is not self._stored or owner is not self._owner:
            if self._patch.permanent and stored is self.replacement is not _ABSENT:
                return
            if self.aliases and not self._is_pinned(stored):
                return
            self._owner, self._stored, self.replacement = owner, stored, self._make(owner, stored)
        if self.replacement is not _ABSENT:
            setattr(owner, name, self.replacement)
            if not self._patch.permanent:
                undo.append((owner, name, stored))

    def _owner_in(self, owner: Any) -> Any:
        for part in self._path:
            owner = owner and owner[0] if part == "0" else getattr(owner, part, None)
        return owner

    def _is_pinned(self, stored: object) -> bool:
        if self.pinned is _ABSENT:
            self.pinned = stored
        return stored is self.pinned

    def _make(self, owner: Any, stored: Any) -> object:
        if isinstance(stored, classmethod):
            return classmethod(self._replace(owner, stored.__func__))
        original = getattr(owner, self._name, None if self._patch.adds else _ABSENT)
        if original is _ABSENT and isinstance(owner, ModuleType):
            original = vars(builtins).get(self._name, _ABSENT)  # As the module's own code finds it.
        return _ABSENT if original is _ABSENT else self._replace(owner, original)

    def _replace(self, owner: Any, original: object) -> Any:
        """A new function gets the original's name and signature, and can be pickled as it can."""
        assert self._patch.replace
        new = self._patch.replace(original)
        if type(new) is not FunctionType or "<locals>" not in new.__code__.co_qualname:
            return new
        if isroutine(original):
            update_wrapper(new, original)
        if type(original) is BuiltinFunctionType:
            return _BuiltIn(new, f"{self._patch.module}:{self._dotted}")
        if isinstance(owner, type):
            new.__module__, new.__qualname__ = (
                owner.__module__,
                f"{owner.__qualname__}.{self._name}",
            )
        else:
            new.__module__, new.__qualname__ = self._patch.module, self._dotted
        return new


class _Aliases:
    """Finds the module globals that hold an original. Each module is searched once."""

    def __init__(self, targets: list[_Target]) -> None:
        self._targets = targets
        self._found: list[tuple[ModuleType, str, _Target]] = []
        self._searched: set[str] = set()
        self._module_count = 0

    def find(self) -> Iterator[tuple[ModuleType, str, _Target]]:
        if self._targets and len(sys.modules) != self._module_count:
            self._search()
        for module, name, target in self._found:
            if vars(module).get(name) is target.pinned and target.replacement is not _ABSENT:
                yield module, name, target

    def _search(self) -> None:
        self._module_count = len(sys.modules)
        targets = {id(target.pinned): target for target in self._targets}
        for name in sys.modules.keys() - self._searched:
            self._searched.add(name)
            package, module = name.partition(".")[0], sys.modules.get(name)
            is_library = package not in sys.stdlib_module_names and package != "tracer"
            if type(module) is ModuleType and (is_library or name in _STDLIB_WITH_ALIASES):
                members = [*vars(module).items()]
                self._found += [(module, k, targets[id(v)]) for k, v in members if id(v) in targets]


class _BuiltIn(staticmethod):  # type: ignore[type-arg]
    """A function that, like a built-in, does not bind when a class holds it and pickles by name.

    It equals the original, so that sets such as `os.supports_dir_fd` still contain it.
    """

    def __init__(self, function: Callable[..., object], address: str) -> None:
        super().__init__(function)
        self._address = address

    def __reduce__(self) -> tuple[object, tuple[str]]:
        from pkgutil import resolve_name

        return resolve_name, (self._address,)

    def __eq__(self, other: object) -> bool:
        return other is self or other is unwrap(self)

    def __hash__(self) -> int:
        return hash(unwrap(self))

    def __repr__(self) -> str:
        return repr(unwrap(self))
