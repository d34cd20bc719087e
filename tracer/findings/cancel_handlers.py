"""Tells from the source which handler catches a `CancelledError` that is raised at some line."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from tracer.findings.name_resolution import is_call_of, is_own, library_name, symbol
from tracer.findings.source import Code, Suspension, holds
from tracer.recording.places import Place

_JUMPS = ast.Continue | ast.Break | ast.Return
_CANCELLATIONS = frozenset({"CancelledError", "BaseException", "get_cancelled_exc_class"})


@lru_cache(maxsize=256)
def handler_around(code: Code, place: Place) -> Place | None:
    """The innermost `except`, `finally` or `with` around a line that may end the exception."""
    for node in _statements_around(code, place):
        if not _within(node.body, place):
            continue
        if isinstance(node, ast.With):
            if any(_suppresses(code, item.context_expr) for item in node.items):
                return Place(place.source, node.lineno, place.function)
        else:
            handler = next((each for each in node.handlers if _catches(code, each)), None)
            if handler and not _always_raises(handler):
                return Place(place.source, handler.lineno, place.function)
            if jump := next((each for each in node.finalbody if isinstance(each, _JUMPS)), None):
                return Place(place.source, jump.lineno, place.function)
    return None


@lru_cache(maxsize=256)
def is_clean_up(code: Code, place: Place) -> bool:
    """Whether a line is in a `finally`, or a handler of cancellations, in which a task can wait."""
    return any(
        _within(block, place) and any(isinstance(n, Suspension) for s in block for n in ast.walk(s))
        for node in _statements_around(code, place)
        if not isinstance(node, ast.With)
        for block in [node.finalbody, *(h.body for h in node.handlers if _catches(code, h))]
    )


def _statements_around(code: Code, place: Place) -> Iterator[ast.Try | ast.TryStar | ast.With]:
    """The `try` and `with` statements of a line's function that hold it, innermost first."""
    function = code.function_around(place)
    for node in reversed([*ast.walk(function)] if function else []):
        if isinstance(node, ast.Try | ast.TryStar | ast.With) and holds(node, place.line):
            yield node


def _within(block: list[ast.stmt], place: Place) -> bool:
    return any(holds(statement, place.line) for statement in block)


def _suppresses(code: Code, manager: ast.expr) -> bool:
    """Whether a context manager drops a cancellation: `suppress`, or one of the program's."""
    if not isinstance(manager, ast.Call):
        return False
    if is_call_of(manager, {"suppress"}):
        return _names_it(code, manager)
    name = symbol(manager.func)
    classes = (n for n in code.nodes if isinstance(n, ast.ClassDef) and symbol(n) == name)
    for node in chain(*(each.body for each in (*classes, *code.definitions(manager.func)))):
        match node:
            case ast.FunctionDef(name="__exit__", body=[*_, ast.Return(ast.Constant(True))]):
                return True
            case ast.Try(handlers=handlers) if ast.Yield in map(type, ast.walk(node)):
                handler = next((each for each in handlers if _catches(code, each)), None)
                return handler is not None and not _always_raises(handler)
    return False


def _catches(code: Code, handler: ast.ExceptHandler) -> bool:
    return handler.type is None or _names_it(code, handler.type)


def _names_it(code: Code, classes: ast.AST) -> bool:
    """Whether an expression names `CancelledError` or its base, itself or through a variable."""
    nodes = [*ast.walk(classes)]
    variables = {symbol(node) for node in nodes if is_own(node)}
    for node in code.nodes if variables else ():
        if isinstance(node, ast.Assign) and not variables.isdisjoint(map(symbol, node.targets)):
            nodes += ast.walk(node.value)
    return not _CANCELLATIONS.isdisjoint(map(library_name, nodes))


def _always_raises(handler: ast.ExceptHandler) -> bool:
    jumps = (isinstance(node, _JUMPS) for node in ast.walk(handler))
    return isinstance(handler.body[-1], ast.Raise) and not any(jumps)
