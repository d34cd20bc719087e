"""A module beside the program may have the name of one that tracer needs: `random.py`, `queue.py`.

Then the user's import statements get the user's module, and everybody else gets the library's.
Without such a namesake, which is nearly always, nothing is changed.
"""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import FrozenImporter, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.runner.importer import Importer
from tracer.runner.project import is_users_file

_LIBRARIES = sys.stdlib_module_names | {"click", "msgspec", "rich", "textual", "time_machine"}


@contextmanager
def shadowing_allowed(root: Path, importer: Importer) -> Iterator[None]:
    """`root` is the program's folder."""
    names = _shadowing_names_in(root, root.stat().st_mtime_ns) if root.is_dir() else frozenset()
    if not names:
        yield
        return
    keeper = _Keeper(names, root, importer.files)
    sys.meta_path.insert(0, keeper)
    try:
        with PatchSet(table.IMPORT.using(lambda _: keeper.import_module)):
            yield
    finally:
        sys.meta_path.remove(keeper)
        importer.modules.difference_update(keeper.users)
        sys.modules.update(keeper.libraries)


@lru_cache(maxsize=4)
def _shadowing_names_in(root: Path, modified: int) -> frozenset[str]:
    """Python itself never takes a built-in or frozen module from a folder."""
    names = {entry.removesuffix(".py") for entry in os.listdir(root)} & _LIBRARIES
    return frozenset(
        name
        for name in names.difference(sys.builtin_module_names)
        for file in (root / f"{name}.py", root / name / "__init__.py")
        if file.is_file() and is_users_file(str(file), root) and not FrozenImporter.find_spec(name)
    )


class _Keeper:
    """The user's namesakes are in `sys.modules` only while one of the user's imports lasts."""

    def __init__(self, names: frozenset[str], root: Path, files: Container[str]) -> None:
        self.real_import = builtins.__import__
        self.users: dict[str, ModuleType] = {}
        self.libraries: dict[str, ModuleType] = {}
        self._names, self._root, self._files = names, root, files
        self._lent: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._names or name in self._lent:
            return None
        root = str(self._root)
        return PathFinder.find_spec(name, [folder for folder in sys.path if folder != root])

    def import_module(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        importer = globals or {}
        top = str(importer.get("__package__") if level else name).partition(".")[0]
        if top in self._names - self._lent and importer.get("__file__") in self._files:
            with self._lending(top):
                return self.real_import(name, globals, locals, fromlist, level)
        return self.real_import(name, globals, locals, fromlist, level)

    @contextmanager
    def _lending(self, top: str) -> Iterator[None]:
        self._lent.add(top)
        _exchange(top, self.libraries, self.users)
        try:
            yield
        finally:
            _exchange(top, self.users, self.libraries)
            self._lent.remove(top)


def _exchange(top: str, leaving: dict[str, ModuleType], coming: dict[str, ModuleType]) -> None:
    """Swap a package and all of its modules in `sys.modules`."""
    for name in [name for name in sys.modules if name.partition(".")[0] == top]:
        leaving[name] = sys.modules.pop(name)
    sys.modules.update({name: coming[name] for name in coming if name.partition(".")[0] == top})
