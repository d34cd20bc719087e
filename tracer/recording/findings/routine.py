"""Tells from the source whether a task stands in a routine, such as a heartbeat, or in work.

A routine is a loop that only the outside can end: none of the conditions that leave it depends on
anything that its own body touches. A long count that leads to nothing is one too.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tracer.loop.spins.source import (
    ENDLESS,
    REPORTS,
    Loop,
    Outline,
    exits,
    holds,
    is_call_of,
    name_of,
    names,
    outline_of,
)
from tracer.recording.findings.reading import blocks, loops_around
from tracer.recording.places import Place

_LOOKS = frozenset({"wait", "is_set"})
_LIFE_SIGNS = frozenset({"is_closing", "is_closed", "is_connected", "is_alive", "is_running"})
"""What a library's object answers to these does not change by its being used."""
_SPAWNS = frozenset({"create_task", "ensure_future"})
_LONG_COUNT = 100


def in_routine(stack: Sequence[Place]) -> bool:
    return any(_routines_at(place) or _never_runs_out(place) for place in stack)


def is_pause(place: Place) -> bool:
    """Whether the line comes between two passes of a routine, as its first or last statement."""
    ends = (loop.body[end] for loop in _routines_at(place) for end in (0, -1))
    return any(isinstance(end, ast.Expr) and holds(end, place.line) for end in ends)


def _routines_at(place: Place) -> list[Loop]:
    """Those around a line, and one whose start the line only delays."""
    outline = outline_of(place.source.text)
    delayed = [
        after
        for block in blocks(place.source)
        for statement, after in pairwise(block)
        if isinstance(after, Loop) and holds(statement, place.line) and _is_sleep(statement)
    ]
    loops = [*loops_around(place), *delayed]
    return [loop for loop in loops if _is_endless(loop, outline) or _only_counts(loop, outline)]


def _never_runs_out(place: Place) -> bool:
    """Whether the line's function is an endless `__anext__`, or always starts itself again."""
    for function in outline_of(place.source.text).definitions.get(place.function, ()):
        if isinstance(function, ast.AsyncFunctionDef) and holds(function, place.line):
            kinds, last = set(map(type, ast.walk(function))), function.body[-1]
            if function.name == "__anext__":
                return ast.Raise not in kinds and names(function).isdisjoint({"anext", "__anext__"})
            return (
                kinds.isdisjoint({ast.Return, ast.If})
                and isinstance(last, ast.Expr | ast.Assign)
                and any(
                    is_call_of(n, _SPAWNS) and function.name in names(n) for n in ast.walk(last)
                )
            )
    return False


def _is_endless(loop: Loop, outline: Outline) -> bool:
    if not isinstance(loop, ast.While) and ENDLESS.isdisjoint(names(loop.iter)):
        return False
    ways_out = list(exits(loop))
    conditions = [guard for guards in ways_out for guard in guards]
    tests = {node for guard in conditions for node in ast.walk(guard)}
    touched = _touched(loop, outline, tests) - _strikes(loop) - _verdicts(loop)
    # A name that is bound in a condition, as by `:=`, is new in each pass.
    touched |= {name_of(node.target) for node in tests if isinstance(node, ast.NamedExpr)}
    return all(ways_out) and touched.isdisjoint(_read(conditions, outline))


def _only_counts(loop: Loop, outline: Outline) -> bool:
    """Whether a loop sleeps, prints and counts far, and its function does nothing afterwards."""
    match loop:
        case ast.For(iter=ast.Call(ast.Name("range"), [end] | [_, end])) | ast.While(
            ast.Compare(ops=[ast.Lt() | ast.LtE()], comparators=[end])
        ):
            return (
                _number(end, outline) >= _LONG_COUNT
                and all(map(_is_idle, loop.body))
                and not loop.orelse
                and any(
                    node.body[-1] is loop and not _shares_variables(node)
                    for node in outline.nodes
                    if isinstance(node, ast.AsyncFunctionDef)
                )
            )
    return False


def _number(value: ast.expr, outline: Outline) -> float:
    """What a literal or a constant stands for, or else nought."""
    for node in outline.nodes:
        if isinstance(node, ast.Assign) and name_of(node.targets[0]) == name_of(value) != "":
            value = node.value
            break
    is_number = isinstance(value, ast.Constant) and isinstance(value.value, int | float)
    return ast.literal_eval(value) if is_number else 0


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.AugAssign(ast.Name(), value=ast.Constant(1)):
            return True
        case ast.Expr(call) if is_call_of(call, REPORTS):
            return not any(isinstance(node, ast.Await) for node in ast.walk(call))
    return _is_sleep(statement)


def _is_sleep(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Await(call)):
            return is_call_of(call, {"sleep"})
    return False


def _shares_variables(function: ast.AST) -> bool:
    return any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(function))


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
    """Counts of failures: the loop sets them back to nought, or adds to them only if it fails."""
    counts, reset, on_failure = list[ast.AugAssign](), set(), set[ast.stmt]()
    for node in ast.walk(loop):
        match node:
            case ast.AugAssign(op=ast.Add()):
                counts.append(node)
            case ast.Assign([target], ast.Constant(0)):
                reset.add(name_of(target))
            case ast.ExceptHandler(body=body) | ast.If(ast.UnaryOp(ast.Not()), body):
                on_failure.update(body)
    progress = {name_of(count.target) for count in counts if count not in on_failure} - reset
    return {name_of(count.target) for count in counts} - progress


def _verdicts(loop: Loop) -> set[str]:
    """The `ok` of `ok = await ping()`, if its one use is in `if not ok: break`."""
    answers, doubts, uses = set(), set(), list[str]()
    for node in ast.walk(loop):
        match node:
            case ast.Assign([ast.Name(name)], ast.Await()):
                answers.add(name)
            case ast.If(ast.UnaryOp(ast.Not(), ast.Name(name)), [*_, ast.Break() | ast.Return()]):
                doubts.add(name)
            case ast.Name(name, ast.Load()):
                uses.append(name)
    return {name for name in answers & doubts if uses.count(name) == 1}


def _read(conditions: Iterable[ast.AST], outline: Outline) -> Iterator[str]:
    """What conditions depend on: `open` for `link.open`, and `queue` for `queue.empty()`.

    A method or a property of the program's own stands for what it returns.
    """
    todo, followed = list(conditions), set()
    while todo:
        node = todo.pop()
        subject = node.func if isinstance(node, ast.Call) else node
        name = name_of(subject)
        if own := [f for f in outline.definitions.get(name, ()) if isinstance(f, ast.FunctionDef)]:
            todo += node.args if isinstance(node, ast.Call) else ()
            if name not in followed:
                followed.add(name)
                todo += [n for f in own for n in ast.walk(f) if isinstance(n, ast.Return)]
        elif subject is not node and isinstance(subject, ast.Attribute):
            if name not in _LIFE_SIGNS:
                yield name_of(subject.value)
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            yield name
        else:
            todo += ast.iter_child_nodes(node)
