"""Finds the program that a name, a path, a `-m MODULE` or a function stands for."""

from __future__ import annotations

import ast
import os
import shutil
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from importlib.util import decode_source
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from tracer.recording.limits import Limits
from tracer.runner import launchers
from tracer.runner.project import Project, import_root, is_library, project_folders
from tracer.trace.errors import TracerError, closest

if TYPE_CHECKING:
    from tracer.recording.rewrite.instrument import Instrumented

ProgramLike: TypeAlias = "str | PathLike[str] | Callable[..., object] | Program"

EXAMPLES = Path(__file__).parent.parent / "examples"
MODULE_PREFIX = "-m "
"""A program whose name starts with this is a module, to be run as by `python -m`."""
_BLOCK = 1 << 16
JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")


@dataclass(frozen=True)
class Program:
    """The file that a run starts with, as it was when it was read, and how to start it."""

    name: str
    path: Path
    text: str
    module: str = "__main__"
    entry: str | None = None
    """The function of the file that is called after its top level has run."""
    typed: str | None = None
    """Its path as it was given, for `sys.argv[0]`."""
    project: Project = Project()
    main_module: str | None = None
    """Its importable name, if it is run as by `python -m`."""
    started_in: Path | None = None
    """The current folder, for a program that was named by a module or a command."""
    is_launcher: bool = False
    """Whether the file only starts other code, as a console script does."""
    target: Program | None = None
    """The user's module that a console script calls. Its constants are the what-if flags."""
    compiled: dict[object, Instrumented] = field(default_factory=dict, compare=False, repr=False)
    """Its instrumented files, kept between unrecorded runs, of which a search makes thousands."""

    @cached_property
    def root(self) -> Path:
        """The folder that Python puts first on `sys.path` for it."""
        if self.main_module and self.started_in:
            return self.started_in
        folder = self.path.parent
        packages = self.module.split(".")[: None if self.path.name == "__init__.py" else -1]
        while packages and packages.pop() == folder.name:
            folder = folder.parent
        return folder

    @property
    def is_javascript(self) -> bool:
        return self.path.suffix.lower() in JAVASCRIPT

    @property
    def description(self) -> str:
        """The first line of its docstring."""
        return (ast.get_docstring(self.parse()) or "").partition("\n")[0]

    def parse(self) -> ast.Module:
        """The syntax tree of the file that has the what-if parameters."""
        if self.target:
            return self.target.parse()
        try:
            with warnings.catch_warnings(action="ignore"):  # They are given once, when it runs.
                return ast.parse(self.text, str(self.path))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise syntax_error(error, self.path) from None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Program, tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("[a-z]*.py"))


def javascript_example_names() -> list[str]:
    return sorted(path.name for path in (EXAMPLES / "javascript").glob("*.js"))


def _example_file(name: str) -> Path | None:
    if name in javascript_example_names():
        return EXAMPLES / "javascript" / name
    return EXAMPLES / f"{name}.py" if name in example_names() else None


def find_program(
    wanted: ProgramLike,
    limits: Limits | None = None,
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Program:
    """A name stands for a file, or else an example, or else a command on the PATH."""
    if isinstance(wanted, Program):
        return wanted
    for option, names in ("include", include), ("exclude", exclude):
        if isinstance(names, str):
            raise TracerError(f"{option} takes a list of names, such as {[names]}")
    is_javascript = str(wanted).lower().endswith(JAVASCRIPT)
    project = Project((), tuple(include), tuple(exclude), is_javascript)
    program = _find(wanted, limits or Limits(), project)
    folders = [program.started_in or program.root]
    for each in filter(None, (program, program.target)):
        if each.main_module and not is_library(str(each.path)):
            folders.append(import_root(each.main_module, str(each.path)))
    if program.path.parent != EXAMPLES:
        project = replace(project, folders=project_folders(*folders))
    return replace(program, project=project)


def _find(wanted: ProgramLike, limits: Limits, project: Project) -> Program:
    if callable(wanted):
        return _of_function(wanted, limits)
    if not isinstance(wanted, str | PathLike):
        raise TracerError(
            f"a program is a name, a path or a function, not a {type(wanted).__name__}"
        )
    if isinstance(wanted, str) and wanted.startswith(MODULE_PREFIX):
        return _of_module(wanted.removeprefix(MODULE_PREFIX), limits, project)
    path = Path(wanted)
    if path.suffix.lower() in (".jsx", ".tsx"):
        raise TracerError(f"{path.name} is JSX, which Node does not run")
    if isinstance(wanted, str) and (example := _example_file(wanted)) and not path.is_file():
        return Program(wanted, example, read_source(example, limits))
    if path.name.endswith((".jsonl", ".jsonl.gz")):
        raise TracerError(f"{wanted} is a saved trace, and this needs a program to run")
    try:
        return _of_script(os.fspath(wanted), limits, project)
    except (FileNotFoundError, NotADirectoryError):
        raise TracerError(_not_found(path)) from None
    except OSError as error:
        raise TracerError(f"cannot read {wanted}: {error.strerror}") from None
    except ValueError as error:
        raise TracerError(f"cannot read {wanted!r}: {error}") from None


def read_source(path: Path, limits: Limits) -> str:
    with path.open("rb") as file:
        # `read(limit)` would set aside that much memory, however small the file.
        blocks = iter(partial(file.read, _BLOCK), b"")
        source = b"".join(islice(blocks, limits.source // _BLOCK + 1))
    if len(source) > limits.source:
        raise TracerError(f"{path} is over the limit of {limits.source:,} bytes (--max-source)")
    if path.suffix.lower() in JAVASCRIPT:  # As Node reads it, and with Python's line ends.
        return source.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return decode_source(source)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not in {error.encoding}. Save it as UTF-8, or add a coding line"
    except (SyntaxError, ValueError, LookupError) as error:
        problem = str(error)
    raise TracerError(f"cannot read {path} as Python source: {problem}")


def syntax_error(error: BaseException, path: Path) -> TracerError:
    """Wrap Python's message about bad source, and add the file's name if it lacks it."""
    message = "".join(traceback.format_exception_only(error)).strip()
    return TracerError(message if str(path) in message else f"{path}: {message}")


def _not_found(path: Path) -> str:
    if path.suffix or len(path.parts) > 1:
        missing = f"there is no file {path}"
    else:
        missing = f"there is no example or file called {str(path)!r}"
    nearby = [str(file) for file in path.parent.glob("*.py")]
    if close := closest(str(path), [*example_names(), *nearby], cutoff=0.7):
        return f"{missing}. Did you mean {close}?"
    return f"{missing}. `tracer list` shows the examples"


def _of_script(typed: str, limits: Limits, project: Project) -> Program:
    """A script or a console script, by its path or by its name on the PATH."""
    path, text = Path(typed), None
    if path.suffix.lower() in JAVASCRIPT:
        return Program(path.name, path.resolve(), read_source(path, limits), typed=typed)
    is_command = typed == path.name and path.suffix != ".py" and not os.path.isfile(path)
    if command := is_command and launchers.find_command(typed):
        path, typed = command, str(command)
    elif is_command or path.suffix == ".exe":
        text = launchers.entry_point_script(path.name)
        if text is None and (other := shutil.which(typed)):
            raise TracerError(f"{other} is not a Python script")
        if text and is_command:
            path = Path(sysconfig.get_path("scripts"), typed)
    if text is None and os.path.isfile(path / "__main__.py"):
        raise TracerError(f"{typed} is a package. Run it with -m {path.resolve().name}")
    script = Program(path.name, path.resolve(), text or read_source(path, limits), typed=typed)
    if path.suffix == ".py" or not (entry := launchers.entry_module(script.parse())):
        return script
    launchers.check_environment(typed, script.text)
    spec = launchers.find_module(entry, script.root)
    target = _traced_module(entry, spec.origin or "", limits, project) if spec else None
    return replace(script, started_in=Path.cwd(), is_launcher=True, target=target)


def _of_module(name: str, limits: Limits, project: Project) -> Program:
    folder, title = Path.cwd(), MODULE_PREFIX + name
    if module := _traced_module(*launchers.find_main_module(name, folder), limits, project):
        return replace(module, name=title, started_in=folder)
    script = launchers.runpy_script(name)
    return Program(title, folder / title, script, started_in=folder, is_launcher=True)


def _traced_module(name: str, file: str, limits: Limits, project: Project) -> Program | None:
    """A module that the user has named is their own, unless it is installed."""
    if not file.endswith(".py"):
        return None
    own = () if is_library(file) else (import_root(name, file),)
    if not replace(project, folders=own).traces(name, file):
        return None
    return Program(name, Path(file), read_source(Path(file), limits), main_module=name)


def _of_function(function: Callable[..., object], limits: Limits) -> Program:
    name, home = getattr(function, "__qualname__", "<>"), getattr(function, "__module__", "")
    file = getattr(sys.modules.get(home), "__file__", None)
    if "<" in name or hasattr(function, "__self__") or not (file and file.endswith(".py")):
        raise TracerError(
            f"{function!r} is not a module-level function of a .py file."
            " tracer loads the function's module afresh, so it has to be one"
        )
    path = Path(file).resolve()
    # Under its own name, a script would run its `if __name__ == "__main__"` block again.
    module = path.stem if home == "__main__" else home
    return Program(f"{path.name}::{name}", path, read_source(path, limits), module, name)
