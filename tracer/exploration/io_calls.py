"""Makes the calls that `--io` names slow, and notices the awaited mocks that it does not name.

Such a call never yields, so it has no timer to stretch. The user's code is rewritten to pass the
result of each call through `_mark`, which wraps a coroutine that has one of the names.
"""

from __future__ import annotations

import ast
import builtins
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import CoroutineType
from typing import Any

from tracer.loop.patches.mechanism import PatchSet
from tracer.loop.patches.table import ASYNC_MOCK

HOOK = "@io"
"""The name of `_mark` among the built-ins. No program can spell it."""


class IoCalls:
    """Serves one run. `pause` is awaited before and after each named call, with the name.

    `on_mock` hears of each other mock that is awaited without yielding, and `turns` tells that.
    """

    def __init__(
        self,
        names: Sequence[str],
        pause: Callable[[str], Coroutine[Any, Any, None]],
        on_mock: Callable[[str], None],
        turns: Callable[[], int],
    ) -> None:
        self._names, self._pause, self._on_mock, self._turns = names, pause, on_mock, turns
        self._inside: set[object] = set()
        """The tasks in a named call. What it calls in turn is the server's work, and atomic."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        if self._names:
            vars(builtins)[HOOK] = _mark  # It stays, as rewritten code may outlive its run.
        _here.calls = self
        try:
            with _MOCKS:
                yield
        finally:
            _here.calls = None

    def name_among(self, spellings: Iterable[str]) -> str | None:
        """Find a name that is one of these dotted names, or a part of one."""
        dotted = [f".{spelling}." for spelling in spellings]
        return next((n for n in self._names if any(f".{n}." in each for each in dotted)), None)

    async def slowed(self, call: Coroutine[Any, Any, Any], name: str) -> Any:
        """Await a call whose request and reply may each take time."""
        task = _current_task()
        if _here.calls is not self or task is None or task in self._inside:
            return await call
        self._inside.add(task)
        try:
            await self._pause(name)
            try:
                result = await call
            except Exception:
                await self._pause(name)
                raise
            await self._pause(name)
            return result
        finally:
            self._inside.discard(task)
            call.close()

    async def mocked(self, call: Coroutine[Any, Any, Any], mock: Any) -> Any:
        path = mock._extract_mock_name().replace("()", "")
        if name := self.name_among([path, type(mock).__name__]):
            return await self.slowed(call, name)
        turns = self._turns()
        try:
            return await call
        finally:
            if turns == self._turns() and _current_task() not in self._inside:
                last = path.rpartition(".")[2]
                is_named = last != "mock" and last.isidentifier()
                self._on_mock(last if is_named else type(mock).__name__)


class _Here(threading.local):
    calls: IoCalls | None = None


_here = _Here()


def _current_task() -> object:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        return None


def _mark(result: Any, spelling: str) -> Any:
    calls = _here.calls
    if type(result) is not CoroutineType or not calls or result.cr_code is IoCalls.slowed.__code__:
        return result
    if not (name := calls.name_among([spelling, result.__qualname__])):
        return result
    slowed: Any = calls.slowed(result, name)
    slowed.__name__, slowed.__qualname__ = result.__name__, result.__qualname__
    return slowed


def _watched(original: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., object]:
    async def execute(mock: object, /, *args: object, **kwargs: object) -> object:
        call = original(mock, *args, **kwargs)
        return await (_here.calls.mocked(call, mock) if _here.calls else call)

    return execute


_MOCKS = PatchSet(ASYNC_MOCK.using(_watched))


def mark_calls(tree: ast.Module) -> None:
    """Rewrite `f(x)` as `@io(f(x), "f")`, in each function of a module."""
    _Marker().visit(tree)
    ast.fix_missing_locations(tree)


class _Marker(ast.NodeTransformer):
    """Leaves alone what is read as text: annotations, and calls in pytest's `assert` reports."""

    _is_on = False

    def _visit_with(self, is_on: bool, nodes: list[Any]) -> list[Any]:
        before, self._is_on = self._is_on, is_on
        nodes = [*map(self.visit, nodes)]
        self._is_on = before
        return nodes

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.body = self._visit_with(True, node.body)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        [node.test] = self._visit_with(False, [node.test])
        return node

    def visit_Await(self, node: ast.Await) -> ast.AST:
        [node.value] = self._visit_with(True, [node.value])
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        spelling = _spelling(node.func)
        self.generic_visit(node)
        if not self._is_on:
            return node
        marked = ast.Call(ast.Name(HOOK, ast.Load()), [node, ast.Constant(spelling)], [])
        return ast.copy_location(marked, node)


def _spelling(node: ast.expr) -> str:
    """Give the names in a callee: `self.pools[0].client().get` is `self.pools.client.get`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name):
            return f"{_spelling(owner)}.{name}"
        case ast.Call(inner) | ast.Subscript(inner):
            return _spelling(inner)
    return ""
