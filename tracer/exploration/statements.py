"""The names that each statement of a source file reads and stores to."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tracer.runner.program import JAVASCRIPT
from tracer.trace.header import Source


class Statement(NamedTuple):
    """A simple statement, or the header of a compound one. Names may be dotted."""

    last_line: int
    reads: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()
    """The names that it assigns to. An item goes by the name of its container."""
    is_bare: bool = False
    """It only stores or calls, so that what it changes makes no difference to itself."""
    awaits: bool = False
    goes_on_at: int | None = None
    """Where an exception may be caught: the only next line that shows that there was none."""


@lru_cache(maxsize=16)
def statements(source: Source) -> dict[int, Statement]:
    """Parse a source file into its statements, keyed by their first lines."""
    if source.path.lower().endswith(JAVASCRIPT):
        from tracer.node.accesses import accesses_by_line

        return {line: Statement(*found) for line, found in accesses_by_line(source).items()}
    try:
        return dict(_within(ast.parse(source.text), is_guarded=False))
    except SyntaxError:  # Masking a secret may have left the text unfit to parse.
        return {}


def _within(node: ast.AST, *, is_guarded: bool) -> Iterator[tuple[int, Statement]]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        is_guarded = False
    is_guarded |= isinstance(node, ast.Try | ast.TryStar | ast.With | ast.AsyncWith)
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(node, field, [])
        for child, then in zip(block, [*block[1:], None], strict=False):
            yield from _within(child, is_guarded=is_guarded)
            if isinstance(child, ast.stmt):
                goes_on_at = getattr(then, "lineno", 0) if is_guarded else None
                yield child.lineno, _read(child, goes_on_at)


def _read(node: ast.stmt, goes_on_at: int | None) -> Statement:
    body = getattr(node, "body", None)
    targets = [node.target] if isinstance(node, ast.AugAssign) else []
    targets += node.targets if isinstance(node, ast.Assign) else []  # type: ignore[arg-type]
    stored = (each.value if isinstance(each, ast.Subscript) else each for each in targets)
    return Statement(
        max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno,
        tuple(dict.fromkeys(_reads(node))),
        tuple(ast.unparse(each) for each in stored if _is_name(each)),
        isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete),
        not body and any(type(each) is ast.Await for each in ast.walk(node)),
        goes_on_at,
    )


def _reads(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if _is_name(child):
            if isinstance(vars(child)["ctx"], ast.Load) or isinstance(node, ast.AugAssign):
                yield ast.unparse(child)
        elif isinstance(child, ast.stmt):
            yield from _reads(child) if child.lineno == vars(node).get("lineno") else ()
        elif not isinstance(child, ast.Lambda | ast.ExceptHandler):
            yield from _reads(child)


def _is_name(node: ast.AST) -> bool:
    return _is_name(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)
