"""Gives the functions of imported modules instrumented code for the length of a run.

A test's fixtures, patches and classes belong to the modules that pytest imported, so the test has
to run in those, and they cannot be loaded afresh as a program's are.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from types import CodeType, FunctionType
from typing import Any, TypeAlias

import pytest
from _pytest.assertion.rewrite import rewrite_asserts

from tracer.pytest_plugin.modules import FunctionIndex, Module
from tracer.recording.heap.sites import FunctionSite
from tracer.recording.hooks.fuel import Gauges
from tracer.recording.hooks.switch import NAMES, Idle
from tracer.recording.recorder import Recorder
from tracer.recording.rewrite.code import HEAP, HOOKS, link
from tracer.recording.rewrite.instrument import instrument
from tracer.runner.code_cache import cache_folder, cached
from tracer.runner.importer import Rewrite
from tracer.trace.events import Line
from tracer.trace.header import MODULE

Key: TypeAlias = tuple[str, int, tuple[str, ...]]
"""What a function's own code and its instrumented copy have in common."""
Compiled: TypeAlias = tuple[dict[Key, CodeType], dict[str, object]]
"""The code of each function that calls a hook, and the constants to link it with."""
Swap: TypeAlias = tuple[FunctionType, CodeType]

_LOOP = re.compile(r"[ \t]*(while|for|async[ \t]+for)\b")


class LoopGuards:
    """The code for unrecorded runs, in which only loops call a hook, so that a spin is stopped.

    It is linked once, to this object, which forwards each hook to the current run.
    """

    def __init__(
        self,
        modules: list[Module],
        index: FunctionIndex,
        config: pytest.Config,
        rewrite: Rewrite | None,
    ) -> None:
        self._hooks: object = Idle()
        self._swaps: list[Swap] = []
        for file, module in enumerate(modules):
            codes, constants = _with_guards(module, config, rewrite)
            lines = {k: Line(file, v.line) for k, v in constants.items() if isinstance(v, Line)}
            self._swaps += _linked(index.of(module), codes, {**lines, HOOKS: self})

    @contextmanager
    def installed(self, recorder: Recorder) -> Iterator[None]:
        self._hooks = recorder.switch
        try:
            with _swapped(self._swaps):
                yield
        finally:
            self._hooks = Idle()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Idle, ()


def _forwarded(name: str) -> property:
    return property(attrgetter(f"_hooks.{name}"), lambda self, new: setattr(self._hooks, name, new))


for _name in (*NAMES, *Gauges.__slots__):
    setattr(LoopGuards, _name, _forwarded(_name))


class Recording:
    """The code for one recorded run."""

    def __init__(
        self, modules: list[Module], config: pytest.Config, rewrite: Rewrite | None
    ) -> None:
        index = FunctionIndex()
        self._modules = [
            (module, [*index.of(module)], *_with_recording(module, file, config, rewrite))
            for file, module in enumerate(modules)
        ]

    @contextmanager
    def installed(self, recorder: Recorder) -> Iterator[None]:
        swaps: list[Swap] = []
        for module, functions, codes, constants in self._modules:
            constants = {**constants, HOOKS: recorder.switch, HEAP: recorder.heap}
            # The compiled code serves many runs, and a site belongs to one.
            fresh: dict[FunctionSite, FunctionSite] = {}
            for marker, site in constants.items():
                if isinstance(site, FunctionSite):
                    constants[marker] = fresh.setdefault(site, site.fresh())
            for site in fresh.values():
                if site.function.name == MODULE:
                    top_level = FunctionType(_top_level.__code__, {"__name__": module.name})
                    top_level(recorder.hooks, site, dict(vars(module.imported)))
            swaps += _linked(functions, codes, constants)
        with _swapped(swaps):
            yield


def _top_level(hooks: Any, site: FunctionSite, variables: dict[str, object]) -> None:
    """Record a module's globals, in place of its top level, which ran long ago."""
    hooks.enter_module(site)
    for name, value in variables.items():
        if name.isidentifier() and not name.startswith("__"):
            hooks.shared(site, name, value)
    hooks.leave()


def _linked(
    functions: Iterable[FunctionType], codes: dict[Key, CodeType], constants: dict[str, object]
) -> list[Swap]:
    pairs = ((function, codes.get(_key_of(function.__code__))) for function in functions)
    return [(function, link(code, constants)) for function, code in pairs if code]


@contextmanager
def _swapped(swaps: list[Swap]) -> Iterator[None]:
    originals = [(function, function.__code__) for function, _ in swaps]
    try:
        for function, code in swaps:
            function.__code__ = code
        yield
    finally:
        for function, code in originals:
            function.__code__ = code


@cache
def _with_guards(module: Module, config: pytest.Config, rewrite: Rewrite | None) -> Compiled:
    """Only the definitions that have a loop are compiled, since every passing suite pays this."""

    def compiled(file: int) -> Compiled:
        tree = _parsed(module, rewrite)
        if not rewrite:
            _keep_around(tree, loops)
        tree, _ = _with_pytests_asserts(tree, module, config)
        made = instrument(tree, str(module.path), file, record=False)
        return _by_key(made.code, every=bool(rewrite)), made.constants

    loops = [at for at, line in enumerate(module.text.split("\n"), 1) if _LOOP.match(line)]
    if not (loops or rewrite):
        return {}, {}
    asserts = module.has_rewritten_asserts, config.getini("enable_assertion_pass_hook")
    name = "loop guards", str(module.path), pytest.__version__, asserts
    return cached(None if rewrite else cache_folder(), name, module.text, 0, compiled)


@cache
def _with_recording(
    module: Module, file: int, config: pytest.Config, rewrite: Rewrite | None
) -> Compiled:
    tree, asserts = _with_pytests_asserts(_parsed(module, rewrite), module, config)
    made = instrument(tree, str(module.path), file, record=True)
    code = made.code
    if asserts:
        _OneStepAsserts(asserts).visit(tree)
        code = compile(tree, module.path, "exec", dont_inherit=True)
    return _by_key(code), made.constants


def _parsed(module: Module, rewrite: Rewrite | None) -> ast.Module:
    tree = ast.parse(module.text, module.path)
    if rewrite:
        rewrite(tree)
    return tree


def _keep_around(scope: ast.Module | ast.ClassDef, lines: list[int]) -> None:
    """Drop the statements that span none of the lines, but for a docstring and `__future__`."""

    def is_kept(node: ast.stmt) -> bool:
        if node is scope.body[0] or getattr(node, "module", "") == "__future__":
            return True
        return bisect_left(lines, node.lineno) < bisect_left(lines, (node.end_lineno or 0) + 1)

    scope.body = list(filter(is_kept, scope.body))
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            _keep_around(node, lines)


def _with_pytests_asserts(
    tree: ast.Module, module: Module, config: pytest.Config
) -> tuple[ast.Module, set[tuple[int, int]]]:
    """Rewrite the asserts as pytest did when it imported the module, and give their positions."""
    if not module.has_rewritten_asserts:
        return tree, set()
    if asserts := {_position(node) for node in ast.walk(tree) if isinstance(node, ast.Assert)}:
        rewrite_asserts(tree, module.text.encode(), str(module.path), config)
        tree = _unshared(tree, around=tree.body[-1])
    return tree, asserts


def _key_of(code: CodeType) -> Key:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


def _by_key(code: CodeType, *, every: bool = False) -> dict[Key, CodeType]:
    """The nested code that calls a hook. Two lambdas on one line would be confused, so none is."""
    found: dict[Key, CodeType] = {}
    for inner in code.co_consts:
        if type(inner) is CodeType:
            found |= (within := _by_key(inner, every=every))
            if inner.co_name != "<lambda>" and (every or within or HOOKS in inner.co_consts):
                found[_key_of(inner)] = inner
    return found


def _unshared(node: Any, around: ast.AST) -> Any:
    """Copy a tree. pytest puts one node in several places, where each would be instrumented."""
    if isinstance(node, list):
        return [_unshared(item, around) for item in node]
    if not isinstance(node, ast.AST):
        return node
    located = node if getattr(node, "end_lineno", None) else around
    fields = {name: _unshared(value, located) for name, value in ast.iter_fields(node)}
    return ast.copy_location(type(node)(**fields), located)


def _position(node: ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


class _OneStepAsserts(ast.NodeTransformer):
    """pytest makes several statements and variables of an `assert`. The trace shows one line."""

    def __init__(self, asserts: set[tuple[int, int]]) -> None:
        self._asserts = asserts
        self._begun: set[tuple[int, int]] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(ast.Attribute(ast.Constant(owner), hook), args) if owner == HOOKS:
                if hook == "line" and _position(node) in self._asserts:
                    if _position(node) in self._begun:
                        return ast.copy_location(ast.Pass(), node)
                    self._begun.add(_position(node))
                elif any(isinstance(arg, ast.Name) and arg.id.startswith("@") for arg in args):
                    return ast.copy_location(ast.Pass(), node)
        return node
