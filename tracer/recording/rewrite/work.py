"""Counts the work of loops and comprehensions, even in an unrecorded run. See `hooks/pacing.py`."""

import ast

from tracer.recording.rewrite.code import HOOKS, Builder, at, attribute, hook
from tracer.trace.events import Line

_SUSPENDS = ast.Await | ast.Yield | ast.YieldFrom | ast.AsyncFor | ast.AsyncWith


def classify_loops(tree: ast.Module) -> None:
    """Note what each loop's turns can do. Call this before the tree is rewritten."""
    for loop in ast.walk(tree):
        if isinstance(loop, ast.While | ast.For | ast.AsyncFor):
            parts: list[ast.AST] = [*loop.body, *([loop.test] if type(loop) is ast.While else ())]
            kinds = {type(loop), *(type(node) for part in parts for node in ast.walk(part))}
            suspends = any(issubclass(kind, _SUSPENDS) for kind in kinds)
            is_light = not suspends and ast.Call not in kinds
            vars(loop).update(suspends=suspends, is_light=is_light, can_spin=ast.While in kinds)


def turn(loop: ast.stmt) -> ast.stmt:
    """Counts one turn: at the start of a `while`'s body, and at the end of a `for`'s."""
    gauge = "light_fuel" if vars(loop)["is_light"] else "fuel"
    target = ast.Attribute(ast.Constant(HOOKS), gauge, ast.Store())
    return at(loop, ast.Assign([target], attribute(attribute(ast.Constant(HOOKS), gauge), "less")))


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
                inner = None
            elif isinstance(node, ast.For | ast.AsyncFor):
                inner = node
            self.block(getattr(node, "body", []), inner)
            if inner is node:
                vars(node)["body"] += self._next_turn(node)
            elif isinstance(node, ast.While):
                self._while(node)
            for field in ("orelse", "finalbody", "handlers", "cases"):
                self.block(getattr(node, field, []), loop)
        for index in reversed(range(len(body))):
            if loop and isinstance(body[index], ast.Continue):
                body[index:index] = self._next_turn(loop)

    def _while(self, loop: ast.While) -> None:
        if vars(loop)["suspends"]:  # Its test may wait, and that is this line's wait.
            loop.test = at(loop.test, ast.BoolOp(ast.Or(), [self._line(loop), loop.test]))
            loop.body.insert(0, turn(loop))
        else:
            loop.body[:0] = self._next_turn(loop)

    def _next_turn(self, loop: ast.stmt) -> list[ast.stmt]:
        """Findings need a step for each turn of a loop that can poll, and some if it can spin."""
        if not (vars(loop)["suspends"] or vars(loop)["can_spin"]):
            return [turn(loop)]
        step: ast.stmt = at(loop, ast.Expr(self._line(loop)))
        if not vars(loop)["suspends"]:
            step = at(loop, ast.If(attribute(ast.Constant(HOOKS), "shows_turns"), [step], []))
        return [step, turn(loop)]

    def _line(self, loop: ast.stmt) -> ast.expr:
        return at(loop, hook("line", self.build.constant(Line(self._file, loop.lineno))))
