"""Finds the parameters of a file's own functions and classes that get a literal at one call."""

from __future__ import annotations

import ast
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

Owner = TypeVar("Owner")
Literal = TypeVar("Literal")

NOT_LITERAL = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)
_ADDS_NO_FIELD = ("NamedTuple", "typing.NamedTuple", "Struct", "msgspec.Struct")

_Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_Names: TypeAlias = "ChainMap[str, _Binding | None]"
"""What each name in scope stands for. None if the source does not tell."""


class _Binding(NamedTuple):
    """A `def`, a `class` or an assigned value, and the names that are in scope there."""

    node: ast.AST
    names: _Names


class _Signature(NamedTuple):
    owner: _Function | ast.ClassDef
    positional: list[str]
    keyword: list[str]


def is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
        ast.unparse(node)  # Python refuses to write an enormous integer.
    except NOT_LITERAL:
        return False
    return True


def literal_arguments(tree: ast.Module) -> dict[str, ast.expr]:
    """Each literal by its name, in the order of the source."""
    given: defaultdict[tuple[_Function | ast.ClassDef, str], list[ast.expr]] = defaultdict(list)
    for call, names in _calls(tree):
        if signature := _signature(call.func, names):
            for parameter, value in _bound(call, signature):
                if is_literal(value):
                    given[signature.owner, parameter].append(value)
    named = named_arguments(given, lambda owner: owner.name.lower())
    named.sort(key=lambda pair: (pair[1].lineno, pair[1].col_offset))
    uses = Counter(name for name, _ in named)
    return {name: value for name, value in named if uses[name] == 1 and name.strip("_")}


def named_arguments(
    given: Mapping[tuple[Owner, str], Sequence[Literal]], name_of: Callable[[Owner], str]
) -> list[tuple[str, Literal]]:
    """Name the only literal of each parameter: `limit`, or `pool_limit` if several are so named."""
    single = {key: values[0] for key, values in given.items() if len(values) == 1}
    uses = Counter(parameter for _, parameter in single)
    return [
        (parameter if uses[parameter] == 1 else f"{name_of(owner)}_{parameter}", value)
        for (owner, parameter), value in single.items()
    ]


def _bound(call: ast.Call, signature: _Signature) -> Iterator[tuple[str, ast.expr]]:
    for parameter, value in zip(signature.positional, call.args, strict=False):
        if isinstance(value, ast.Starred):
            break
        yield parameter, value
    for keyword in call.keywords:
        if keyword.arg and keyword.arg in signature.keyword:
            yield keyword.arg, keyword.value


def _calls(tree: ast.Module) -> list[tuple[ast.Call, _Names]]:
    """Every call, with the names in scope at it. Trees can be too deep for recursion."""
    calls = []
    top: _Names = ChainMap()
    todo: list[tuple[ast.AST, _Names, _Binding | None]] = [(tree, top, None)]
    while todo:
        node, names, cls = todo.pop()
        children = [*ast.iter_child_nodes(node)]
        match node:
            case ast.Call():
                calls.append((node, names))
            case ast.ClassDef(name):
                _bind(names, name, cls := _Binding(node, names))
                names = names.new_child()
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                _bind(names, name, _Binding(node, names))
                names = (names.parents if cls else names).new_child()
                if cls and node.args.args and not _is_decorated(node, "staticmethod"):
                    instance = ast.Call(ast.Name(getattr(cls.node, "name", "")), [], [])
                    names[node.args.args[0].arg] = _Binding(instance, cls.names)
                cls = None
            case (
                ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp()
            ):
                names = names.new_child()
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                _bind(names, name, _Binding(value, names) if value else None)
                children = [value] if value else []
            case ast.arg(name):
                names.maps[0].setdefault(name, None)
            case ast.Name(name, ast.Store()):
                _bind(names, name, None)
            case ast.alias(name, asname):
                _bind(names, asname or name, None)
        todo += [(child, names, cls) for child in children]
    return calls


def _bind(names: _Names, name: str, binding: _Binding | None) -> None:
    """A name that is bound twice in a scope could stand for either."""
    names[name] = None if name in names.maps[0] else binding


def _signature(callee: ast.expr, names: _Names) -> _Signature | None:
    match callee:
        case ast.Name(name) if found := names.get(name):
            if isinstance(found.node, _Function):
                return _of_function(found.node, found.node, skipped=0)
            if isinstance(found.node, ast.ClassDef):
                return _of_class(found.node, _lineage(found))
        case ast.Attribute(receiver, name):
            if isinstance(receiver, ast.Name) and (found := names.get(receiver.id)):
                if isinstance(found.node, ast.ClassDef):
                    return _of_method(_lineage(found), name, on_class=True)
                if isinstance(found.node, ast.Call):
                    receiver, names = found.node, found.names
            match receiver:
                case ast.Call(ast.Name(cls)):
                    return _of_method(_lineage(names.get(cls)), name, on_class=False)
    return None


def _lineage(cls: _Binding | None) -> list[ast.ClassDef]:
    """A class and its first bases, as far as they are in this file."""
    classes: list[ast.ClassDef] = []
    while cls and isinstance(node := cls.node, ast.ClassDef) and node not in classes:
        classes.append(node)
        cls = cls.names.get(ast.unparse(node.bases[0])) if node.bases else None
    return classes


def _method(lineage: list[ast.ClassDef], name: str) -> _Function | None:
    members = (member for cls in lineage for member in cls.body)
    return next((m for m in members if isinstance(m, _Function) and m.name == name), None)


def _of_function(function: _Function, owner: _Function | ast.ClassDef, skipped: int) -> _Signature:
    positional = [arg.arg for arg in (*function.args.posonlyargs, *function.args.args)]
    keyword = [arg.arg for arg in (*function.args.args, *function.args.kwonlyargs)]
    return _Signature(owner, positional[skipped:], keyword)


def _of_method(lineage: list[ast.ClassDef], name: str, *, on_class: bool) -> _Signature | None:
    if not (method := _method(lineage, name)):
        return None
    is_bound = _is_decorated(method, "classmethod") or not (
        on_class or _is_decorated(method, "staticmethod")
    )
    return _of_function(method, method, skipped=int(is_bound))


def _of_class(cls: ast.ClassDef, lineage: list[ast.ClassDef]) -> _Signature:
    """A class with no `__init__` takes its annotated fields, as a dataclass does."""
    if initializer := _method(lineage, "__init__"):
        return _of_function(initializer, cls, skipped=1)
    fields: dict[str, None] = {}
    has_order = all(ast.unparse(base) in _ADDS_NO_FIELD for base in lineage[-1].bases)
    for member in (member for each in reversed(lineage) for member in each.body):
        if isinstance(member, ast.AnnAssign) and isinstance(member.target, ast.Name):
            text = ast.unparse(member)
            if any(word in text for word in ("kw_only", "KW_ONLY")):
                has_order = False
            if not any(word in text for word in ("ClassVar", "init=False")):
                fields[member.target.id] = None
    return _Signature(cls, [*fields] if has_order else [], [*fields])


def _is_decorated(function: _Function, name: str) -> bool:
    return any(ast.unparse(decorator) == name for decorator in function.decorator_list)
