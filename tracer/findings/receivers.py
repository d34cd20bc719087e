"""Tells the program's own method from a library's of the same name, by who made its object."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from tracer.findings.name_resolution import is_own, library_name, set_symbol, symbol
from tracer.loop.spins.origin import Origin

_LITERAL = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp | ast.Constant

Def = ast.FunctionDef | ast.AsyncFunctionDef
Definitions = Callable[[ast.AST], Sequence[Def]]


def may_be_method(node: ast.AST, library_names: Collection[str]) -> bool:
    """Whether a node may be a library's method, even if the program has one of that name."""
    is_known_own = getattr(node, "has_own_receiver", False)
    return isinstance(node, ast.Attribute) and node.attr in library_names and not is_known_own


def arguments(call: ast.Call, definitions: Definitions) -> Iterator[tuple[ast.arg, ast.expr]]:
    """Each parameter of the program's function that is called, with what it is given."""
    for function in definitions(call.func):
        parameters = [*function.args.posonlyargs, *function.args.args]
        is_bound = symbol(function).startswith(".")
        yield from zip(parameters[is_bound:], call.args, strict=False)
        named = {each.arg: each for each in (*parameters, *function.args.kwonlyargs)}
        yield from ((named[k.arg], k.value) for k in call.keywords if k.arg in named)


def resolve_receivers(nodes: Sequence[ast.AST], definitions: Definitions) -> None:
    """Give a library's symbol to each attribute whose object a library has surely made."""
    makers = _Makers(nodes, definitions)
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and is_own(node)]
    for node, made_by in [(node, makers.of(node.value)) for node in attributes]:
        vars(node)["has_own_receiver"] = made_by == {Origin.USER}
        if made_by == {Origin.FOREIGN} and not makers.is_stored(node):
            set_symbol(node, f".{node.attr}")


class _Makers:
    def __init__(self, nodes: Sequence[ast.AST], definitions: Definitions) -> None:
        classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        self._classes = set(map(symbol, classes))
        methods = (m for each in classes for m in each.body if isinstance(m, Def))
        self._instances = {symbol(first) for each in methods for first in each.args.args[:1]}
        given = defaultdict[ast.AST, list[ast.expr]](list)
        for node in nodes:
            for target, value in _bindings(node, definitions):
                given[target].append(value)
        self._values = defaultdict[str, list[ast.expr | None]](list)
        """All that each variable or attribute is given. None stands for anything."""
        for node in nodes:
            is_store = isinstance(node, ast.Name | ast.Attribute) and type(node.ctx) is ast.Store
            if is_store or isinstance(node, ast.arg):
                self._values[symbol(node)] += given.get(node, [None])
        stores = (node for node in given if isinstance(node, ast.Attribute))
        self._stored = {symbol(n) for n in stores if symbol(n.value) not in self._instances}

    def is_stored(self, attribute: ast.AST) -> bool:
        """Whether the program may have stored this attribute on a library's object."""
        return symbol(attribute) in self._stored

    def of(self, expression: ast.expr) -> set[Origin | None]:
        """Who may have made the value of an expression. None stands for anyone."""
        todo: list[ast.expr | None] = [expression]
        makers, seen = set[Origin | None](), set[str]()
        for value in todo:
            if not isinstance(value, ast.Name | ast.Attribute):
                is_none = isinstance(value, ast.Constant) and value.value is None
                makers |= set() if is_none else {self._maker(value)}
            elif (name := symbol(value)) in self._instances or name in self._classes:
                makers.add(Origin.USER)
            elif name not in seen:
                seen.add(name)
                todo += self._values.get(name, [None])
        return makers

    def _maker(self, value: ast.expr | None) -> Origin | None:
        if not isinstance(value, ast.Call):
            return Origin.FOREIGN if isinstance(value, _LITERAL) else None
        if (called := symbol(value.func)) in self._classes:
            return Origin.USER
        # A method or a built-in function, such as `pop` or `next`, may hand back anything.
        return Origin.FOREIGN if library_name(value.func) and called.find(".") > 0 else None


def _bindings(node: ast.AST, definitions: Definitions) -> Iterator[tuple[ast.AST, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            yield from zip(targets, values, strict=True)
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign(target, value=ast.expr() as value) | ast.NamedExpr(target, value):
            yield target, value
        case ast.Call():
            yield from arguments(node, definitions)
