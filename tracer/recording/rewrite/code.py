"""Builds the syntax that calls the hooks, and links compiled code to one run's hooks."""

import ast
from collections.abc import Mapping
from types import CodeType
from typing import TypeVar

HOOKS, HEAP = "\0tracer hooks", "\0tracer heap"

N = TypeVar("N", bound=ast.AST)


class Builder:
    """The recorder's objects reach the user's code as constants of its code objects.

    A name would show in `globals()` or `locals()`, and could be rebound. `compile` takes only
    literal constants, so each object goes in as a marker string, which `link` replaces.
    """

    def __init__(self) -> None:
        self.constants: dict[str, object] = {}

    def constant(self, obj: object) -> ast.expr:
        marker = f"\0tracer {len(self.constants)}"
        self.constants[marker] = obj
        return ast.Constant(marker)


def hook(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(attribute(ast.Constant(HOOKS), name), list(args), [])


def attribute(obj: ast.expr, name: str) -> ast.expr:
    return ast.Attribute(obj, name, ast.Load())


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def closure(names: list[str]) -> ast.expr:
    """A function that is never called: its `__closure__` holds the cells of these variables."""
    no_parameters = ast.arguments([], [], None, [], [], None, [])
    return ast.Lambda(no_parameters, ast.Tuple([load(name) for name in names], ast.Load()))


def pick(index: int, *expressions: ast.expr) -> ast.expr:
    """Evaluates all the expressions in order, and has the value of one."""
    return ast.Subscript(ast.Tuple(list(expressions), ast.Load()), ast.Constant(index), ast.Load())


def at(original: ast.AST, node: N) -> N:
    return ast.copy_location(node, original)


def link(code: CodeType, constants: Mapping[str, object]) -> CodeType:
    def resolve(constant: object) -> object:
        if type(constant) is CodeType:
            return link(constant, constants)
        return constants.get(constant, constant) if type(constant) is str else constant

    return code.replace(co_consts=tuple(map(resolve, code.co_consts)))
