"""Decides which files are the user's own, and which modules a run traces."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tracer.trace.errors import TracerError

_NEVER_TRACED = tuple(
    os.path.join(folder, "") for folder in (Path(__file__).parent.parent, Path(ast.__file__).parent)
)
"""tracer itself, and the standard library."""
_INSTALLED = {"site-packages", "dist-packages"}
_ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", ".git")


@dataclass(frozen=True)
class Project:
    """The user's own code: what is in `folders`, and whatever is installed as editable.

    `include` and `exclude` name packages or modules that are traced, or not, wherever they are.
    """

    folders: tuple[Path, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    is_javascript: bool = False

    def __post_init__(self) -> None:
        if self.is_javascript:  # Its names are those of npm's packages, or of folders.
            return
        for flag, names in ("--include", self.include), ("--exclude", self.exclude):
            for name in names:
                if not all(part.isidentifier() for part in name.split(".")):
                    raise TracerError(
                        f"{flag} takes the name that is imported, such as shop.models, not {name!r}"
                    )
        for name in self.include:
            if name in self.exclude:
                raise TracerError(f"{name} is both included and excluded")
            if name.partition(".")[0] in {"tracer", *sys.stdlib_module_names}:
                raise TracerError(
                    f"cannot include {name}: tracer and the standard library always run untraced"
                )

    def owns(self, module: str, file: str) -> bool:
        """Whether a module is the user's. `file` is its source, or a namespace package's folder."""
        if not file:
            return False
        if any(is_users_file(file, folder) for folder in self.folders):
            return True
        if is_library(file):
            return False
        # A script that puts a folder above itself on `sys.path` belongs to that folder's project.
        home = import_root(module, file).resolve()
        return any(folder.is_relative_to(home) for folder in self.folders) or any(
            is_users_file(file, folder) for folder in _editable_folders(tuple(sys.path))
        )

    def traces(self, module: str, file: str) -> bool:
        """Whether a module is instrumented. The most specific `include` or `exclude` decides."""
        name = module
        while name and (self.include or self.exclude):
            if name in self.include or name in self.exclude:
                return bool(file) and name in self.include
            name = name.rpartition(".")[0]
        return self.owns(module, file)


def project_folders(*starts: Path) -> tuple[Path, ...]:
    """The given folders, and each one above them that is the current one or a project's root."""
    folders = dict.fromkeys(starts)
    for start in starts:
        for folder in (start, *start.parents):
            markers = [name for name in _ROOT_MARKERS if os.path.exists(folder / name)]
            with suppress(OSError):
                if markers or folder.samefile(os.curdir):
                    folders[folder] = None
            if ".git" in markers:
                break
    return tuple(folders)


def import_root(module: str, file: str) -> Path:
    """The folder that holds a module's top-level package."""
    path = Path(file)
    depth = module.count(".") + (path.name == "__init__.py")
    return path.parents[min(depth, len(path.parents) - 1)]


def is_library(file: str) -> bool:
    """Whether a file is part of tracer, of the standard library or of an installed package."""
    return file.startswith(_NEVER_TRACED) or not _INSTALLED.isdisjoint(file.split(os.sep))


def is_users_file(file: str, root: Path) -> bool:
    """Whether a file is under `root`, and not in a library that is installed there."""
    if file.startswith(_NEVER_TRACED):
        return False
    prefix = os.path.join(root, "")
    path = os.path.abspath(file)
    if not (path.startswith(prefix) or is_library(path)):
        path = os.path.realpath(path)
    return path.startswith(prefix) and _INSTALLED.isdisjoint(path[len(prefix) :].split(os.sep))


@lru_cache(maxsize=4)
def _editable_folders(search_path: Iterable[str]) -> list[Path]:
    sites = [Path(entry) for entry in search_path if os.path.basename(entry) in _INSTALLED]
    return [folder.resolve() for site in sites for folder in _editable_in(site)]


def _editable_in(site: Path) -> Iterator[Path]:
    """Installers note an editable project in `direct_url.json`. Older ones only leave a `.pth`."""
    import json
    from urllib.parse import unquote, urlsplit

    for file in site.glob("*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(file.read_bytes())
            if origin["dir_info"]["editable"]:
                path = unquote(urlsplit(origin["url"]).path)
                yield Path(path.removeprefix("/") if sys.platform == "win32" else path)
    for file in site.glob("*.pth"):
        with suppress(OSError, ValueError):
            lines = map(str.strip, file.read_text("utf-8-sig").splitlines())
            yield from (site / line for line in lines if line and os.path.isdir(site / line))
