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
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from tracer.loop.spins.origin import Origin

_OWN = "@"
_DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SCOPE = _DEFINITION | ast.Lambda
_DISPLAY = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp


def symbol(node: ast.AST) -> str:
    """That of a name, an attribute or a definition. `stats["n"]` is its key, and `n[i]` is n."""
    match node:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return f"[{key}]{_OWN}"
        case ast.Subscript(owner):
            return symbol(owner)
    return getattr(node, "symbol", "")


def symbols(code: ast.AST) -> set[str]:
    return {symbol(node) for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute)}


def spelling(node: ast.AST) -> str:
    """The name as written, which is the one that a live frame or object has."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def library_name(node: ast.AST) -> str:
    """What Python or a library calls this. Empty if it is the program's own."""
    return "" if _OWN in (name := symbol(node)) else name.rpartition(".")[2]


def is_call_of(node: ast.AST, library_names: Collection[str]) -> bool:
    return isinstance(node, ast.Call) and library_name(node.func) in library_names


def may_be_method(node: ast.AST, library_names: Collection[str]) -> bool:
    """Whether this may be a library's method, even if the program has one of the same name."""
    is_known_own = getattr(node, "has_own_receiver", False)
    return isinstance(node, ast.Attribute) and node.attr in library_names and not is_known_own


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
        self._classes: set[str] = set()
        self._instances: set[str] = set()
        """The first parameters of methods."""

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
                vars(node)["symbol"] = visible.get(node.id) or _unbound(node.id)
            elif name := _bound_by(node):
                vars(node)["symbol"] = visible[name]
        for node in (each for each in nodes if isinstance(each, _SCOPE)):
            self.scope(node, outer if is_class else visible)
            if isinstance(node, ast.ClassDef):
                self._classes.add(symbol(node))
            elif is_class:
                self._instances.update(map(symbol, node.args.args[:1]))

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
        """`nodes` are in the order of `ast.walk`, so each receiver comes after its attribute."""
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
            vars(node)["symbol"] = name
        makers = self._makers(nodes)
        for node in attributes:
            if symbol(node) == _member(node.attr) and not isinstance(node.value, ast.Subscript):
                made_by = makers.get(symbol(node.value), {self._maker(node.value)})
                vars(node)["has_own_receiver"] = made_by == {Origin.USER}
                if made_by == {Origin.FOREIGN} and symbol(node) not in makers:
                    vars(node)["symbol"] = f".{node.attr}"

    def _makers(self, nodes: list[ast.AST]) -> dict[str, set[Origin | None]]:
        """Whose objects each variable or attribute is given. None stands for anyone's."""
        values: dict[ast.AST, ast.expr] = {
            t: n.value for n in nodes if isinstance(n, ast.Assign) for t in n.targets
        }
        makers = defaultdict[str, set[Origin | None]](set)
        for node in nodes:
            if symbol(node) in self._instances:
                makers[symbol(node)].add(Origin.USER)
            elif isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store):
                makers[symbol(node)].add(self._maker(values.get(node)))
        return makers

    def _maker(self, value: ast.AST | None) -> Origin | None:
        if not isinstance(value, ast.Call):
            return Origin.FOREIGN if isinstance(value, _DISPLAY) else None
        if (maker := symbol(value.func)) in self._classes:
            return Origin.USER
        # A method or a built-in function, such as `pop` or `next`, may hand back anything.
        return Origin.FOREIGN if maker.find(".") > 0 and _OWN not in maker else None


def _member(name: str) -> str:
    return f".{name}{_OWN}"


def _unbound(name: str) -> str:
    """A name that its file does not bind is built in, or comes from one of the other files."""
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
