"""Locates what `python -m NAME` or a console script would run, without running any of it."""

from __future__ import annotations

import ast
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tracer.trace.errors import TracerError

_INTERPRETER = re.compile(r"""#!.*\n'''exec' ["']?(.+?)["']? "\$0"|#!(.*(?:python|pypy).*)""")
"""Installers write the first form where the path is too long for a shebang, or has a space."""


def find_module(name: str, folder: Path) -> ModuleSpec | None:
    """The spec that importing `name` would find, with `folder` first on `sys.path`."""
    parts = name.split(".")
    locations: Sequence[str] = [str(folder), *sys.path]
    spec = None
    for depth, part in enumerate(parts, 1):
        # By its last part only: for a dotted name, a namespace package needs its parent imported.
        spec = PathFinder.find_spec(part, locations)
        spec = spec or find_by_hook(".".join(parts[:depth]), locations if depth > 1 else None)
        if spec is None:
            return None
        locations = list(spec.submodule_search_locations or ())
    return spec


def find_by_hook(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """Ask the finders that come after Python's own, where some editable installs put theirs."""
    later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]
    finders = (finder for finder in later if hasattr(finder, "find_spec"))
    return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)


def find_main_module(name: str, folder: Path) -> tuple[str, str]:
    """The name and the file of the module that `python -m name` runs in `folder`."""
    if not name or name.startswith(".") or name.endswith(".py") or "/" in name or os.sep in name:
        raise TracerError(f"-m takes a module's name, such as shop.cli, not {name!r}")
    if (spec := find_module(name, folder)) is None:
        raise TracerError(f"there is no module {name!r} in this folder, or in {sys.prefix}")
    if spec.submodule_search_locations is None:
        return name, spec.origin or ""
    if (spec := find_module(f"{name}.__main__", folder)) is None:
        raise TracerError(f"{name} is a package with no __main__.py. Name a module in it")
    return f"{name}.__main__", spec.origin or ""


def runpy_script(name: str) -> str:
    """A script that does what `python -m name` does."""
    return f'import runpy\nrunpy.run_module({name!r}, run_name="__main__", alter_sys=True)\n'


def find_command(name: str) -> Path | None:
    """The Python script that a shell would run for `name`."""
    if path := shutil.which(name):
        with suppress(OSError), open(path, errors="replace") as file:
            if _INTERPRETER.match(file.read(4096)):
                return Path(path)
    return None


def entry_point_script(name: str) -> str | None:
    """The text of a console script of this environment, for when its file is no Python script.

    That is so on Windows, and behind a version manager's shims.
    """
    from importlib.metadata import entry_points

    for entry in entry_points(group="console_scripts", name=name.removesuffix(".exe")):
        first = entry.attr.partition(".")[0]
        return (
            f"import sys\nfrom {entry.module} import {first}\n"
            f'if __name__ == "__main__":\n    sys.exit({entry.attr}())\n'
        )
    return None


def entry_module(script: ast.Module) -> str | None:
    """The module whose function a console script calls. None for any other script."""
    homes: dict[str, str] = {}
    for statement in script.body:
        match statement:
            case ast.ImportFrom(str(module), names, 0):
                homes |= {alias.asname or alias.name: module for alias in names}
            case ast.If(body=[*_, ast.Expr(ast.Call(exit, [ast.Call(function, [], [])]))]):
                if ast.unparse(exit) == "sys.exit":
                    return homes.get(ast.unparse(function).partition(".")[0])
            case ast.Import() | ast.Expr(ast.Constant()):
                pass
            case _:
                break
    return None


def check_environment(name: str, script: str) -> None:
    """Refuse a console script of another virtual environment, whose packages are not here."""
    if not (found := _INTERPRETER.match(script)):
        return
    scripts = Path((found[1] or found[2]).strip()).parent
    is_virtual = scripts.is_absolute() and (scripts.parent / "pyvenv.cfg").is_file()
    if is_virtual and not scripts.parent.samefile(sys.prefix):
        raise TracerError(
            f"{name} belongs to the environment {scripts.parent}, and this tracer to {sys.prefix}."
            f" Install tracer there, and run {scripts / 'tracer'}"
        )
