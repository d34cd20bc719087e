"""Tells code that may be waiting on the clock from code that only reads it in the course of work.

It goes by the source of the loops on the stack, which is the same recorded or not.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from inspect import CO_COROUTINE
from traceback import walk_stack
from types import FrameType

from tracer.loop.clock import package_of
from tracer.loop.scheduler import Scheduler
from tracer.loop.spins.source import (
    ENDLESS,
    Loop,
    Outline,
    exits,
    holds,
    is_call_of,
    name_of,
    names,
    outline_at,
)

_REMOVALS = ("pop", "popleft", "popitem", "heappop", "get_nowait", "read", "readline")
_FOR_A_WALK = 500_000
"""The free readings of a `for` that has no way out but the end of its items."""
_FOR_LIKELY_WORK = 50_000
"""It may yet be a wait, as when it puts its item back, and must end within the limit on steps."""


def free_readings(reader: FrameType | None) -> int:
    """How many readings at one instant this stack may take before it counts as waiting."""
    allowances: list[int] = []
    runs_once = False  # A plain callback may queue itself again, which is a loop too.
    for frame, line in walk_stack(reader):
        code, package = frame.f_code, package_of(frame)
        if frame.f_globals.get("__name__") == Scheduler.__module__:
            break
        if package == "tracer" or package in sys.stdlib_module_names:
            continue
        allowances += _allowances(outline_at(code.co_filename), line)
        runs_once = code.co_name == "<module>" or bool(code.co_flags & CO_COROUTINE)
        if code.co_name == "<module>":
            break
    return min(allowances, default=_FOR_LIKELY_WORK) if runs_once else 0


@lru_cache(maxsize=64)
def _allowances(outline: Outline, line: int) -> list[int]:
    return [_allowance(loop, line) for loop in outline.loops_around(line)]


def _allowance(loop: Loop, line: int) -> int:
    if isinstance(loop, ast.While) or is_call_of(loop.iter, ENDLESS):
        return _FOR_LIKELY_WORK if _advances(loop, line) else 0
    return _FOR_LIKELY_WORK if [*exits(loop)] else _FOR_A_WALK


def _advances(loop: Loop, line: int) -> bool:
    conditions = [condition for way_out in exits(loop) for condition in way_out]
    consulted = {name for condition in conditions for name in names(condition)}
    deciding: list[ast.expr | ast.stmt] = [*conditions, *_assignments(loop, consulted)]
    # A line that awaits is fetching something, and only reads the clock on the way.
    if any(holds(node, line) and ast.Await not in map(type, ast.walk(node)) for node in deciding):
        return False
    head = loop.test if isinstance(loop, ast.While) else loop.iter
    return any(_is_headway(node, consulted) for node in _in_every_pass([head, *loop.body]))


def _assignments(loop: Loop, wanted: set[str]) -> Iterator[ast.Assign]:
    for node in ast.walk(loop):
        if isinstance(node, ast.Assign) and not wanted.isdisjoint(map(name_of, node.targets)):
            yield node


def _in_every_pass(code: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in code:
        if isinstance(node, ast.If) and ast.Continue in map(type, ast.walk(node)):
            return
        if not isinstance(node, ast.If | Loop | ast.ExceptHandler):
            yield node
            yield from _in_every_pass(ast.iter_child_nodes(node))


def _is_headway(node: ast.AST, consulted: set[str]) -> bool:
    """Whether it takes an item, counts towards the loop's end, or lets time pass."""
    match node:
        case ast.AugAssign(target, ast.Add() | ast.Sub(), amount):
            is_fixed = isinstance(amount, ast.Constant) or name_of(amount).isupper()
            return is_fixed and name_of(target) in consulted
        case ast.Call(function, [delay]) if name_of(function) == "sleep":
            return not (isinstance(delay, ast.Constant) and delay.value == 0)
        case ast.Call(function, []) if name_of(function) == "get":  # A dict's takes a key.
            return True
    return is_call_of(node, _REMOVALS)
