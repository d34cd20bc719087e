"""Tells from the source whether a task stands in a routine, such as a heartbeat, or in work.

A routine is a loop that only the outside can end: none of the conditions that leave it depends on
anything that its own body touches.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from tracer.loop.spin_source import Loop, outline_of
from tracer.recording.places import Place
from tracer.trace.header import Source

_ENDLESS = frozenset({"count", "cycle", "repeat"})
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef


def in_routine(stack: Sequence[Place]) -> bool:
    return any(_is_routine(loop) for place in stack for loop in _loops_around(place))


def is_polling(place: Place) -> bool:
    """Whether the line is in a loop that waits for something, and can end."""
    loops = _loops_around(place)
    return bool(loops) and isinstance(loops[-1], ast.While) and any(_exits(loops[-1], ()))


def is_pause(place: Place) -> bool:
    """Whether the line comes between two passes of a routine, as its first or last statement."""
    ends = (loop.body[end] for loop in _loops_around(place) if _is_routine(loop) for end in (0, -1))
    return any(isinstance(end, ast.Expr) and _holds(end, place) for end in ends)


def awaits_cancellation(place: Place) -> bool:
    """Whether the line is all that a `try` does before it catches `CancelledError`."""
    return any(
        isinstance(node, ast.Try)
        and isinstance(node.body[-1], ast.Expr)
        and _holds(node.body[-1], place)
        and not node.orelse
        and any(each.type and "CancelledError" in _names(each.type) for each in node.handlers)
        for node in outline_of(place.source.text).nodes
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


def _is_routine(loop: Loop) -> bool:
    if not isinstance(loop, ast.While) and _ENDLESS.isdisjoint(_names(loop.iter)):
        return False
    exits = list(_exits(loop, ()))
    tests = {id(node) for guards in exits for guard in guards for node in ast.walk(guard)}
    touched = _changed_or_used(loop, tests)
    return all(guards and touched.isdisjoint(_read(guards)) for guards in exits)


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


def _changed_or_used(loop: Loop, tests: set[int]) -> set[str]:
    """What a loop's body assigns to, or calls a method of, such as `self.items`."""
    touched = set()
    for node in ast.walk(loop):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            touched.add(ast.unparse(node.value if isinstance(node, ast.Subscript) else node))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            only_looks = id(node) in tests or node.func.attr in ("wait", "is_set")
            if not only_looks:
                touched.add(ast.unparse(node.func.value))
    return touched - {"self", "asyncio"}


def _read(guards: Iterable[ast.expr]) -> set[str]:
    nodes = (node for guard in guards for node in ast.walk(guard))
    return {ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}


def _names(code: ast.AST) -> set[str]:
    named = (node for node in ast.walk(code) if isinstance(node, ast.Name | ast.Attribute))
    return {node.id if isinstance(node, ast.Name) else node.attr for node in named}


def _holds(node: ast.stmt, place: Place) -> bool:
    return node.lineno <= place.line <= (node.end_lineno or node.lineno)
