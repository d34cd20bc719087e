"""Finds the user's modules that a test reaches, and the functions that they have defined."""

import gc
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from weakref import ref

from _pytest.assertion.rewrite import AssertionRewritingHook

from tracer.classes import module_of
from tracer.recording.limits import Limits
from tracer.runner.program import read_source
from tracer.runner.project import Project
from tracer.trace.errors import TracerError

_MOST_SOURCE = 300_000
"""Characters to trace. In a large project the modules farthest from the test run untraced."""
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+([\w.]+)", re.MULTILINE)


class Module:
    """An imported module and its source."""

    def __init__(self, module: ModuleType) -> None:
        self.imported = module
        self.name = module.__name__
        self.path = Path(str(module.__file__))
        self.text = read_source(self.path, Limits())
        self.has_rewritten_asserts = isinstance(module.__loader__, AssertionRewritingHook)

    @cached_property
    def imports(self) -> list[str]:
        """The modules that its import statements name, those inside functions too."""
        names = []
        for name in _IMPORT.findall(self.text):
            with suppress(ImportError):  # The line may be part of a string.
                names.append(resolve_name(name, self.imported.__package__))
        return names


def reached_from(names: Iterable[str], project: Project) -> list[Module]:
    """The named modules, then those that they import or have globals from, nearest first."""
    found: list[Module] = []
    queue, room = list(dict.fromkeys(names)), _MOST_SOURCE
    seen = set(queue)
    for name in queue:
        imported = sys.modules.get(name)
        if type(imported) is not ModuleType or not (module := _own_module(imported, project)):
            continue
        room -= len(module.text)
        if found and room < 0:
            break
        found.append(module)
        homes = dict.fromkeys([*map(home_of, list(vars(imported).values())), *module.imports])
        queue += [home for home in homes if home not in seen]
        seen.update(homes)
    return found


def home_of(value: object) -> str:
    """The name of the module that a value is, or was defined in."""
    if type(value) is ModuleType:
        return str(vars(value).get("__name__"))
    if type(value) is FunctionType:
        return str(value.__module__)
    return module_of(value if issubclass(type(value), type) else type(value))


class FunctionIndex:
    """Every function that exists now, by file: in classes, closures and registries too.

    Making one walks the whole heap.
    """

    def __init__(self) -> None:
        self.modules = set(sys.modules)
        self._functions: defaultdict[str, list[ref[FunctionType]]] = defaultdict(list)
        for obj in gc.get_objects():
            if type(obj) is FunctionType:
                self._functions[obj.__code__.co_filename].append(ref(obj))

    def of(self, module: Module) -> Iterator[FunctionType]:
        return filter(None, (each() for each in self._functions.get(str(module.path), ())))


@cache
def _own_module(imported: ModuleType, project: Project) -> Module | None:
    """A module of another loader is left out, as compiling it again would undo that one's work."""
    if type(vars(imported).get("__loader__")) not in (SourceFileLoader, AssertionRewritingHook):
        return None
    if project.owns(imported.__name__, imported.__file__ or ""):
        with suppress(TracerError):  # Its file is gone, or too large.
            return Module(imported)
    return None
