"""Rewrites statements: a step for each line, and one for each name that it binds."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from tracer.recording.heap.shadows import ABSENT
from tracer.recording.heap.sites import FunctionSite
from tracer.recording.rewrite import code
from tracer.recording.rewrite.code import HOOKS, at, attribute, hook, load, pick
from tracer.recording.rewrite.expressions import Expressions
from tracer.recording.rewrite.scopes import Def, parameters, targets
from tracer.recording.rewrite.work import turn
from tracer.trace.header import Function

_IN_PLACE = {
    ast.Add: "__iadd__",
    ast.Sub: "__isub__",
    ast.Mult: "__imul__",
    ast.BitOr: "__ior__",
    ast.BitAnd: "__iand__",
    ast.BitXor: "__ixor__",
}


class Statements:
    """`x = f(y)` becomes, in effect, `line(3); x = callee(f)(y); local("x", x)`.

    A function's body is put between `enter` and `leave`. Annotations and patterns stay as written.
    """

    def __init__(self, tree: ast.Module, file: int) -> None:
        self._rewrite = Expressions(tree, file)
        self._expression = self._rewrite.expression
        self._loop: ast.For | ast.AsyncFor | None = None
        self.constants = self._rewrite.build.constants

    def module(self, tree: ast.Module) -> None:
        site = self._rewrite.build.constant(self._rewrite.module)
        tree.body = self._framed(tree.body, hook("enter_module", site))

    def _framed(self, body: list[ast.stmt], enter: ast.expr) -> list[ast.stmt]:
        preamble = _preamble(body)
        first = (
            body[len(preamble)] if len(body) > len(preamble) else ast.Pass(lineno=1, col_offset=0)
        )
        inner = self._block(body[len(preamble) :]) or [ast.Pass()]
        guarded = ast.Try(inner, [], [], [_do(first, hook("leave"))])
        return [*preamble, _do(first, enter), at(first, guarded)]

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in body for new in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return [node]
        rewrite = self._rewrite
        handler: Callable[[Any], list[ast.stmt]] = getattr(
            self, f"_{type(node).__name__.removeprefix('Async').lower()}", self._simple
        )
        outer, rewrite.reaches_behind = rewrite.reaches_behind, False
        rewritten = handler(node)
        if rewrite.reaches_behind:
            rewritten.append(_do(node, hook("rescan", rewrite.build.constant(rewrite.module))))
        rewrite.reaches_behind = outer
        if isinstance(node, ast.While) or isinstance(rewrite.scope.node, ast.ClassDef):
            return rewritten
        return [_do(node, rewrite.line("line", node)), *rewritten]

    def _binds(self, node: ast.AST, names: Iterable[str]) -> list[ast.stmt]:
        recorded = [name for name in dict.fromkeys(names) if self._rewrite.scope.home(name)]
        return [_do(node, self._rewrite.bind(name, load(name))) for name in recorded]

    def _unbinds(self, node: ast.AST, names: Iterable[str]) -> list[ast.stmt]:
        places = [(self._rewrite.place(name), ast.Constant(name)) for name in names]
        return [_do(node, hook("unbind", place, name)) for place, name in places if place]

    # Simple statements

    def _simple(self, node: ast.stmt) -> list[ast.stmt]:
        self._rewrite.generic_visit(node)
        return [node]

    def _store(
        self, node: ast.Assign | ast.AnnAssign | ast.AugAssign, target: ast.expr
    ) -> list[ast.stmt]:
        """`self.x = y` needs no stand-in, as a local variable is the same when it is read again."""
        match target:
            case ast.Attribute(ast.Name(owner), name) if node.value and not name.startswith("__"):
                if self._rewrite.scope.home(owner) == "local" and owner in self._rewrite.scope.own:
                    node.value = self._expression(node.value)
                    return [node, _do(node, hook("stored", load(owner), ast.Constant(name)))]
        return []

    def _assign(self, node: ast.Assign) -> list[ast.stmt]:
        if len(node.targets) == 1 and (store := self._store(node, node.targets[0])):
            return store
        names = list(dict.fromkeys(targets(*node.targets)))
        read = {part.id for part in ast.walk(node.value) if isinstance(part, ast.Name)}
        binds = self._binds(node, names)
        if len(binds) > 1 and read.intersection(names):
            # In a swap, each list is for a moment in neither variable, and would be forgotten.
            binds = [_do(node, hook("hold", *map(load, names))), *binds, _do(node, hook("hold"))]
        stores = [part for target in node.targets for part in ast.walk(target)]
        may_stop_halfway = binds and (
            len(node.targets) > 1
            or any(isinstance(part, ast.Attribute | ast.Subscript) for part in stores)
        )
        self._simple(node)
        if may_stop_halfway:
            so_far = [_on_error([bind], ast.Pass()) for bind in self._binds(node, names)]
            return [at(node, _on_error([node], *so_far, ast.Raise())), *binds]
        return [node, *binds]

    def _annassign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if node.value is None:
            return [node]
        if store := self._store(node, node.target):
            return store
        node.target = self._expression(node.target)  # type: ignore[assignment]
        node.value = self._expression(node.value)
        return [node, *self._binds(node, targets(node.target))]

    def _augassign(self, node: ast.AugAssign) -> list[ast.stmt]:
        method = _IN_PLACE.get(type(node.op))
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, int | float):
            method = method if isinstance(node.op, ast.Mult) else None
            if not method and (store := self._store(node, node.target)):
                return store
        self._simple(node)
        if method and not isinstance(node.op, ast.Add | ast.Mult):
            node.value = at(node.value, hook("operand", node.value))
        target = node.target
        if not isinstance(target, ast.Name):
            if method and isinstance(target.value, ast.Call):
                target.value.args.append(ast.Constant(method))
            return [node]
        if not method:
            return [node, *self._binds(node, [target.id])]
        halfway = _do(node, hook("in_place", ast.Constant(""), load(target.id)))
        value = hook("in_place", ast.Constant(method), load(target.id))
        return [
            at(node, _on_error([node], _on_error([halfway], ast.Pass()), ast.Raise())),
            _do(node, self._rewrite.bind(target.id, value)),
        ]

    def _delete(self, node: ast.Delete) -> list[ast.stmt]:
        return [
            new
            for target in node.targets
            for new in (
                *self._simple(at(node, ast.Delete([target]))),
                *self._unbinds(node, targets(target)),
            )
        ]

    def _import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        names = list(targets(*node.names))
        self._rewrite.reaches_behind = "*" in names
        return [node, *self._binds(node, [name for name in names if name != "*"])]

    _importfrom = _import

    def _typealias(self, node: Any) -> list[ast.stmt]:
        return [node, *self._binds(node, targets(node.name))]

    def _return(self, node: ast.Return) -> list[ast.stmt]:
        if node.value:
            node.value = at(node.value, hook("result", self._expression(node.value)))
        return [node]

    def _continue(self, node: ast.Continue) -> list[ast.stmt]:
        return [*self._next_turn(), node]

    # Compound statements

    def _if(self, node: ast.If) -> list[ast.stmt]:
        node.test = self._expression(node.test)
        node.body, node.orelse = self._block(node.body), self._block(node.orelse)
        return [node]

    def _while(self, node: ast.While) -> list[ast.stmt]:
        tests = [self._rewrite.line("line", node), self._expression(node.test)]
        node.test = at(node.test, ast.BoolOp(ast.Or(), tests))
        outer, self._loop = self._loop, None
        node.body = [turn(node), *self._block(node.body)]
        self._loop = outer
        node.orelse = self._block(node.orelse)
        return [node]

    def _for(self, node: ast.For | ast.AsyncFor) -> list[ast.stmt]:
        binds = self._binds(node, targets(node.target))
        node.target, node.iter = self._expression(node.target), self._expression(node.iter)
        outer, self._loop = self._loop, node
        node.body = [*binds, *self._block(node.body), *self._next_turn()]
        self._loop = outer
        node.orelse = self._block(node.orelse)
        return [node]

    def _next_turn(self) -> list[ast.stmt]:
        """A `for` line runs again before the next item is taken, which may wait."""
        if not (loop := self._loop):
            return []
        return [_do(loop, self._rewrite.line("line", loop)), turn(loop)]

    def _with(self, node: ast.With | ast.AsyncWith) -> list[ast.stmt]:
        # The context manager may swallow an exception, so the recorder looks at it first.
        look = _do(node, hook("raised")), at(node, ast.Raise(None, None))
        body: list[ast.stmt] = [at(node, _on_error(self._block(node.body), *look))]
        if isinstance(node, ast.AsyncWith):
            # Leaving may wait, as a task group does, and that is this line's wait.
            body = [at(node, _finally(body, _do(node, self._rewrite.line("line", node))))]
        for item in reversed(node.items):
            binds = self._binds(node, targets(item.optional_vars)) if item.optional_vars else []
            self._rewrite.generic_visit(item)
            body = [at(node, type(node)([item], [*binds, *body], None))]
        return body if isinstance(node, ast.AsyncWith) else [*body, _do(node, hook("recover"))]

    def _try(self, node: ast.Try | ast.TryStar) -> list[ast.stmt]:
        node.body, node.orelse = self._block(node.body), self._block(node.orelse)
        for handler in node.handlers:
            names = [handler.name] if handler.name else []
            body = [*self._binds(handler, names), *self._block(handler.body)]
            if unbinds := self._unbinds(handler, names):
                body = [at(handler, _finally(body, *unbinds))]
            entry = [hook("recover"), self._rewrite.line("line", handler)]
            handler.body = [*(_do(handler, call) for call in entry), *body]
        if node.finalbody:
            first = node.finalbody[0]
            node.finalbody = [_do(first, hook("recover")), *self._block(node.finalbody)]
        return [node]

    _trystar = _try

    def _match(self, node: ast.Match) -> list[ast.stmt]:
        node.subject = self._expression(node.subject)
        for case in node.cases:
            pattern = case.pattern
            names = dict.fromkeys(targets(pattern))
            matched = [self._rewrite.line("line", pattern)]
            matched += [self._rewrite.bind(name, load(name)) for name in names]
            case.body = self._block(case.body)
            if case.guard:
                case.guard = at(case.guard, pick(-1, *matched, self._expression(case.guard)))
            else:
                case.body[:0] = [_do(pattern, call) for call in matched]
        return [node]

    # Definitions

    def _functiondef(self, node: Def) -> list[ast.stmt]:
        rewrite = self._rewrite
        node.decorator_list = [self._expression(d) for d in node.decorator_list]
        rewrite.defaults(node.args)
        scope, names = rewrite.names.scopes[node], parameters(node)
        function = Function(node.name, rewrite.file, node.lineno, (*names,), (*scope.captured,))
        cells, unbound = [*scope.captured, *scope.free], (ABSENT,) * len(scope.slots[len(names) :])
        enter = hook(
            "enter",
            rewrite.build.constant(FunctionSite(function, unbound)),
            code.closure(cells) if cells else ast.Constant(None),
            *map(load, names),
        )
        if scope.free:
            node.decorator_list.append(at(node, attribute(ast.Constant(HOOKS), "closure")))
        return self._definition(node, lambda: self._framed(node.body, enter))

    def _classdef(self, node: ast.ClassDef) -> list[ast.stmt]:
        node.decorator_list = [self._expression(d) for d in node.decorator_list]
        preamble = _preamble(node.body)
        return self._definition(node, lambda: preamble + self._block(node.body[len(preamble) :]))

    def _definition(
        self, node: Def | ast.ClassDef, body: Callable[[], list[ast.stmt]]
    ) -> list[ast.stmt]:
        rewrite = self._rewrite
        outer = rewrite.scope, self._loop
        rewrite.scope, self._loop = rewrite.names.scopes[node], None
        node.body = body()
        rewrite.scope, self._loop = outer
        return [node, *self._binds(node, [node.name])]


def _preamble(body: list[ast.stmt]) -> list[ast.stmt]:
    """The docstring and the `__future__` imports, which have to stay first."""
    for count, statement in enumerate(body):
        match statement:
            case ast.Expr(ast.Constant(str())) if count == 0:
                continue
            case ast.ImportFrom("__future__"):
                continue
        return body[:count]
    return body[:]


def _do(original: ast.AST, call: ast.expr) -> ast.stmt:
    return at(original, ast.Expr(call))


class _Extra(ast.Try):
    """A block that only makes the record exact when it is left early."""


class WithoutExtras(ast.NodeTransformer):
    """For code that is nested too deeply to have room for them: Python allows twenty blocks."""

    def visit__Extra(self, node: _Extra) -> list[ast.stmt]:
        self.generic_visit(node)
        return node.body + node.finalbody


def _finally(body: list[ast.stmt], *last: ast.stmt) -> ast.stmt:
    return _Extra(body, [], [], list(last))


def _on_error(body: list[ast.stmt], *handler: ast.stmt) -> ast.stmt:
    return _Extra(body, [ast.ExceptHandler(None, None, list(handler))], [], [])
