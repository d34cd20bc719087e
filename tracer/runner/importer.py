"""Loads the program and the user's own modules, instrumented and afresh for each run."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tracer.classes import module_of
from tracer.recording.heap.constants import encodable
from tracer.recording.limits import Limits
from tracer.recording.rewrite.instrument import Instrumented, instrument
from tracer.runner import parameters
from tracer.runner.code_cache import cache_folder, cached
from tracer.runner.launchers import find_by_hook
from tracer.runner.program import Program, read_source, syntax_error
from tracer.runner.project import Project, import_root, is_users_file
from tracer.trace.header import Parameter, Source

Rewrite = Callable[[ast.Module], None]

_KEPT = sys.stdlib_module_names | {"tracer", "__main__"}


class Importer:
    """A finder for `sys.meta_path` that instruments the traced modules, and keeps their text."""

    def __init__(
        self,
        program: Program,
        chosen: Sequence[Parameter],
        limits: Limits,
        link: Callable[[Instrumented], CodeType],
        *,
        record: bool,
    ) -> None:
        self.sources: list[Source] = []
        self.files: dict[str, int] = {}
        """For each `co_filename` of the user's, its place in `sources`."""
        self.modules: set[str] = {program.module}
        """The names of the traced modules."""
        self.rewrite: Rewrite | None = None
        """A plugin's change to the syntax tree of each file, made before it is instrumented."""
        self._excluded: set[str] = set()
        self._program = program
        self._chosen = tuple(chosen)
        self._limits = limits
        self._link = link
        self._record = record
        self._cache = cache_folder()

    def compile_program(self) -> CodeType:
        program = self._program
        try:
            return self._compile(program.main_module or program.module, program.path, program.text)
        except (SyntaxError, RecursionError) as error:
            raise syntax_error(error, program.path) from None

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Hide the user's imported modules for a run, and restore the import system after it."""
        program, path = self._program, sys.path[:]
        older = {name: sys.modules.pop(name) for name in self._already_imported()}
        sys.meta_path.insert(0, self)
        sys.path.insert(0, str(program.root))
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = path
            for name in (*self.modules, *self._excluded, *_dependents(program.project.include)):
                sys.modules.pop(name, None)
            sys.modules.update(older)

    def new_module(self) -> ModuleType:
        """The program's own module, as `python script.py` or `python -m` would make it."""
        name, file = self._program.module, str(self._program.path)
        module = sys.modules[name] = ModuleType(name)
        module.__file__, module.__loader__ = file, SourceFileLoader(name, file)
        vars(module).update(__builtins__=builtins, __cached__=None)
        if main := self._program.main_module:
            module.__spec__ = spec = spec_from_file_location(main, file)
            assert spec
            vars(module).update(__package__=spec.parent, __cached__=spec.cached)
            module.__loader__ = spec.loader
            if spec.parent:
                import_module(spec.parent)
        elif self._program.path.name == "__init__.py" and self._program.entry:
            module.__path__, module.__package__ = [str(self._program.path.parent)], name
        elif self._program.entry:
            module.__package__ = name.rpartition(".")[0]
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in sys.builtin_module_names:
            return None
        if not (spec := PathFinder.find_spec(name, path) or find_by_hook(name, path)):
            return None
        project, file = self._program.project, _source_of(spec)
        if not project.traces(name, file):
            if project.exclude and project.owns(name, file):
                self._excluded.add(name)
            return None
        self.modules.add(name)
        if spec.origin:
            spec.loader = _Loader(name, spec.origin, self._compile_module)
        return spec

    def _already_imported(self) -> list[str]:
        project = self._program.project
        names = {*_own_modules(project, tuple(sys.modules)), *_dependents(project.include)}
        return [name for name in {*names, self._program.module} if name in sys.modules]

    def _compile_module(self, name: str, path: Path) -> CodeType:
        return self._compile(name, path, read_source(path, self._limits))

    def _compile(self, name: str, path: Path, text: str) -> CodeType:
        program = self._program
        file = self.files.setdefault(str(path), len(self.sources))
        if file == len(self.sources):
            self.sources.append(
                Source(_shown(name, path, program.started_in or program.root), text)
            )
        has_parameters = path == (program.target or program).path
        changed = tuple(each for each in self._chosen if has_parameters and each.is_changed)

        def make(file: int) -> Instrumented:
            tree = ast.parse(text, str(path))
            parameters.apply(tree, changed)
            if self.rewrite:
                self.rewrite(tree)
            return instrument(tree, str(path), file, record=self._record)

        key = (path, text, file, changed, self.rewrite)
        code = None if self._record else program.compiled.get(key)
        if code is None:
            # As in Python, a script is compiled at each start, and only modules are cached.
            is_script = path == program.path and not program.main_module
            folder = None if is_script or changed or self.rewrite else self._cache
            code = cached(folder, (str(path), self._record), text, file, make)
            if not self._record:
                program.compiled[key] = code
        return self._link(code)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, compile: Callable[[str, Path], CodeType]) -> None:
        super().__init__(name, path)
        self._compile = compile

    def get_code(self, fullname: str) -> CodeType:
        return self._compile(self.name, Path(self.path))


@lru_cache(maxsize=256)
def _shown(module: str, path: Path, folder: Path) -> str:
    """A file's name in the trace: its path from `folder` if it is there, or else as imported."""
    if not (path.is_relative_to(folder) and is_users_file(str(path), folder)):
        folder = import_root(module, str(path))
    elif module == "__main__":
        folder = path.parent
    return encodable(Path(os.path.relpath(path, folder)).as_posix())


def _source_of(spec: ModuleSpec) -> str:
    """A module's source file, the folder of a namespace package, or "" if there is no source."""
    if spec.origin:
        has_source = spec.origin.endswith(".py") and isinstance(spec.loader, SourceFileLoader)
        return spec.origin if has_source else ""
    return next(iter(spec.submodule_search_locations or ()), "")


@lru_cache(maxsize=4)
def _own_modules(project: Project, names: tuple[str, ...]) -> list[str]:
    """Those of the imported modules that a run has to load afresh."""

    def is_own(name: str) -> bool:
        module = sys.modules.get(name)
        spec = vars(module).get("__spec__") if type(module) is ModuleType else None
        if not isinstance(spec, ModuleSpec):
            return False
        file = spec.origin or next(iter(getattr(spec.submodule_search_locations, "_path", ())), "")
        if spec.origin and not file.endswith(".py"):
            return False
        return project.traces(name, file) or project.owns(name, file)

    return list(filter(is_own, names))


def _dependents(included: Sequence[str]) -> list[str]:
    """The imported modules of the included libraries, and of all libraries that are built on them.

    They are loaded afresh too. Otherwise FastAPI would keep the Starlette of an earlier run.
    """
    if not included:
        return []
    uses: defaultdict[str, set[str]] = defaultdict(set)
    sources = {
        name: module
        for name, module in [*sys.modules.items()]
        if type(module) is ModuleType and str(vars(module).get("__file__")).endswith(".py")
    }
    for name, module in sources.items():
        if (package := _package(name)) not in _KEPT:
            uses[package].update(map(_package_of, [*vars(module).values()]))
    stale = set(map(_package, included))
    while more := {package for package, used in uses.items() if used & stale} - stale:
        stale |= more
    return [name for name in sources if _package(name) in stale]


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _package_of(value: Any) -> str:
    if type(value) is ModuleType:
        return _package(vars(value).get("__name__"))
    if type(value) is FunctionType:
        return _package(value.__module__)
    cls = value if issubclass(type(value), type) else type(value)
    return _package(module_of(cls))
