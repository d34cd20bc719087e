"""Loads the program, and the user's own modules beside it, instrumented and afresh."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from tracer.recording.heap.constants import encodable
from tracer.recording.limits import Limits
from tracer.recording.rewrite.instrument import Instrumented, instrument
from tracer.runner import parameters
from tracer.runner.program import Program, read_source, syntax_error
from tracer.trace.header import Parameter, Source

_OURS = Path(__file__).parent.parent
_STANDARD_LIBRARY = Path(ast.__file__).parent
_INSTALLED = {"site-packages", "dist-packages"}


class Importer:
    """A finder for `sys.meta_path`. It also keeps the text of each file that it loads."""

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
        self._program = program
        self._chosen = tuple(chosen)
        self._limits = limits
        self._link = link
        self._record = record

    def compile_program(self) -> CodeType:
        try:
            return self._compile(self._program.path, self._program.text)
        except (SyntaxError, RecursionError) as error:
            raise syntax_error(error, self._program.path) from None

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Inside, no module of the user's has been imported yet. Afterwards, all is as before."""
        program, path = self._program, sys.path[:]
        older = {name: sys.modules.pop(name) for name in self._already_imported()}
        sys.meta_path.insert(0, self)
        sys.path.insert(0, str(program.root))
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = path
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(older)

    def new_module(self) -> ModuleType:
        """The program's own module, as `python script.py` would make it."""
        name, file = self._program.module, str(self._program.path)
        module = sys.modules[name] = ModuleType(name)
        module.__file__, module.__loader__ = file, SourceFileLoader(name, file)
        vars(module).update(__builtins__=builtins, __cached__=None)
        if self._program.path.name == "__init__.py" and self._program.entry:
            module.__path__, module.__package__ = [str(self._program.path.parent)], name
        elif self._program.entry:
            module.__package__ = name.rpartition(".")[0]
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        if spec is None or not is_users_file(_home(spec), self._program.root):
            return None
        self.modules.add(name)
        if spec.origin:
            spec.loader = _Loader(name, spec.origin, self._compile_file)
        return spec

    def _already_imported(self) -> list[str]:
        names = _users_modules(self._program.root, tuple(sys.modules))
        return [name for name in {*names, self._program.module} if name in sys.modules]

    def _compile_file(self, path: Path) -> CodeType:
        return self._compile(path, read_source(path, self._limits))

    def _compile(self, path: Path, text: str) -> CodeType:
        program = self._program
        file = self.files.setdefault(str(path), len(self.sources))
        if file == len(self.sources):
            self.sources.append(Source(_relative(path, program.root), text))
        key = (path, text, file, self._chosen)
        code = None if self._record else program.compiled.get(key)
        if code is None:
            tree = ast.parse(text, str(path))
            if path == program.path:
                parameters.apply(tree, self._chosen)
            code = instrument(tree, str(path), file, record=self._record)
            if not self._record:
                program.compiled[key] = code
        return self._link(code)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, compile_file: Callable[[Path], CodeType]) -> None:
        super().__init__(name, path)
        self._compile_file = compile_file

    def get_code(self, fullname: str) -> CodeType:
        return self._compile_file(Path(self.path))


@lru_cache(maxsize=256)
def _relative(path: Path, root: Path) -> str:
    return encodable(path.relative_to(root).as_posix())


def _home(spec: ModuleSpec) -> str:
    """A module's source file, or the folder of a package that has none."""
    if spec.origin:
        return spec.origin if spec.origin.endswith(".py") else ""
    return next(iter(spec.submodule_search_locations or ()), "")


def is_users_file(file: str, root: Path) -> bool:
    if not file.startswith(str(root)) or not (path := Path(file)).is_relative_to(root):
        return False
    is_library = path.is_relative_to(_OURS) or path.is_relative_to(_STANDARD_LIBRARY)
    return not is_library and not _INSTALLED.intersection(path.relative_to(root).parts)


@lru_cache(maxsize=4)
def _users_modules(root: Path, names: tuple[str, ...]) -> list[str]:
    """Those of the imported modules that the program could itself import from its folder."""

    def is_users(name: str) -> bool:
        module = sys.modules.get(name)
        spec = vars(module).get("__spec__") if type(module) is ModuleType else None
        top = root / name.partition(".")[0]
        if not isinstance(spec, ModuleSpec) or not (spec.origin or top.is_dir()):
            return False
        file = spec.origin or str(top)
        return file.startswith(str(top)) and is_users_file(file, root)

    return list(filter(is_users, names))
