"""Finds the secrets in source. A literal that never ran, or went to a library, is in no step."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator

from tracer.trace.masking.names import (
    is_namesake,
    is_secret_name,
    is_secret_variable,
    looks_generated,
)
from tracer.trace.masking.texts import labelled_secrets

_MAY_HAVE_ONE = re.compile(r"pass|pwd|token|secret|auth|credential|cookie|key(?!word|board|error)")
_COMMENT = re.compile("#.*")
_QUOTES = re.compile(r"""^\s*[bBfFrRuU]*['"]+|(?<!['"])['"]+\s*$""")


def secret_literals(source: str) -> Iterator[str | bytes]:
    if not _MAY_HAVE_ONE.search(source.lower()):
        return
    for comment in _COMMENT.findall(source):
        yield from labelled_secrets(comment, is_source=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    lines = source.encode().splitlines()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from labelled_secrets(node.value, is_source=True)
        for literal in _named_by(node):
            assert isinstance(literal.value, str | bytes)
            yield literal.value
            yield from _as_written(literal, lines)


def _named_by(node: ast.AST) -> Iterator[ast.Constant]:
    for target, value in _bindings(node):
        name = _name_of(target)
        if value and is_secret_name(name):
            yield from (each for each in _literals(value) if not is_namesake(name, each.value))
        elif name == "auth" and isinstance(value, ast.Tuple) and value.elts:
            yield from _literals(value.elts[-1])
        if value and (is_secret_name(name) or is_secret_variable(name) or name == "auth"):
            yield from _generated(value)
    match node:  # As in `add_header("Authorization", …)`, where the rest may be mere names.
        case ast.Call(args=items) | ast.Tuple(items):
            if any(type(i) is ast.Constant and is_secret_name(_name_of(i)) for i in items[:2]):
                yield from _generated(node)


def _bindings(node: ast.AST) -> Iterable[tuple[ast.AST | None, ast.expr | None]]:
    """Each name that a piece of syntax gives to a value."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return zip(targets, values, strict=False)
        case ast.Assign(targets, value):
            return [(target, value) for target in targets]
        case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
            return [(target, value)]
        case ast.keyword(_, value):
            return [(node, value)]
        case ast.Dict(keys, values):
            return zip(keys, values, strict=True)
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return [(left, right)] if _name_of(left) != "token" else []
        case ast.Call(ast.Attribute(attr="get" | "getenv" | "setdefault"), [name, default]):
            return [(name, default)]
        case ast.Call(_, names, keywords):
            return [(name, k.value) for k in keywords if k.arg == "default" for name in names]
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            return [
                *zip(positional, reversed(node.defaults), strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
    return []


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name
        case ast.arg(name) | ast.keyword(str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(str(name))):
            return name
    return ""


def _literals(value: ast.expr) -> Iterator[ast.Constant]:
    """Those that are the value, or its items. The prompt in `input("Password: ")` is neither."""
    parts = [value]
    for part in parts:
        match part:
            case ast.Constant(str() | bytes()):
                yield part
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                parts += items
            case ast.BoolOp(_, items) | ast.Dict(_, items):
                parts += items
            case ast.IfExp(_, one, other) | ast.BinOp(ast.Constant() as one, ast.Add(), other):
                parts += one, other
            case ast.Call(ast.Attribute(text, "encode" | "strip")):
                parts.append(text)


def _generated(value: ast.AST) -> Iterator[ast.Constant]:
    for part in ast.walk(value):
        if isinstance(part, ast.Constant) and looks_generated(part.value):
            yield part


def _as_written(literal: ast.Constant, lines: list[bytes]) -> Iterator[str]:
    """The text between its quotes on each line: escapes and joined pieces differ from the value."""
    own = lines[literal.lineno - 1 : literal.end_lineno]
    own[-1] = own[-1][: literal.end_col_offset]
    own[0] = own[0][literal.col_offset :]
    return (_QUOTES.sub("", line.decode()) for line in own)
