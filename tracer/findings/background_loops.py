"""Tells from the source whether a task stands in a background loop, such as a heartbeat.

Only the outside can end such a loop: none of the conditions that leave it depends on anything that
its own body touches.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from tracer.findings.library_calls import CLOCKS, LIFE_SIGNS, QUERIES, SPAWNS
from tracer.findings.name_resolution import is_call_of, library_name, symbol, symbols
from tracer.findings.receivers import arguments
from tracer.findings.source import Code, Loop, catches, exit_conditions, exits, holds
from tracer.recording.places import Place

_ENDLESS = frozenset({"itertools.count", "itertools.cycle"})


@lru_cache(maxsize=256)
def in_background_loop(code: Code, place: Place) -> bool:
    return bool(_background_loops_at(code, place)) or _never_runs_out(code, place)


@lru_cache(maxsize=256)
def loop_around(code: Code, place: Place) -> Loop | None:
    """The innermost background loop that holds a line."""
    return next((each for each in code.loops_around(place)[::-1] if _is_endless(code, each)), None)


@lru_cache(maxsize=256)
def is_pause(code: Code, place: Place) -> bool:
    """Whether a line is the first or last statement of a background loop, between two passes."""
    ends = (loop.body[end] for loop in _background_loops_at(code, place) for end in (0, -1))
    return any(isinstance(end, ast.Expr) and holds(end, place.line) for end in ends)


@lru_cache(maxsize=256)
def ends_on_request(code: Code, loop: Loop) -> bool:
    """Whether a loop is a background loop, and no deadline or timeout can end it either."""
    tests = (node for guard in exit_conditions(loop) for node in ast.walk(guard))
    handlers = (node for node in ast.walk(loop) if isinstance(node, ast.ExceptHandler))
    on_timeout = (n for each in handlers if catches(each, {"TimeoutError"}) for n in ast.walk(each))
    return (
        _is_endless(code, loop)
        and not any(isinstance(node, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for node in tests)
        and not any(isinstance(node, ast.Break | ast.Return | ast.Raise) for node in on_timeout)
    )


def may_end_in_time(code: Code, loops: Collection[Loop]) -> bool:
    """Whether the clock, or one of these background loops, may end one of them."""
    conditions = exit_conditions(*loops)
    if any(is_call_of(node, CLOCKS) for node in code.reached_from(conditions)):
        return True
    touched = {name for loop in loops for name in _progress(code, loop)}
    shared = _with_arguments(code, touched, code.nodes)
    return not shared.isdisjoint(_read(code, conditions))


def _background_loops_at(code: Code, place: Place) -> list[Loop]:
    """The background loops around a line, or just after it if the line is a sleep."""
    delayed = [
        after
        for block in code.file_of(place).blocks()
        for statement, after in pairwise(block)
        if isinstance(after, Loop) and holds(statement, place.line) and _is_sleep(statement)
    ]
    return [loop for loop in (*code.loops_around(place), *delayed) if _is_endless(code, loop)]


def _never_runs_out(code: Code, place: Place) -> bool:
    """Whether the line's function is an endless `__anext__`, or always starts itself again."""
    if not isinstance(function := code.function_around(place), ast.AsyncFunctionDef):
        return False
    kinds, last = set(map(type, ast.walk(function))), function.body[-1]
    if function.name == "__anext__":
        return ast.Raise not in kinds and symbols(function).isdisjoint({"anext", symbol(function)})
    return (
        kinds.isdisjoint({ast.Return, ast.If})
        and isinstance(last, ast.Expr | ast.Assign)
        and any(is_call_of(n, SPAWNS) and symbol(function) in symbols(n) for n in ast.walk(last))
    )


def _is_endless(code: Code, loop: Loop) -> bool:
    if not (isinstance(loop, ast.While) or any(map(_has_no_end, ast.walk(loop.iter)))):
        return False
    return all(exits(loop)) and _progress(code, loop).isdisjoint(_read(code, exit_conditions(loop)))


def _progress(code: Code, loop: Loop) -> set[str]:
    """What a loop changes in a way that may bring a condition closer."""
    tests = {node for guard in exit_conditions(loop) for node in ast.walk(guard)}
    touched = _touched(code, loop, tests) - _failure_counters(loop) - _health_checks(loop)
    # A name that is bound in a condition, as by `:=`, is new in each pass.
    return touched | {symbol(node.target) for node in tests if isinstance(node, ast.NamedExpr)}


def _has_no_end(items: ast.AST) -> bool:
    match items:
        case ast.Call(function, [_], []) if symbol(function) == "itertools.repeat":
            return True
    return symbol(items) in _ENDLESS


def _is_sleep(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Await(call)):
            return is_call_of(call, {"sleep"})
    return False


def _touched(code: Code, loop: Loop, tests: set[ast.AST]) -> set[str]:
    """What a loop assigns to or calls a method of, itself or in the functions that it calls."""
    nodes = code.reached_from([loop], besides=tests)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    touched = {symbol(n) for n in nodes if isinstance(getattr(n, "ctx", 0), ast.Store | ast.Del)}
    for call in calls:
        if isinstance(call.func, ast.Attribute) and not is_call_of(call, QUERIES):
            touched.add(symbol(call.func.value))
    return _with_arguments(code, touched, calls)


def _with_arguments(code: Code, names: set[str], nodes: Iterable[ast.AST]) -> set[str]:
    """These names, and what the calls among `nodes` give to those that are parameters."""
    calls = (node for node in nodes if isinstance(node, ast.Call))
    handed = [
        (symbol(p), symbol(a)) for call in calls for p, a in arguments(call, code.definitions)
    ]
    while more := {given for parameter, given in handed if parameter in names} - names:
        names = names | more
    return names - {"", "asyncio"}


def _failure_counters(loop: Loop) -> set[str]:
    """The counters that a loop resets, or increments only on failure. They are no progress."""
    counts, reset, on_failure = list[ast.AugAssign](), set(), set[ast.stmt]()
    for node in ast.walk(loop):
        match node:
            case ast.AugAssign(op=ast.Add()):
                counts.append(node)
            case ast.Assign([target], ast.Constant(int())):
                reset.add(symbol(target))
            case ast.ExceptHandler(body=body) | ast.If(ast.UnaryOp(ast.Not()), body):
                on_failure.update(body)
    progress = {symbol(count.target) for count in counts if count not in on_failure} - reset
    return {symbol(count.target) for count in counts} - progress


def _health_checks(loop: Loop) -> set[str]:
    """The variables that a loop uses only as in `ok = await ping(); if not ok: break`."""
    answers, doubts, uses = set(), set(), list[str]()
    for node in ast.walk(loop):
        match node:
            case ast.Assign([ast.Name() as name], ast.Await()):
                answers.add(symbol(name))
            case ast.If(ast.UnaryOp(ast.Not(), name), [*_, ast.Break() | ast.Return()]):
                doubts.add(symbol(name))
            case ast.Name(ctx=ast.Load()):
                uses.append(symbol(node))
    return {each for each in answers & doubts if uses.count(each) == 1}


def _read(code: Code, conditions: Iterable[ast.AST]) -> Iterator[str]:
    """What conditions depend on: `open` for `link.open`, and `queue` for `queue.empty()`.

    A method or a property of the program's own stands for what it returns.
    """
    todo, followed = list(conditions), set()
    while todo:
        node = todo.pop()
        subject = node.func if isinstance(node, ast.Call) else node
        name = symbol(subject)
        if own := [f for f in code.definitions(subject) if isinstance(f, ast.FunctionDef)]:
            todo += node.args if isinstance(node, ast.Call) else ()
            if name not in followed:
                followed.add(name)
                todo += [n for f in own for n in ast.walk(f) if isinstance(n, ast.Return)]
        elif subject is not node and isinstance(subject, ast.Attribute):
            if library_name(subject) not in LIFE_SIGNS:
                yield symbol(subject.value)
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            yield name
        else:
            todo += ast.iter_child_nodes(node)
