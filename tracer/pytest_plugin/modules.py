"""Finds the user's modules that a test reaches, and compiles their functions with hooks."""

import ast
import gc
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook, rewrite_asserts

from tracer.recording.heap.kinds import of_class
from tracer.recording.limits import Limits
from tracer.recording.rewrite.code import HOOKS
from tracer.recording.rewrite.instrument import Instrumented, instrument
from tracer.runner.program import read_source
from tracer.runner.project import is_users_file

Key: TypeAlias = tuple[str, int, tuple[str, ...]]

_MOST_SOURCE = 300_000
"""Characters to trace. In a large project the modules farthest from the test run untraced."""


class Module:
    def __init__(self, module: ModuleType) -> None:
        self.live = module
        self.path = Path(str(module.__file__))
        self.text = read_source(self.path, Limits())

    @cache  # noqa: B019 (a module is kept as long as the process anyway)
    def compiled(
        self, file: int, record: bool, config: pytest.Config
    ) -> tuple[dict[Key, CodeType], dict[str, object]]:
        """The code of each function that calls a hook, and the constants to link it with."""
        tree = ast.parse(self.text, self.path)
        asserts = {_place(node) for node in ast.walk(tree) if isinstance(node, ast.Assert)}
        if asserts and isinstance(self.live.__loader__, AssertionRewritingHook):
            rewrite_asserts(tree, self.text.encode(), str(self.path), config)
            tree = _unshared(tree, around=tree.body[-1])
        made = instrument(tree, str(self.path), file, record=record)
        if record and asserts:
            _OneStepAsserts(asserts).visit(tree)
            code = compile(tree, self.path, "exec", dont_inherit=True)
            made = Instrumented(code, made.constants)
        return {key_of(code): code for code in _hooked(made.code)}, made.constants


def key_of(code: CodeType) -> Key:
    """What is the same in a function's own code and in its instrumented twin."""
    return code.co_qualname, code.co_firstlineno, code.co_freevars


def reached_from(names: Iterable[str], roots: Iterable[Path]) -> list[Module]:
    """The named modules, then those that their globals come from, nearest first."""
    found: list[Module] = []
    queue, room = list(dict.fromkeys(names)), _MOST_SOURCE
    seen = set(queue)
    for name in queue:
        live = sys.modules.get(name)
        if not (live and _is_plain(live)):
            continue
        if not any(is_users_file(str(live.__file__), root) for root in roots):
            continue
        module = _module(live)
        room -= len(module.text)
        if found and room < 0:
            break
        found.append(module)
        homes = dict.fromkeys(map(home_of, list(vars(live).values())))
        queue += [home for home in homes if home not in seen]
        seen.update(homes)
    return found


def functions_of(modules: list[Module]) -> list[list[FunctionType]]:
    """Each module's functions, wherever they are: in classes, closures or registries."""
    by_file: dict[str, list[FunctionType]] = {str(module.path): [] for module in modules}
    for obj in gc.get_objects():
        if type(obj) is FunctionType and obj.__code__.co_filename in by_file:
            by_file[obj.__code__.co_filename].append(obj)
    return [by_file[str(module.path)] for module in modules]


def home_of(value: object) -> str:
    """The name of the module that a value is, or was defined in."""
    if type(value) is ModuleType:
        return str(vars(value).get("__name__"))
    if type(value) is FunctionType:
        return str(value.__module__)
    return str(of_class(value if issubclass(type(value), type) else type(value), "__module__"))


_module = cache(Module)


def _is_plain(module: ModuleType) -> bool:
    """Another loader may have changed the code, and compiling the source again would undo that."""
    loader = vars(module).get("__loader__") if type(module) is ModuleType else None
    return type(loader) in (SourceFileLoader, AssertionRewritingHook)


def _hooked(code: CodeType) -> Iterator[CodeType]:
    """Lambdas are left out, as two on one line cannot be told apart."""
    for inner in code.co_consts:
        if type(inner) is CodeType:
            within = list(_hooked(inner))
            yield from within
            if inner.co_name != "<lambda>" and (within or HOOKS in inner.co_consts):
                yield inner


def _unshared(node: Any, around: ast.AST) -> Any:
    """pytest puts one node in several places, where it would be instrumented several times."""
    if isinstance(node, list):
        return [_unshared(item, around) for item in node]
    if not isinstance(node, ast.AST):
        return node
    located = node if getattr(node, "end_lineno", None) else around
    fields = {name: _unshared(value, located) for name, value in ast.iter_fields(node)}
    return ast.copy_location(type(node)(**fields), located)


def _place(node: ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


class _OneStepAsserts(ast.NodeTransformer):
    """pytest makes several statements and variables of an `assert`. The trace shows one line."""

    def __init__(self, asserts: set[tuple[int, int]]) -> None:
        self._asserts = asserts
        self._begun: set[tuple[int, int]] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(ast.Attribute(ast.Constant(owner), hook), args) if owner == HOOKS:
                if hook == "line" and _place(node) in self._asserts:
                    if _place(node) in self._begun:
                        return ast.copy_location(ast.Pass(), node)
                    self._begun.add(_place(node))
                elif any(isinstance(arg, ast.Name) and arg.id.startswith("@") for arg in args):
                    return ast.copy_location(ast.Pass(), node)
        return node
