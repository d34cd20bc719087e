"""Tells from the source that some running code can neither end nor wake anything.

`background_loops` says that a loop cannot end by itself. It may still end the run, as by setting an
event after a million passes. Here anything that is not known to be harmless counts as a way out.
"""

import ast
from collections.abc import Collection, Iterable

from tracer.findings.library_calls import ADDITIONS, QUERIES, REPORTS, SPAWNS
from tracer.findings.name_resolution import is_call_of, is_own, symbol, symbols
from tracer.findings.receivers import Def
from tracer.findings.source import Code, Loop, exit_conditions, risks

_HARMLESS = (QUERIES - {"wait"}).union(REPORTS, SPAWNS, {"sleep", "gather", "range", "count"})
_CHANGES = ADDITIONS | {"put", "get"}
_WAYS_OUT = ast.Raise | ast.Assert | ast.Yield | ast.YieldFrom | ast.Delete
_PLAIN = (
    ast.Name | ast.Attribute | ast.Subscript | ast.Constant | ast.UnaryOp | ast.Compare | ast.BoolOp
)


def is_inert(code: Code, loops: Collection[Loop], functions: Iterable[ast.AST]) -> bool:
    """Whether these loops go on for ever, if only they and these functions run."""
    nodes = code.reached_from([*loops, *functions])
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if any(map(_is_called_unnamed, code.nodes)) or any(isinstance(n, _WAYS_OUT) for n in nodes):
        return False
    if not all(code.definitions(call.func) or _is_harmless(call) for call in calls):
        return False
    stores = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    changed = {*map(symbol, stores), *(symbol(n) for n in nodes if isinstance(n, ast.arg))}
    if any(symbols(risk) & changed for risk in risks(nodes)):
        return False
    conditions = exit_conditions(*loops)
    return not conditions or (
        all(_is_plain(code, each) and not symbols(each) & changed for each in conditions)
        # A container may go by another name in a condition.
        and not any(is_call_of(call, _CHANGES) for call in calls)
        and not any(map(_changes_a_container, nodes))
        # A condition may have come true long ago, with an inner loop still at work.
        and all(node in loops for node in nodes if isinstance(node, Loop))
    )


def _is_harmless(call: ast.Call) -> bool:
    return is_call_of(call, _HARMLESS | _CHANGES) or symbol(call.func).startswith("random.")


def _is_called_unnamed(node: ast.AST) -> bool:
    return isinstance(node, Def) and node.name.startswith("__") and node.name != "__init__"


def _is_plain(code: Code, condition: ast.expr) -> bool:
    """Whether it only reads the program's own variables and events."""
    match condition:
        case ast.Call(ast.Attribute(event), [], []) if is_call_of(condition, {"is_set"}):
            return _is_plain(code, event)
        case ast.Attribute() if not is_own(condition) or code.definitions(condition):
            return False
    parts = (part for part in ast.iter_child_nodes(condition) if isinstance(part, ast.expr))
    return isinstance(condition, _PLAIN) and all(_is_plain(code, part) for part in parts)


def _changes_a_container(node: ast.AST) -> bool:
    match node:
        case ast.AugAssign(value=value):
            return not isinstance(value, ast.Constant)
        case ast.Subscript(slice=key, ctx=ast.Store()):
            return not (isinstance(key, ast.Constant) and isinstance(key.value, str))
    return False
