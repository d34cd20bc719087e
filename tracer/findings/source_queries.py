"""Questions about one line of the program, such as whether it is in a polling loop."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from tracer.findings.library_calls import ADDITIONS, KILLS
from tracer.findings.name_resolution import is_call_of, spelling
from tracer.findings.receivers import may_be_method
from tracer.findings.source import Code, Suspension, catches, code_of, exits, holds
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


@lru_cache(maxsize=256)
def polls_a_process(code: Code, place: Place) -> bool:
    """Whether a line is the one wait in a loop that only a process's `returncode` can end."""
    if not (loop := poll_around(code, place)):
        return False
    body = code.reached_from([loop])
    waits = [node for node in body if isinstance(node, Suspension)]
    if len(waits) > 1 or any(may_be_method(node, KILLS) for node in body):
        return False
    tests = ([node for guard in guards for node in ast.walk(guard)] for guards in exits(loop))
    return all(
        any(may_be_method(node, {"returncode"}) for node in nodes)
        and not any(isinstance(node, ast.BoolOp) for node in nodes)
        for nodes in tests
    )


@lru_cache(maxsize=256)
def only_receives(code: Code, definition: Place) -> bool:
    """Whether the function that starts at a line makes one call, and returns a value."""
    function = code.file_of(definition).function_at(definition.line)
    if not isinstance(function, ast.AsyncFunctionDef):
        return False
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    stores = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
    return (
        sum(isinstance(node, ast.Call) for node in nodes) == 1
        and all(isinstance(node, ast.Name) for node in stores)
        and not any(isinstance(node, ast.While | ast.For | ast.Global) for node in nodes)
        and isinstance(function.body[-1], ast.Return)
    )


def acquired_at(code: Code, place: Place) -> Place | None:
    """The last line before this one, in its function, that calls `acquire`."""
    function = code.function_around(place)
    calls = (n for n in ast.walk(function) if isinstance(n, ast.Call)) if function else ()
    lines = [
        n.lineno for n in calls if may_be_method(n.func, {"acquire"}) and n.lineno < place.line
    ]
    return Place(place.source, max(lines), place.function) if lines else None


def may_rescue(
    code: Code, places: Iterable[Place] | None = None, methods: Collection[str] = _RESCUES
) -> bool:
    """Whether the functions at these places, or else any code, may call one of these methods."""
    nodes = code.nodes if places is None else _reached(code, places)
    return any(may_be_method(node, methods) for node in nodes)


def may_iterate(code: Code, places: Iterable[Place]) -> bool:
    """Whether the functions at these places may run an `async for`."""
    nodes = _reached(code, places)
    return any(isinstance(node, ast.AsyncFor) or getattr(node, "is_async", 0) for node in nodes)


def _reached(code: Code, places: Iterable[Place]) -> list[ast.AST]:
    return code.reached_from(filter(None, map(code.function_around, places)))


def scheduling_lines(sources: Sequence[Source], callback: str) -> list[Place]:
    """The lines that give the event loop a callback of this name."""
    return [
        Place(source, node.lineno, "")
        for source, file in zip(sources, code_of(sources).files, strict=True)
        for node in file.nodes
        if isinstance(node, ast.Call) and is_call_of(node, _TAKE_CALLBACKS)
        if callback in map(spelling, node.args[:1])
    ]
