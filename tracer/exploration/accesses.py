"""Which steps of a trace read, change or wait for which piece of state.

A trace has the changes. The reads are those of the names in each statement that ran.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from tracer.trace import events as ev
from tracer.trace.display import is_definition, is_primitive, is_promise
from tracer.trace.model import Trace
from tracer.trace.rows.sight import Sight
from tracer.trace.values import Ref, Value

Cell: TypeAlias = tuple[int, Value]
"""A variable or an attribute; or, with None for its name, a whole container, lock or queue."""


class Access(NamedTuple):
    """`statement` is the step at which its statement began. A read has a `name` and a `value`."""

    step: int
    statement: int
    kind: Literal["read", "change", "wait"]
    cell: Cell
    name: str = ""
    value: Value = None


class Statement(NamedTuple):
    """A simple statement, or the header of a compound one."""

    last_line: int
    names: tuple[str, ...]
    """The dotted names that it reads."""
    is_bare: bool
    """It only stores or calls, so that what it changes makes no difference to itself."""


class Accesses:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._owners: dict[int, int] = {}
        """For the inner lists of a lock or a queue, that lock or queue."""
        for event in trace.events:
            if isinstance(event, ev.New) and is_primitive(event):
                self._owners |= {i.id: event.target for i in event.items if isinstance(i, Ref)}

    def among(self, steps: range) -> Iterator[Access]:
        spots = self._trace.index.spots
        began: dict[int | None, int] = {}
        for step in steps:
            event, scope = self._trace.events[step], spots[step].scope
            if isinstance(event, ev.Line):
                began[scope] = step
                yield from self._reads(step)
            elif isinstance(event, ev.Change):
                cell = self._cell(event.target, getattr(event, "key", None))
                yield Access(step, began.get(scope, step), "change", cell)
            elif isinstance(event, ev.Wait):
                for thing in event.on:
                    if isinstance(thing, Ref):
                        yield Access(step, began.get(scope, step), "wait", (thing.id, None))

    def statement_at(self, step: int) -> Statement:
        spot = self._trace.index.spots[step]
        statements = _statements(self._trace.header.sources[spot.file].text)
        return statements.get(spot.line, Statement(spot.line, (), False))

    def is_shared_by_design(self, target: int) -> bool:
        """Whether an object is a lock, a queue, a promise or the like."""
        birth = self._trace.index.birth(target)
        return isinstance(birth, ev.New) and (is_primitive(birth) or is_promise(birth))

    def _cell(self, target: int, key: Value) -> Cell:
        target = self._owners.get(target, target)
        birth = self._trace.index.birth(target)
        is_whole = isinstance(birth, ev.New) and birth.shape != "object"
        return target, None if is_whole or self.is_shared_by_design(target) else key

    def _reads(self, step: int) -> Iterator[Access]:
        sight = Sight(self._trace, step)
        for name in self.statement_at(step).names:
            # The last part may be a method, or an attribute of a library's object.
            while name and not (found := sight.find(name)):
                name = name.rpartition(".")[0]
            if name and found:
                value = sight.fields(found[0])[found[1]]
                if not is_definition(self._trace, value):
                    yield Access(step, step, "read", self._cell(*found), name, value)
                    if isinstance(value, Ref):
                        yield Access(step, step, "read", (value.id, None), name, value)


@lru_cache(maxsize=16)
def _statements(source: str) -> dict[int, Statement]:
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except SyntaxError:  # Masking a secret may have left the text unfit to parse.
        return {}
    return {
        node.lineno: Statement(
            _last_line(node),
            tuple(dict.fromkeys(_names(node))),
            isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete),
        )
        for node in reversed(nodes)
    }


def _last_line(statement: ast.stmt) -> int:
    if body := getattr(statement, "body", None):
        return max(statement.lineno, int(body[0].lineno) - 1)
    return statement.end_lineno or statement.lineno


def _names(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        root = child
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and isinstance(child, ast.Name | ast.Attribute):
            if isinstance(child.ctx, ast.Load):
                yield ast.unparse(child)
        elif not isinstance(child, ast.stmt | ast.Lambda | ast.ExceptHandler):
            yield from _names(child)
