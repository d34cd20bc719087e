"""Tells the variables that steer some code from those that only keep a record of it.

A tally, a time stamp or a log changes in every pass of a loop, and yet cannot end it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from tracer.loop.spins.source import REPORTS, Names, is_call_of, name_of

_ADDITIONS = frozenset({"append", "add", "extend"})
_READINGS = (
    {"time", "monotonic", "perf_counter", "time_ns", "monotonic_ns", "perf_counter_ns"}
    | {"now", "utcnow", "today", "strftime", "ctime", "localtime", "gmtime", "isoformat"}
    | {"timestamp", "total_seconds", "get_running_loop", "get_event_loop", "all_tasks"}
    | {"len", "min", "max", "sum", "abs", "round", "int", "float", "bool", "str", "repr"}
    | {"sorted", "list", "tuple", "dict", "keys", "values", "items", "join", "format"}
    | {"qsize", "empty", "full", "locked", "is_set", "done", "cancelled"}
)
"""Calls that change nothing."""
_UNNAMED_WRITERS = ("__setattr__", "__setitem__", "__set__", "__iadd__", "__isub__")
_SIDE_EFFECTS = ast.Await | ast.Yield | ast.YieldFrom | ast.NamedExpr


def names_in(code: Iterable[ast.AST]) -> Names:
    """Every variable and attribute of these statements, without the statements within them."""
    parts = [part for node in code for part in _own_parts(node)]
    return Names(
        {part.id for part in parts if isinstance(part, ast.Name)},
        {part.attr for part in parts if isinstance(part, ast.Attribute)},
    )


def steering_names(code: Sequence[ast.AST], functions: set[str]) -> Names:
    """Those of `names_in` that can affect which of the statements run.

    `functions` are the names of the program's own, which may do anything with what they are given.
    """
    if not functions.isdisjoint(_UNNAMED_WRITERS):
        return names_in(code)
    plain = (node for node in code if functions.isdisjoint(_mentions(node)))
    records = {node: kept for node in plain if (kept := _recorded_by(node)) is not None}
    steering = [_without_delay(node) for node in code if node not in records]
    steering += [ast.Expr(risk) for node in records for risk in _risks(node)]
    while True:
        parts = [part for node in steering for part in _own_parts(node)]
        read = {name_of(part) for part in parts} - {""}
        if not (consulted := [node for node, kept in records.items() if kept & read]):
            break
        steering += consulted
        records = {node: kept for node, kept in records.items() if node not in consulted}
    keyed = {part.value for part in parts if isinstance(part, ast.Subscript) and _key_of(part)}
    whole = {name_of(part) for part in parts if part not in keyed}
    keys = (_key_of(part) for node in records for part in ast.walk(node))
    ignored = {key for key in keys if key and key[0] not in whole and key[1] not in read}
    if "next" not in read and not any(isinstance(node, ast.For) for node in steering):
        ignored.add(("count()",))  # Nothing that steers can draw from an `itertools.count`.
    return names_in(steering)._replace(ignored=frozenset(ignored))


def _mentions(node: ast.AST) -> Iterator[str]:
    parts = _own_parts(node) if isinstance(node, ast.For) else ast.walk(node)
    return filter(None, map(name_of, parts))


def _recorded_by(node: ast.AST) -> set[str] | None:
    """What a statement writes to, or None if it may do more than keep a record."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        kept = set(map(name_of, targets))
        return kept if "" not in kept and _is_harmless([*targets, node.value]) else None
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if _is_harmless([*call.args, *call.keywords]):
            if name_of(call.func) in REPORTS:
                return set()
            if isinstance(call.func, ast.Attribute) and call.func.attr in _ADDITIONS:
                return {name} if (name := name_of(call.func.value)) else None
    elif isinstance(node, ast.If) and _is_harmless([node.test]):
        branches = [_recorded_by(each) for each in (*node.body, *node.orelse)]
        return None if None in branches else set().union(*filter(None, branches))
    elif isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        return {node.target.id} if is_call_of(node.iter, {"count"}) else None
    return None


def _is_harmless(expressions: Iterable[ast.AST]) -> bool:
    """Whether they change nothing."""
    return all(
        is_call_of(node, _READINGS) or _is_look_up(node)
        if isinstance(node, ast.Call)
        else not isinstance(node, _SIDE_EFFECTS)
        for each in expressions
        for node in ast.walk(each)
    )


def _risks(code: ast.AST) -> Iterator[ast.expr]:
    """The divisors and look-ups, which can come to fail as a count grows."""
    for node in _own_parts(code) if isinstance(code, ast.For) else ast.walk(code):
        match node:
            case ast.Subscript(slice=index) if not isinstance(index, ast.Constant):
                yield node
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=divisor):
                yield divisor
            case ast.AugAssign(op=ast.Div() | ast.FloorDiv() | ast.Mod(), value=divisor):
                yield divisor


def _is_look_up(call: ast.Call) -> bool:
    """A dict's `get("name", 0)`, as against a queue's `get()`."""
    match call:
        case ast.Call(ast.Attribute(attr="get"), [ast.Constant(str()), *_]):
            return True
    return False


def _without_delay(node: ast.AST) -> ast.AST:
    """A capped back-off settles on one delay while its count goes on, and the timer shows that."""
    match node:
        case ast.Expr(ast.Await(ast.Call(sleep, [ast.Call(ast.Name("min")) as delay]))):
            if name_of(sleep) == "sleep" and _is_harmless([delay]):
                return ast.Expr(ast.Tuple([sleep, *_risks(delay)]))
    return node


def _key_of(node: ast.AST) -> tuple[str, ...] | None:
    """`("stats", "beats")` for `stats["beats"]`."""
    match node:
        case ast.Subscript(owner, ast.Constant(str(key))):
            return name_of(owner), key
    return None


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            yield from _own_parts(child)
