"""Makes `async for` behave as JavaScript's `for await`.

Python's loop takes a generator's value without suspending, and leaves the generator open after a
`break`. No library code runs at either point, so the loop itself is rewritten, to

    async with ForAwait(items):
        async for item in ForAwait.entered(): ...

A traced file is rewritten as it is instrumented. Under plain Python, the functions concerned are
compiled again from their source.
"""

from __future__ import annotations

import ast
import linecache
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from opcode import opmap
from types import AsyncGeneratorType, CodeType, FunctionType
from typing import Any
from weakref import WeakValueDictionary

from tracer.js.async_calls import is_in_async_call
from tracer.js.generators import AsyncGenerator

_NAME = "@ForAwait"
"""The global through which rewritten code finds the class. No program can spell it."""
_drivers: WeakValueDictionary[int, AsyncGenerator[Any]] = WeakValueDictionary()
"""The drivers of undecorated generators, by their `id`, since loops may share a generator."""
_latest = threading.local()


class ForAwait:
    """One loop. Outside an async function of `tracer.js`, it changes nothing."""

    def __init__(self, items: Any) -> None:
        if type(items) is AsyncGeneratorType and is_in_async_call():
            items = _drivers.setdefault(id(items), AsyncGenerator(items))
        self.items = items
        self._is_exhausted = False

    @staticmethod
    def entered() -> object:
        """What to iterate over, for the loop that has just begun."""
        loop = vars(_latest).pop("loop")
        return loop if isinstance(loop.items, AsyncGenerator) else loop.items

    def __aiter__(self) -> ForAwait:
        return self

    async def __anext__(self) -> object:
        self._is_exhausted = True  # A generator that ends or fails needs no closing.
        item = await anext(self.items)
        self._is_exhausted = False
        return item

    async def __aenter__(self) -> None:
        _latest.loop = self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._is_exhausted or not isinstance(self.items, AsyncGenerator):
            return
        if isinstance(error, Exception):
            with suppress(Exception):  # The loop's own error goes on.
                await self.items.return_()
        elif error is None or (isinstance(error, GeneratorExit) and is_in_async_call()):
            await self.items.return_()


class _Loops(ast.NodeTransformer):
    def __init__(self) -> None:
        self.count = 0

    def visit_AsyncFor(self, loop: ast.AsyncFor) -> ast.AST:
        self.generic_visit(loop)
        item = ast.withitem(self._call(loop.iter))
        entered = ast.Call(
            ast.Attribute(ast.Name(_NAME, ast.Load()), "entered", ast.Load()), [], []
        )
        loop.iter = ast.copy_location(entered, loop.iter)
        return ast.copy_location(ast.AsyncWith([item], [loop]), loop)

    def visit_comprehension(self, clause: ast.comprehension) -> ast.AST:
        self.generic_visit(clause)
        if clause.is_async:
            items = ast.Attribute(self._call(clause.iter), "items", ast.Load())
            clause.iter = ast.copy_location(items, clause.iter)
        return clause

    def _call(self, items: ast.expr) -> ast.expr:
        self.count += 1
        return ast.copy_location(ast.Call(ast.Name(_NAME, ast.Load()), [items], []), items)


def uses_tracer_js(tree: ast.Module) -> bool:
    """Whether a module imports `tracer.js`, or takes its decorator from another module."""
    return any(
        _imports_from(node, "tracer.js")
        or (_imports_from(node, "tracer") and any(each.name == "js" for each in node.names))
        or any(each.name in ("tracer.js", "async_function") for each in node.names)
        for node in tree.body
        if isinstance(node, ast.Import | ast.ImportFrom)
    )


def rewrite_loops(tree: ast.Module) -> None:
    """Rewrite the loops of a module. Its new nodes are left to `ast.fix_missing_locations`."""
    loops = _Loops()
    loops.visit(tree)
    if loops.count:
        futures = [at for at, node in enumerate(tree.body) if _imports_from(node, "__future__")]
        at = futures[-1] + 1 if futures else int(ast.get_docstring(tree) is not None)
        tree.body.insert(at, ast.ImportFrom(__name__, [ast.alias("ForAwait", _NAME)], 0))


def _imports_from(node: ast.AST, module: str) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == module


def recompile_loops(function: object) -> None:
    """Give new code to an async function, and to the undecorated ones of its module."""
    if type(function) is not FunctionType:
        return
    module, rewritten = function.__globals__, _rewritten(function.__code__.co_filename)
    if not rewritten:
        return
    classes = (vars(each).values() for each in [*module.values()] if type(each) is type)
    for each in (function, *module.values(), *(member for cls in classes for member in cls)):
        if type(each) is FunctionType and each.__globals__ is module:
            old, new = rewritten.get(_position(each.__code__), (None, None))
            # Code that was instrumented, or whose file has changed since, is not equal.
            if new and old == each.__code__:
                each.__code__, module[_NAME] = new, ForAwait


@lru_cache(maxsize=32)
def _rewritten(filename: str) -> dict[object, tuple[CodeType, CodeType]]:
    """The old and the new code of each function with an `async for`, by its position."""
    source = "".join(linecache.getlines(filename))
    if not re.search(r"\basync\s+for\b", source):
        return {}
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError):
        tree = ast.parse(source)
        old = [*_within(compile(tree, filename, "exec", dont_inherit=True))]
        _Loops().visit(tree)
        module = compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)
        new = {_position(code): code for code in _within(module)}
        return {
            _position(code): (code, new[_position(code)])
            for code in old
            if any(opmap["GET_AITER"] in inner.co_code[::2] for inner in _within(code))
        }
    return {}


def _position(code: CodeType) -> object:
    return code.co_qualname, code.co_firstlineno


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _within(constant)
