"""Says what each name in the program refers to, so that no finding goes by how it is spelt.

Every name gets a symbol. Two names have the same symbol if they are the same variable, or
attributes of one name. Only a library's symbol can match a name that tracer knows:

    `nap`, after `from asyncio import sleep as nap`     asyncio.sleep
    `pop` in `items.pop()`                              .pop
    the program's own function `sleep`                  sleep@
    its local `n`, in the scope at line 7               n@7:0
    its method `pop`                                    .pop@
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Collection, Iterator, Sequence

_OWN = "@"
_DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_SCOPE = _DEFINITION | ast.Lambda | COMPREHENSION


def symbol(node: ast.AST) -> str:
    """The symbol of a name, attribute or definition. `d["n"]` has its key's, and `d[i]` has d's."""
    match node:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return f"[{key}]{_OWN}"
        case ast.Subscript(owner):
            return symbol(owner)
    return getattr(node, "symbol", "")


def symbols(code: ast.AST) -> set[str]:
    return {symbol(node) for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute)}


def set_symbol(node: ast.AST, name: str) -> None:
    vars(node)["symbol"] = name


def is_own(node: ast.AST) -> bool:
    return _OWN in symbol(node)


def spelling(node: ast.AST) -> str:
    """The name as written, which is the one that a live frame or object has."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def library_name(node: ast.AST) -> str:
    """The name that Python or a library gives to a node. Empty if the program defines it."""
    return "" if is_own(node) else symbol(node).rpartition(".")[2]


def is_call_of(node: ast.AST, library_names: Collection[str]) -> bool:
    return isinstance(node, ast.Call) and library_name(node.func) in library_names


def resolve(trees: Sequence[ast.Module], modules: Collection[str]) -> None:
    """Give symbols to the names in all of a program's files. `modules` are its own."""
    resolver = _Resolver(modules)
    for tree in trees:
        resolver.scope(tree, {})
    resolver.attributes([node for tree in trees for node in ast.walk(tree)])


class _Resolver:
    def __init__(self, modules: Collection[str]) -> None:
        self._modules = {name + _OWN for name in modules if name not in sys.stdlib_module_names}
        self._members: set[str] = set()
        """The attributes that the program defines."""

    def scope(self, scope: ast.AST, outer: dict[str, str]) -> None:
        nodes = list(_within(scope))
        is_class = isinstance(scope, ast.ClassDef)
        suffix = f"{scope.lineno}:{scope.col_offset}" if isinstance(scope, _SCOPE) else ""
        own = {name: f"{name}{_OWN}{suffix}" for name in map(_bound_by, nodes) if name}
        if is_class:
            self._members.update(own)
            own = {name: _member(name) for name in own}
        for node in nodes:
            if isinstance(node, ast.Global):
                own |= {name: name + _OWN for name in node.names}
            elif isinstance(node, ast.Nonlocal):
                own |= {name: outer.get(name, name + _OWN) for name in node.names}
        imported = dict(pair for node in nodes for pair in self._imported_by(node))
        visible = outer | imported | own
        for node in nodes:
            if isinstance(node, ast.Name):
                set_symbol(node, visible.get(node.id) or _unbound(node.id))
            elif name := _bound_by(node):
                set_symbol(node, visible[name])
        for node in (each for each in nodes if isinstance(each, _SCOPE)):
            self.scope(node, outer if is_class else visible)

    def _imported_by(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                module = alias.name if alias.asname else package
                own = module.rpartition(".")[2] + _OWN
                yield alias.asname or package, own if self._is_own(package) else module
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            is_own = node.level > 0 or self._is_own(module)
            members = {} if is_own else getattr(sys.modules.get(module), "__dict__", {})
            for alias in node.names:
                for name in members.get("__all__", members) if alias.name == "*" else [alias.name]:
                    yield alias.asname or name, name + _OWN if is_own else f"{module}.{name}"

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] + _OWN in self._modules

    def attributes(self, nodes: list[ast.AST]) -> None:
        """Give symbols to the attributes among `nodes`, which are in the order of `ast.walk`."""
        attributes = [node for node in reversed(nodes) if isinstance(node, ast.Attribute)]
        self._members.update(node.attr for node in attributes if isinstance(node.ctx, ast.Store))
        modules = self._modules - {symbol(node) for node in nodes if _bound_by(node)}
        for node in attributes:
            owner = symbol(node.value)
            if owner in modules:
                name = node.attr + _OWN
            elif owner and _OWN not in owner and not owner.startswith("."):
                name = f"{owner}.{node.attr}"
            else:
                name = _member(node.attr) if node.attr in self._members else f".{node.attr}"
            set_symbol(node, name)


def _member(name: str) -> str:
    return f".{name}{_OWN}"


def _unbound(name: str) -> str:
    """The symbol of a name that its file does not bind: a built-in, or another file's name."""
    return name if name in vars(builtins) else name + _OWN


def _within(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, without the insides of the scopes in it."""
    todo = list(ast.iter_child_nodes(scope))
    for node in todo:
        yield node
        if not isinstance(node, _SCOPE):
            todo += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return "" if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, _DEFINITION | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
        return node.name or ""
    return node.arg if isinstance(node, ast.arg) else ""
