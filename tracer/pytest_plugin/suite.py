"""What the traced tests of one pytest process share."""

import sys
from functools import cache, cached_property
from pathlib import Path

import pytest

from tracer.pytest_plugin.instrumentation import LoopGuards
from tracer.pytest_plugin.loops import Loops
from tracer.pytest_plugin.modules import FunctionIndex, Module, reached_from
from tracer.pytest_plugin.options import fixtures_of
from tracer.pytest_plugin.state import ModuleState
from tracer.runner.importer import Rewrite
from tracer.runner.project import Project

_MOST_SAVED_VALUES = 1_500


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        self.loops = Loops()
        self._config = config
        self._index: FunctionIndex | None = None
        self._guards: dict[tuple[object, ...], LoopGuards] = {}
        self._state: tuple[list[Module], ModuleState] | None = None

    @cached_property
    def scratch(self) -> tuple[str, ...]:
        """The folders of pytest and Hypothesis, whose files are no contact with the outside."""
        # pytest gives its temporary folder only to fixtures, and this is asked outside any.
        factory = getattr(self._config, "_tmp_path_factory", None)
        folders = [self._config.invocation_params.dir / ".hypothesis"]
        return tuple(map(str, folders + [factory.getbasetemp()] if factory else folders))

    def modules_of(self, item: pytest.Function) -> list[Module]:
        """The user's modules that are traced in a test's runs, starting with the test's own."""
        functions = [item.function, *(each.func for each in fixtures_of(item))]
        homes = (getattr(function, "__module__", "") for function in functions)
        names = tuple(dict.fromkeys([item.module.__name__, *homes]))
        return _reached(names, self._config.rootpath, item.path, len(sys.modules))

    def guards_for(self, modules: list[Module], rewrite: Rewrite | None) -> LoopGuards:
        if (key := (*modules, rewrite)) not in self._guards:
            if not (self._index and self._index.modules.issuperset(m.name for m in modules)):
                self._index = FunctionIndex()
            self._guards[key] = LoopGuards(modules, self._index, self._config, rewrite)
        return self._guards[key]

    def state_of(self, modules: list[Module]) -> ModuleState:
        """The state that is saved before each test, in case it fails. The last answer is kept."""
        if not (self._state and self._state[0] == modules):
            self._state = modules, ModuleState(modules, most=_MOST_SAVED_VALUES)
        return self._state[1]


@cache
def _reached(names: tuple[str, ...], root: Path, test: Path, _imported: int) -> list[Module]:
    """The answer is kept until another module is imported."""
    return reached_from(
        names, Project((root,) if test.is_relative_to(root) else (root, test.parent))
    )
