"""Tells from the source whether a coroutine can escape from the line that makes it.

A coroutine that cannot escape is started or dropped on that line. If none can, `never-awaited`
finds the line without Python's origin tracking, which is slow and can be switched off.
"""

from __future__ import annotations

import ast
import asyncio
import sys
from collections.abc import Iterator
from inspect import iscoroutinefunction

from tracer.findings.library_calls import SPAWNS
from tracer.findings.name_resolution import is_call_of, spelling
from tracer.findings.source import Outline

_STARTERS = SPAWNS | {"gather", "shield", "run", "run_until_complete"}
_BY_NAME = ("getattr", "globals", "locals", "vars", "eval", "exec", "__import__", "import_module")
_NEVER_WITH_ARGUMENTS = frozenset({"get", "join"})
"""`Queue.get` and `Queue.join` take no argument, so a call with one makes no coroutine."""


def may_escape(outline: Outline) -> bool:
    nodes = outline.nodes
    functions = [n for n in nodes if isinstance(n, ast.AsyncFunctionDef) and not _is_generator(n)]
    own = {function.name for function in functions}
    is_indirect = "__call__" in own or any(function.decorator_list for function in functions)
    if not nodes or is_indirect or any(map(_hides_calls, nodes)):
        return True
    coroutines = own | set(_asyncios_coroutines())
    safe = {call.func for node in nodes for call in _disposed_by(node)}
    for call in (node for node in nodes if isinstance(node, ast.Call) and node.args):
        if is_call_of(call, _NEVER_WITH_ARGUMENTS):
            safe.add(call.func)
    return any(
        isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and spelling(node) in coroutines
        and node not in safe
        for node in nodes
    )


def _hides_calls(node: ast.AST) -> bool:
    """Whether an import or a call may bring in an async function that the source does not show."""
    match node:
        case ast.Import(names):
            return any(each.name.partition(".")[0] not in sys.stdlib_module_names for each in names)
        case ast.ImportFrom(module, names):
            is_standard = (module or "").partition(".")[0] in sys.stdlib_module_names
            return not is_standard or any(each.asname for each in names)
    return is_call_of(node, _BY_NAME)


def _is_generator(function: ast.AsyncFunctionDef) -> bool:
    kinds = {type(node) for node in ast.walk(function) if node is not function}
    return ast.Yield in kinds and kinds.isdisjoint({ast.FunctionDef, ast.AsyncFunctionDef})


def _disposed_by(node: ast.AST) -> Iterator[ast.Call]:
    """The calls whose results a node awaits, starts or drops at once."""
    values: list[ast.expr] = []
    match node:
        case ast.Await(ast.Call(args=arguments) as call) if is_call_of(call, {"wait_for"}):
            values = [call, *arguments]
        case ast.Await(value) | ast.Expr(value):
            values = [value]
        case ast.Call(args=arguments) if is_call_of(node, _STARTERS):
            values = arguments
    for value in values:
        match value:
            case ast.Starred(
                ast.ListComp(ast.Call() as call) | ast.GeneratorExp(ast.Call() as call)
            ):
                yield call
            case ast.Call():
                yield value


def _asyncios_coroutines() -> Iterator[str]:
    """The names of asyncio's async functions and methods."""
    for name, member in (vars(asyncio) | vars(asyncio.subprocess)).items():
        for key, value in vars(member).items() if isinstance(member, type) else [(name, member)]:
            if iscoroutinefunction(value):
                yield key
