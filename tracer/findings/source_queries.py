"""Questions about one line of the program, such as whether it is in a polling loop."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tracer.findings.library_calls import ADDITIONS
from tracer.findings.name_resolution import is_call_of, spelling
from tracer.findings.receivers import may_be_method
from tracer.findings.source import Code, catches, code_of, exits, holds
from tracer.recording.places import Place
from tracer.trace.header import Source

_TAKE_CALLBACKS = ("call_soon", "call_soon_threadsafe", "add_done_callback")
_RESCUES = ("release", "cancel")


@lru_cache(maxsize=256)
def is_repeated(code: Code, place: Place) -> bool:
    """Whether the line is in a loop that may go on for as long as there is work."""
    return any(not isinstance(loop, ast.For) for loop in code.loops_around(place))


@lru_cache(maxsize=256)
def poll_around(code: Code, place: Place) -> ast.While | None:
    """The line's innermost loop, if that waits for something, and can end."""
    match code.loops_around(place):
        case [*_, ast.While() as loop] if any(exits(loop)):
            return loop
    return None


@lru_cache(maxsize=256)
def awaits_cancellation(code: Code, place: Place) -> bool:
    """Whether the line ends a `try` that catches `CancelledError`, with nothing to follow."""
    return any(
        isinstance(node := block[-1], ast.Try)
        and isinstance(node.body[-1], ast.Expr)
        and holds(node.body[-1], place.line)
        and not node.orelse
        and any(catches(each, {"CancelledError"}) for each in node.handlers)
        for block in code.file_of(place).blocks()
    )


@lru_cache(maxsize=256)
def is_last_statement(code: Code, place: Place) -> bool:
    """Whether only clean-up follows the line in its function, and its value is not used."""
    statement: ast.AST | None = code.function_around(place)
    while isinstance(statement, ast.AsyncFunctionDef | ast.With | ast.AsyncWith | ast.Try):
        statement = (getattr(statement, "orelse", None) or statement.body)[-1]
    return isinstance(statement, ast.Expr) and holds(statement, place.line)


@lru_cache(maxsize=256)
def changes_state(code: Code, place: Place) -> bool:
    """Whether a loop around the line stores or takes something, as against only looking."""
    return any(
        isinstance(node, ast.With | ast.AsyncWith | ast.Global | ast.Nonlocal)
        or (isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load))
        or is_call_of(node, {"acquire", *ADDITIONS})
        for node in code.reached_from(code.loops_around(place))
    )


def may_rescue(code: Code, places: Iterable[Place] | None = None) -> bool:
    """Whether the functions at these places, or else any code, may release or cancel something."""
    nodes = code.nodes
    if places is not None:
        nodes = code.reached_from(filter(None, map(code.function_around, places)))
    return any(may_be_method(node, _RESCUES) for node in nodes)


def scheduling_lines(sources: Sequence[Source], callback: str) -> list[Place]:
    """The lines that give the event loop a callback of this name."""
    return [
        Place(source, node.lineno, "")
        for source, file in zip(sources, code_of(sources).files, strict=True)
        for node in file.nodes
        if isinstance(node, ast.Call) and is_call_of(node, _TAKE_CALLBACKS)
        if callback in map(spelling, node.args[:1])
    ]
