"""The hooks that even an unrecorded run has. They stop an endless loop and pace the collector."""

import ast

from tracer.recording.rewrite.code import Builder, at, hook
from tracer.trace.events import Line


def guard_loops(tree: ast.Module, file: int) -> dict[str, object]:
    """Give an unrecorded run's loops their hook, just where a recorded run has it."""
    guards = _LoopGuards(file)
    guards.block(tree.body, None)
    return guards.build.constants


def count_comprehensions(tree: ast.Module) -> None:
    """Pass each list, set and dict comprehension through a hook. Annotations stay as written."""
    todo: list[ast.AST] = [tree]
    while todo:
        for field, value in ast.iter_fields(node := todo.pop()):
            if isinstance(value, list):
                todo += (child for child in value if isinstance(child, ast.AST))
                value[:] = map(_counted, value)
            elif isinstance(value, ast.AST) and field not in ("annotation", "returns"):
                todo.append(value)
                setattr(node, field, _counted(value))


def _counted(node: object) -> object:
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
        return at(node, hook("built", node))
    return node


class _LoopGuards:
    def __init__(self, file: int) -> None:
        self.build = Builder()
        self._file = file

    def block(self, body: list[ast.stmt], loop: ast.stmt | None) -> None:
        """`loop` is the `for` that a `continue` in this block would go on with."""
        for node in body:
            inner = loop
            if isinstance(node, ast.While):
                node.test = at(node.test, ast.BoolOp(ast.Or(), [self._turn(node), node.test]))
                inner = None
            elif isinstance(node, ast.For | ast.AsyncFor):
                inner = node
            self.block(getattr(node, "body", []), inner)
            if inner is node:
                vars(node)["body"].append(at(node, ast.Expr(self._turn(node))))
            for field in ("orelse", "finalbody", "handlers", "cases"):
                self.block(getattr(node, field, []), loop)
        for index in reversed(range(len(body))):
            if loop and isinstance(body[index], ast.Continue):
                body.insert(index, at(loop, ast.Expr(self._turn(loop))))

    def _turn(self, loop: ast.stmt) -> ast.expr:
        return at(loop, hook("loop", self.build.constant(Line(self._file, loop.lineno))))
