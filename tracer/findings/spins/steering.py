"""Tells the variables that steer some code from those that only keep a record of it.

A tally, a time stamp or a log changes in every pass of a loop, and yet cannot end it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from tracer.findings.library_calls import ADDITIONS, QUERIES, REPORTS
from tracer.findings.name_resolution import (
    is_call_of,
    library_name,
    spelling,
    symbol,
)
from tracer.findings.receivers import may_be_method
from tracer.findings.source import Code, risks
from tracer.loop.spins.fingerprint import METHODS_WITH_INPUTS, Names

_UNNAMED_WRITERS = ("__setattr__", "__setitem__", "__set__", "__iadd__", "__isub__")
_SIDE_EFFECTS = ast.Await | ast.Yield | ast.YieldFrom | ast.NamedExpr


def names_in(code: Iterable[ast.AST]) -> Names | None:
    """Every variable and attribute of these statements, without the statements within them.

    None if they ask asyncio for something that no fingerprint shows.
    """
    parts = [part for node in code for part in _own_parts(node)]
    called = (part.func for part in parts if isinstance(part, ast.Call))
    if any(may_be_method(function, METHODS_WITH_INPUTS) for function in called):
        return None
    return Names(
        {part.id for part in parts if isinstance(part, ast.Name)},
        {part.attr for part in parts if isinstance(part, ast.Attribute)},
    )


def steering_names(program: Code, code: Sequence[ast.AST]) -> Names | None:
    """Those of `names_in` that can affect which of the statements run."""
    if any(getattr(node, "name", None) in _UNNAMED_WRITERS for node in program.nodes):
        return names_in(code)
    # The program's own functions may do anything with what they are given.
    plain = (node for node in code if not any(map(program.definitions, _parts(node))))
    records = {node: kept for node in plain if (kept := _recorded_by(node)) is not None}
    steering = [_without_delay(node) for node in code if node not in records]
    steering += [ast.Expr(risk) for node in records for risk in risks(_parts(node))]
    while True:
        parts = [part for node in steering for part in _own_parts(node)]
        read = {symbol(part) for part in parts} - {""}
        if not (consulted := [node for node, kept in records.items() if kept & read]):
            break
        steering += consulted
        records = {node: kept for node, kept in records.items() if node not in consulted}
    keyed = {part.value for part in parts if isinstance(part, ast.Subscript) and _key_of(part)}
    whole = {spelling(part) for part in parts if part not in keyed}
    used = {key[1] for key in map(_key_of, parts) if key}
    keys = (_key_of(part) for node in records for part in ast.walk(node))
    ignored = {key for key in keys if key and key[0] not in whole and key[1] not in used}
    if "next" not in read and not any(isinstance(node, ast.For) for node in steering):
        ignored.add(("count()",))  # Nothing that steers can draw from an `itertools.count`.
    return (names := names_in(steering)) and names._replace(ignored=frozenset(ignored))


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    return _own_parts(node) if isinstance(node, ast.For) else ast.walk(node)


def _recorded_by(node: ast.AST) -> set[str] | None:
    """What a statement writes to, or None if it may do more than keep a record."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        kept = set(map(symbol, targets))
        return kept if "" not in kept and _is_harmless([*targets, node.value]) else None
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if _is_harmless([*call.args, *call.keywords]):
            if is_call_of(call, REPORTS):
                return set()
            if isinstance(call.func, ast.Attribute) and is_call_of(call, ADDITIONS):
                return {name} if (name := symbol(call.func.value)) else None
    elif isinstance(node, ast.If) and _is_harmless([node.test]):
        branches = [_recorded_by(each) for each in (*node.body, *node.orelse)]
        return None if None in branches else set().union(*filter(None, branches))
    elif isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        counts = isinstance(node.iter, ast.Call) and symbol(node.iter.func) == "itertools.count"
        return {symbol(node.target)} if counts else None
    return None


def _is_harmless(expressions: Iterable[ast.AST]) -> bool:
    """Whether they change nothing."""
    return all(
        is_call_of(node, QUERIES) or _is_look_up(node)
        if isinstance(node, ast.Call)
        else not isinstance(node, _SIDE_EFFECTS)
        for each in expressions
        for node in ast.walk(each)
    )


def _is_look_up(call: ast.Call) -> bool:
    """A dict's `get("name", 0)`, as against a queue's `get()`."""
    match call:
        case ast.Call(method, [ast.Constant(str()), *_]):
            return library_name(method) == "get"
    return False


def _without_delay(node: ast.AST) -> ast.AST:
    """A capped back-off settles on one delay while its count goes on, and the timer shows that."""
    match node:
        case ast.Expr(ast.Await(ast.Call(sleep, [delay]))) if is_call_of(delay, {"min"}):
            if library_name(sleep) == "sleep" and _is_harmless([delay]):
                return ast.Expr(ast.Tuple([sleep, *risks(ast.walk(delay))]))
    return node


def _key_of(node: ast.AST) -> tuple[str, ...] | None:
    """`("stats", "beats")` for `stats["beats"]`."""
    match node:
        case ast.Subscript(owner, ast.Constant(str(key))):
            return spelling(owner), key
    return None


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            yield from _own_parts(child)
