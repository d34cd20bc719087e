"""A session that records modules where they are, instead of loading them afresh.

A test's fixtures, patches and classes all belong to the modules that pytest imported, so the test
has to run in those. For the length of the run their functions get instrumented code.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

from tracer.loop.conditions import Conditions
from tracer.pytest_plugin.modules import Module, key_of
from tracer.recording.heap.sites import FunctionSite
from tracer.recording.hooks.switch import Idle
from tracer.recording.limits import Limits
from tracer.recording.rewrite.code import HEAP, HOOKS, link
from tracer.runner.importer import Importer
from tracer.runner.program import Program
from tracer.runner.session import Session
from tracer.trace.header import MODULE, Source

_NOTHING = compile("", "", "exec")


class _NoImports(Importer):
    def compile_program(self) -> CodeType:
        return _NOTHING

    @contextmanager
    def installed(self) -> Iterator[None]:
        yield


class LiveSession(Session):
    """Runs `body`. `modules` start with the test's own, and `functions` go with them."""

    importer = _NoImports
    is_whole_program = False

    def __init__(
        self,
        item: pytest.Function,
        body: Callable[["LiveSession"], None],
        modules: list[Module],
        functions: list[list[FunctionType]],
        *,
        limits: Limits,
        conditions: Conditions,
        record: bool,
        echo: bool,
    ) -> None:
        own, root = modules[0], item.config.rootpath
        program = Program(f"{own.path.name}::{item.name}", own.path, own.text, own.live.__name__)
        super().__init__(program, limits=limits, conditions=conditions, record=record, echo=echo)
        self._config, self._body = item.config, body
        self._modules, self._functions = modules, functions
        for file, module in enumerate(modules):
            self.sources.append(Source(_shown(module.path, root), module.text))
            self.files[str(module.path)] = file
            self._importer.modules.add(module.live.__name__)

    def announce(self, message: str) -> None:
        """Past pytest's capture as well, which would show it only after the wait."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        streams = sys.stdout, sys.stderr
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            super().announce(message)
        sys.stdout, sys.stderr = streams

    def stop_recording(self) -> None:
        """Once a finding has halted the run, this lets the user's code clean up."""
        self.recorder.switch.use(Idle())

    def _start(self, code: CodeType) -> None:
        swapped: list[tuple[FunctionType, CodeType]] = []
        try:
            for file, module in enumerate(self._modules):
                codes, constants = module.compiled(file, self.recording, self._config)
                constants = {**constants, HOOKS: self.recorder.switch, HEAP: self.recorder.heap}
                self._renew_sites(module, constants)
                for function in self._functions[file]:
                    if twin := codes.get(key_of(function.__code__)):
                        swapped.append((function, function.__code__))
                        function.__code__ = link(twin, constants)
            self._body(self)
        finally:
            for function, original in swapped:
                function.__code__ = original

    def _renew_sites(self, module: Module, constants: dict[str, object]) -> None:
        """The compiled code serves many runs, and a site belongs to one."""
        renewed: dict[FunctionSite, FunctionSite] = {}
        for marker, site in constants.items():
            if isinstance(site, FunctionSite):
                constants[marker] = renewed.setdefault(site, site.fresh())
        for site in renewed.values():
            if site.function.name == MODULE:
                top_level = FunctionType(_top_level.__code__, {"__name__": module.live.__name__})
                top_level(self.recorder.hooks, site, dict(vars(module.live)))


def _top_level(hooks: Any, site: FunctionSite, variables: dict[str, object]) -> None:
    """Stands in for a top level that ran long ago, and so runs under that module's name."""
    hooks.enter_module(site)
    for name, value in variables.items():
        if name.isidentifier() and not name.startswith("__"):
            hooks.shared(site, name, value)
    hooks.leave()


def _shown(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
