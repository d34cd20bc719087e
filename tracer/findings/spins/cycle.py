"""Finds the steps that a run keeps repeating, and what the source says about their lines."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from tracer.findings.name_resolution import COMPREHENSION
from tracer.findings.receivers import Def
from tracer.findings.source import Code, Loop, code_of
from tracer.trace import events as ev
from tracer.trace.header import Source
from tracer.trace.values import Tagged, Value

_FEWEST_PASSES = 3
_REPEATS = Loop | Def | ast.Lambda | COMPREHENSION

Likeness = Callable[[ev.Event], Hashable]
"""What two steps must share to count as the same."""


@dataclass(frozen=True)
class Cycle:
    """One pass of a repetition. Steps that repeat are a hint: the program may hide some state."""

    steps: Sequence[ev.Event]
    likeness: Likeness

    @staticmethod
    def at_end_of(events: Sequence[ev.Event], window: int, likeness: Likeness) -> Cycle | None:
        """The shortest cycle that fills the last `window` steps.

        Likenesses are slow to make, so two quick tests come first, which work nearly always fails.
        """
        latest = events[-window:]
        if not (stride := _period(map(type, latest))):
            return None
        for at in range(1, stride + 1):
            earlier = latest[-at - stride :: -stride]
            if likeness(latest[-at]) not in map(likeness, earlier):
                return None
        period = _period(map(likeness, latest))
        return Cycle(latest[-period:], likeness) if period else None

    def __len__(self) -> int:
        return len(self.steps)

    def has(self, kind: type[ev.Event]) -> bool:
        return any(type(step) is kind for step in self.steps)

    @property
    def lines(self) -> set[ev.Line]:
        return {step for step in self.steps if type(step) is ev.Line}

    def start_in(self, events: Sequence[ev.Event], earliest: int = 0) -> int:
        """The step from which `events` repeat, to their end, with this cycle's length."""
        start, period = len(events) - len(self), len(self)
        likeness = self.likeness
        while start > earliest and likeness(events[start - 1]) == likeness(
            events[start - 1 + period]
        ):
            start -= 1
        return start

    def loop_around(self, sources: Sequence[Source], file: int, line: int) -> Loop | None:
        """The outermost loop around a line that takes a turn in every pass."""
        loops, lines = code_of(sources).files[file].loops_around(line), self.lines
        return next((loop for loop in loops if ev.Line(file, loop.lineno) in lines), None)

    def code(self, sources: Sequence[Source]) -> list[ast.AST]:
        """Every statement that a pass can run, and the expressions that run with no line."""
        lines = self.lines
        return [
            node
            for file, outline in enumerate(code_of(sources).files)
            for node in outline.nodes
            if isinstance(node, ast.Lambda | ast.GeneratorExp)
            or (
                isinstance(node, ast.stmt | ast.ExceptHandler)
                and ev.Line(file, node.lineno) in lines
            )
        ]

    def possible_code(self, sources: Sequence[Source]) -> list[ast.AST]:
        """Like `code`, where lines are not recorded: all that the program can repeat."""
        kinds = ast.stmt | ast.ExceptHandler | ast.Lambda | ast.GeneratorExp
        once = _straight_through(program := code_of(sources))
        return [node for node in program.nodes if isinstance(node, kinds) and node not in once]


def _straight_through(program: Code) -> set[ast.AST]:
    """The code that no loop can repeat: a module's own, and the functions that only it calls."""
    modules = [node for node in program.nodes if isinstance(node, ast.Module)]
    uses = defaultdict(set)
    for node in program.nodes:
        for function in program.definitions(node):
            uses[function].add(node)
    tops = (node for module in modules for node in module.body)
    functions = {f for f in tops if isinstance(f, Def) and uses[f] and not f.decorator_list}
    once, called, todo = set[ast.AST](), set[ast.AST](), list[ast.AST](modules)
    while todo:
        once.add(node := todo.pop())
        todo += (each for each in ast.iter_child_nodes(node) if not isinstance(each, _REPEATS))
        if isinstance(node, ast.Call):
            called.add(node.func)
            todo += (
                f for f in program.definitions(node.func) if f in functions and uses[f] <= called
            )
    return once


def _period(items: Iterable[Hashable]) -> int:
    """The shortest with which they repeat throughout, or nought."""
    letters: dict[Hashable, int] = {}
    text = "".join(map(chr, map(letters.setdefault, items, count())))
    period = text.find(text[: len(text) - len(text) // _FEWEST_PASSES], 1)
    return period if period > 0 and text[period:] == text[:-period] else 0


def without_values(event: ev.Event) -> Hashable:
    """A step without any of its values."""
    return event if type(event) is ev.Line else type(event)


def without_numbers(event: ev.Event) -> Hashable:
    """A step without the numbers of objects, jobs and tasks, which are new in every pass."""
    if type(event) is ev.Line or type(event) is ev.Output:
        return event
    if type(event) is ev.Set:
        return _scalar(event.key), _scalar(event.value)
    if type(event) is ev.Call:
        return event.function, *map(_scalar, event.args)
    if type(event) is ev.Splice:
        return ev.Splice, event.start, event.removed
    return type(event)


def _scalar(value: Value) -> Hashable:
    return type(value) if isinstance(value, Tagged) else value
