"""Tells from the source whether a task stands in a routine, such as a heartbeat, or in work.

A routine is a loop that only the outside can end: none of the conditions that leave it depends on
anything that its own body touches.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from tracer.loop.spins.source import Loop, Outline, name_of, outline_of
from tracer.recording.places import Place
from tracer.trace.header import Source

_ENDLESS = frozenset({"count", "cycle", "repeat"})
_LOOKS = frozenset({"wait", "is_set"})
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef


def in_routine(stack: Sequence[Place]) -> bool:
    return any(_is_routine(loop, place) for place in stack for loop in _loops_around(place))


def is_repeated(place: Place) -> bool:
    """Whether the line is in a loop that may go on for as long as there is work."""
    return any(not isinstance(loop, ast.For) for loop in _loops_around(place))


def is_polling(place: Place) -> bool:
    """Whether the line is in a loop that waits for something, and can end."""
    loops = _loops_around(place)
    return bool(loops) and isinstance(loops[-1], ast.While) and any(_exits(loops[-1], ()))


def is_pause(place: Place) -> bool:
    """Whether the line comes between two passes of a routine, as its first or last statement."""
    ends = (
        loop.body[end]
        for loop in _loops_around(place)
        if _is_routine(loop, place)
        for end in (0, -1)
    )
    return any(isinstance(end, ast.Expr) and _holds(end, place) for end in ends)


def awaits_cancellation(place: Place) -> bool:
    """Whether the line ends a `try` that catches `CancelledError`, with nothing to follow."""
    blocks = (getattr(node, "body", None) for node in outline_of(place.source.text).nodes)
    return any(
        isinstance(node, ast.Try)
        and isinstance(node.body[-1], ast.Expr)
        and _holds(node.body[-1], place)
        and not node.orelse
        and any(each.type and "CancelledError" in _names(each.type) for each in node.handlers)
        for node in (block[-1] for block in blocks if block and isinstance(block, list))
    )


def may_call(places: Iterable[Place], sources: Sequence[Source], wanted: set[str]) -> bool:
    """Whether the functions at these places, or any that they name, name one of `wanted`."""
    outlines = [outline_of(source.text) for source in sources]
    todo, seen = [place.function for place in places], set[str]()
    while todo:
        if (name := todo.pop()) not in seen:
            seen.add(name)
            for outline in outlines:
                for function in outline.definitions.get(name, ()):
                    todo += _names(function)
    return not seen.isdisjoint(wanted)


def _loops_around(place: Place) -> list[Loop]:
    return outline_of(place.source.text).loops_around(place.line)


def _is_routine(loop: Loop, place: Place) -> bool:
    if not isinstance(loop, ast.While) and _ENDLESS.isdisjoint(_names(loop.iter)):
        return False
    exits = list(_exits(loop, ()))
    conditions = [guard for guards in exits for guard in guards]
    tests = {node for guard in conditions for node in ast.walk(guard)}
    touched = _touched(loop, outline_of(place.source.text), tests)
    touched -= _strikes(loop)
    # A name that is bound in a condition, as by `:=`, is new in each pass.
    touched |= {name_of(node.target) for node in tests if isinstance(node, ast.NamedExpr)}
    return all(exits) and all(touched.isdisjoint(_read(guard)) for guard in conditions)


def _exits(node: ast.AST, guards: tuple[ast.expr, ...]) -> Iterator[tuple[ast.expr, ...]]:
    """For each way out of a loop, the conditions that lead there."""
    if isinstance(node, ast.While) and not isinstance(node.test, ast.Constant):
        yield (node.test,)
    todo = [(child, guards, True) for child in ast.iter_child_nodes(node)]
    while todo:
        child, guards, is_own = todo.pop()
        if isinstance(child, ast.Return) or (isinstance(child, ast.Break) and is_own):
            yield guards
        elif not isinstance(child, _Definition) and not _catches_cancellation(child):
            inner = (*guards, child.test) if isinstance(child, ast.If) else guards
            is_own = is_own and not isinstance(child, Loop)
            todo += [(each, inner, is_own) for each in ast.iter_child_nodes(child)]


def _catches_cancellation(node: ast.AST) -> bool:
    caught = node.type if isinstance(node, ast.ExceptHandler) else None
    return caught is not None and "CancelledError" in _names(caught)


def _touched(loop: Loop, outline: Outline, tests: set[ast.AST]) -> set[str]:
    """What a loop assigns to or calls a method of, itself or in the functions that it calls."""
    touched = set()
    todo: list[ast.AST] = [loop]
    seen = set(todo)
    while todo:
        code = todo.pop()
        for node in (each for each in ast.walk(code) if each not in tests):
            if isinstance(node, ast.Global | ast.Nonlocal):
                touched.update(node.names)
            elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                if code is loop or not isinstance(node, ast.Name):
                    touched.add(name_of(node))
            elif isinstance(node, ast.Call):
                if isinstance(node.func, ast.Attribute) and node.func.attr not in _LOOKS:
                    touched.add(name_of(node.func.value))
                called = set(outline.definitions.get(name_of(node.func), ())) - seen
                seen |= called
                todo += called
    return touched - {"", "self", "asyncio"}


def _strikes(loop: Loop) -> set[str]:
    """Counts of failures in a row: the loop adds to them, and sets them back to nought."""
    counted, reset = set(), set()
    for node in ast.walk(loop):
        match node:
            case ast.AugAssign(target, ast.Add()):
                counted.add(name_of(target))
            case ast.Assign([target], ast.Constant(0)):
                reset.add(name_of(target))
    return counted & reset


def _read(node: ast.AST) -> Iterator[str]:
    """What a condition depends on: `open` for `link.open`, and `queue` for `queue.empty()`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        yield name_of(node.func.value)
    elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        yield name_of(node)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _read(child)


def _names(code: ast.AST) -> set[str]:
    named = (node for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute))
    return {node.id if isinstance(node, ast.Name) else node.attr for node in named}


def _holds(node: ast.stmt, place: Place) -> bool:
    return node.lineno <= place.line <= (node.end_lineno or node.lineno)
