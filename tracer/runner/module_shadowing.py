"""Lets a module beside the program shadow one that tracer needs, such as `random.py` or `queue.py`.

The user's import statements get the user's module, and all other code gets the library's.
If no module is shadowed, which is nearly always, nothing is changed.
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
    """Keep the modules in `root`, the program's folder, apart from the libraries they shadow."""
    names = _shadowing_names_in(root, root.stat().st_mtime_ns) if root.is_dir() else frozenset()
    if not names:
        yield
        return
    switch = _ImportSwitch(names, root, importer.files)
    sys.meta_path.insert(0, switch)
    try:
        with PatchSet(table.IMPORT.using(lambda _: switch.import_module)):
            yield
    finally:
        sys.meta_path.remove(switch)
        importer.modules.difference_update(switch.users)
        sys.modules.update(switch.libraries)


@lru_cache(maxsize=4)
def _shadowing_names_in(root: Path, modified: int) -> frozenset[str]:
    """The libraries that `root` shadows. Python lets nothing shadow a built-in or frozen module."""
    names = {entry.removesuffix(".py") for entry in os.listdir(root)} & _LIBRARIES
    return frozenset(
        name
        for name in names.difference(sys.builtin_module_names)
        for file in (root / f"{name}.py", root / name / "__init__.py")
        if file.is_file() and is_users_file(str(file), root) and not FrozenImporter.find_spec(name)
    )


class _ImportSwitch:
    """Puts a shadowing module in `sys.modules` only while one of the user's imports lasts."""

    def __init__(self, names: frozenset[str], root: Path, files: Container[str]) -> None:
        self.real_import = builtins.__import__
        self.users: dict[str, ModuleType] = {}
        self.libraries: dict[str, ModuleType] = {}
        self._names, self._root, self._files = names, root, files
        self._active: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._names or name in self._active:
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
        if top in self._names - self._active and importer.get("__file__") in self._files:
            with self._swapped_in(top):
                return self.real_import(name, globals, locals, fromlist, level)
        return self.real_import(name, globals, locals, fromlist, level)

    @contextmanager
    def _swapped_in(self, top: str) -> Iterator[None]:
        self._active.add(top)
        _exchange(top, self.libraries, self.users)
        try:
            yield
        finally:
            _exchange(top, self.users, self.libraries)
            self._active.remove(top)


def _exchange(top: str, leaving: dict[str, ModuleType], coming: dict[str, ModuleType]) -> None:
    """Swap a package and all of its modules in `sys.modules`."""
    for name in [name for name in sys.modules if name.partition(".")[0] == top]:
        leaving[name] = sys.modules.pop(name)
    sys.modules.update({name: coming[name] for name in coming if name.partition(".")[0] == top})
