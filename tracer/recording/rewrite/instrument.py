"""From a source file to code that calls the hooks."""

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from tracer.js.for_await import rewrite_loops, uses_tracer_js
from tracer.recording.rewrite import code
from tracer.recording.rewrite.code import HEAP, HOOKS
from tracer.recording.rewrite.statements import Statements, WithoutExtras
from tracer.recording.rewrite.work import classify_loops, count_comprehensions, guard_loops

_EXTRA_DEPTH = 30_000
"""Enough frames to rewrite the deepest tree that Python itself compiles."""


@dataclass(frozen=True)
class Instrumented:
    code: CodeType
    constants: dict[str, object]

    def link(self, hooks: object, heap: object) -> CodeType:
        return code.link(self.code, {**self.constants, HOOKS: hooks, HEAP: heap})


def instrument(tree: ast.Module, filename: str, file: int, *, record: bool) -> Instrumented:
    """Unless `record`, only loops and comprehensions get a hook."""

    def compiled(tree: ast.Module) -> CodeType:
        return compile(tree, filename, "exec", dont_inherit=True)

    compiled(tree)  # Python's own errors and warnings, about the code as it was written.
    with deeper_recursion(_EXTRA_DEPTH), warnings.catch_warnings(action="ignore"):
        is_js = uses_tracer_js(tree)
        classify_loops(tree)
        count_comprehensions(tree)  # While the tree is small.
        if record:
            statements = Statements(tree, file)
            statements.module(tree)
            constants = statements.constants
        else:
            constants = guard_loops(tree, file)
        if is_js:
            rewrite_loops(tree)
        ast.fix_missing_locations(tree)
        try:
            return Instrumented(compiled(tree), constants)
        except SyntaxError:
            return Instrumented(compiled(WithoutExtras().visit(tree)), constants)


@contextmanager
def deeper_recursion(frames: int) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
