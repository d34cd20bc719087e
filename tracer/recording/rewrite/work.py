"""Counts the work of loops and comprehensions, even in an unrecorded run. See `hooks/pacing.py`."""

import ast

from tracer.recording.rewrite.code import HOOKS, Builder, at, attribute, hook
from tracer.trace.events import Line

_WAITS = ast.Await | ast.Yield | ast.YieldFrom | ast.AsyncFor | ast.AsyncWith | ast.While


def turn(loop: ast.AST) -> list[ast.expr]:
    """What counts one turn of a loop, unless the loop is prepaid. Its value is None."""
    if getattr(loop, "is_prepaid", False):
        return []
    fuel = attribute(ast.Constant(HOOKS), "fuel")
    return [at(loop, ast.IfExp(fuel, ast.Call(attribute(fuel, "pop"), [], []), hook("spend")))]


def find_ranges(tree: ast.Module) -> list[ast.For]:
    """The loops over a `range` that only compute. Call this before the tree is rewritten."""
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.For) and _only_computes(node)]
    for loop in loops:
        vars(loop)["is_prepaid"] = True
    return loops


def prepay_ranges(loops: list[ast.For]) -> None:
    for loop in loops:
        loop.iter = at(loop.iter, hook("ranged", loop.iter))


def _only_computes(loop: ast.For) -> bool:
    match loop.iter:
        case ast.Call(ast.Name("range")):
            inside = (node for statement in loop.body for node in ast.walk(statement))
            return not any(isinstance(node, ast.Call | _WAITS) for node in inside)
    return False


def guard_loops(tree: ast.Module, file: int) -> dict[str, object]:
    """Count the turns of an unrecorded run's loops, just where a recorded run counts them."""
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
                node.test = at(node.test, ast.BoolOp(ast.Or(), [*self._turn(node), node.test]))
                inner = None
            elif isinstance(node, ast.For | ast.AsyncFor):
                inner = node
            self.block(getattr(node, "body", []), inner)
            if inner is node:
                vars(node)["body"] += self._next_turn(node)
            for field in ("orelse", "finalbody", "handlers", "cases"):
                self.block(getattr(node, field, []), loop)
        for index in reversed(range(len(body))):
            if loop and isinstance(body[index], ast.Continue):
                body[index:index] = self._next_turn(loop)

    def _next_turn(self, loop: ast.stmt) -> list[ast.stmt]:
        return [at(loop, ast.Expr(each)) for each in self._turn(loop)]

    def _turn(self, loop: ast.stmt) -> list[ast.expr]:
        """Findings need a step for each turn of a loop that can spin or poll."""
        if not any(isinstance(node, _WAITS) for node in ast.walk(loop)):
            return turn(loop)
        line = self.build.constant(Line(self._file, loop.lineno))
        return [at(loop, hook("line", line)), *turn(loop)]
