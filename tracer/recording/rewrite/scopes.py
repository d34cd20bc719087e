"""Works out which variable each name means."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Def = ast.FunctionDef | ast.AsyncFunctionDef
Eager = ast.ListComp | ast.SetComp | ast.DictComp


@dataclass
class Scope:
    """The names of a module, class, function or lambda."""

    node: ast.AST
    parent: Scope | None
    bound: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    wanted: set[str] = field(default_factory=set)
    """The names that scopes inside this one take from outside themselves."""

    @property
    def own(self) -> set[str]:
        return self.bound - self.globals - self.nonlocals

    @cached_property
    def slots(self) -> list[str]:
        """A function's own variables, parameters first."""
        first = parameters(self.node) if isinstance(self.node, Def) else []
        return first + sorted(self.own.difference(first))

    @property
    def captured(self) -> list[str]:
        """Its own variables that an inner function uses."""
        return sorted(self.own & self.wanted) if isinstance(self.node, Def) else []

    @property
    def foreign(self) -> set[str]:
        used = (self.used | self.nonlocals) - self.own - self.globals
        if isinstance(self.node, ast.ClassDef):
            return used | self.wanted
        return used | (self.wanted - self.own - self.globals)

    @property
    def free(self) -> list[str]:
        """The variables of enclosing functions that it uses."""
        return sorted(name for name in self.foreign if self._is_enclosed(name))

    def home(self, name: str) -> Literal["local", "cell", "global"] | None:
        """Where a name that is bound here lives. None is a class's or a lambda's own."""
        if name in self.globals or self.parent is None:
            return "global"
        if name in self.nonlocals:
            return "cell"
        if not isinstance(self.node, Def):
            return None
        return "cell" if name in self.wanted else "local"

    def _is_enclosed(self, name: str) -> bool:
        outer = self.parent
        while outer and (isinstance(outer.node, ast.ClassDef) or name not in outer.own):
            if name in outer.globals and not isinstance(outer.node, ast.ClassDef):
                return False
            outer = outer.parent
        return outer is not None and isinstance(outer.node, Def)


class Names:
    """The scopes of a module, and every place that binds each name."""

    def __init__(self, module: ast.Module) -> None:
        self.scopes: dict[ast.AST, Scope] = {}
        self.binders: defaultdict[str, list[ast.AST]] = defaultdict(list)
        self._open(module, None, module.body)

    def _open(self, node: ast.AST, parent: Scope | None, body: Iterable[ast.AST]) -> None:
        scope = self.scopes[node] = Scope(node, parent)
        if isinstance(node, Def | ast.Lambda):
            for name in parameters(node):
                scope.bound.add(name)
                self.binders[name].append(node.args)
        for child in body:
            self._visit(child, scope, frozenset(), lazy=False)
        if parent:
            parent.wanted |= scope.foreign

    def _visit(self, node: ast.AST, scope: Scope, hidden: frozenset[str], *, lazy: bool) -> None:
        """`hidden` are the variables of comprehensions; `lazy` is inside a generator expression."""
        for name in bound_by(node):
            self.binders[name].append(node)
            if name not in hidden:
                scope.bound.add(name)
        children: Iterable[ast.AST] = ast.iter_child_nodes(node)
        if isinstance(node, ast.Name) and node.id not in hidden:
            (scope.wanted if lazy else scope.used).add(node.id)
        elif isinstance(node, ast.Global):
            scope.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            scope.nonlocals.update(node.names)
        elif isinstance(node, Def | ast.ClassDef | ast.Lambda):
            body = node.body if isinstance(node.body, list) else [node.body]
            before = scope.wanted & hidden
            self._open(node, scope, body)
            scope.wanted -= hidden - before
            inside = set(map(id, body))
            children = [child for child in children if id(child) not in inside]
        elif isinstance(node, Eager | ast.GeneratorExp):
            first = node.generators[0]
            self._visit(first.iter, scope, hidden, lazy=lazy)
            children = [first.target, *first.ifs, *(c for c in children if c is not first)]
            hidden |= {name for loop in node.generators for name in targets(loop.target)}
            lazy = lazy or isinstance(node, ast.GeneratorExp)
        for child in children:
            self._visit(child, scope, hidden, lazy=lazy)


def parameters(function: Def | ast.Lambda) -> list[str]:
    args = function.args
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [arg.arg for arg in every if arg]


def bound_by(node: ast.AST) -> list[str]:
    """The names that this one node binds or deletes."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return [name]
        case ast.alias(name, alias):
            return [alias or name.partition(".")[0]]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return [name]
    return []


def targets(*nodes: ast.AST) -> Iterator[str]:
    """The names that assignment targets, patterns or imports bind, from left to right."""
    for node in nodes:
        if not isinstance(node, ast.Attribute | ast.Subscript):
            yield from targets(*ast.iter_child_nodes(node))
            yield from bound_by(node)
