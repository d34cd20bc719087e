"""Finds the steps that a run keeps repeating, and what the source says about their lines."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from tracer.loop.spins.source import Loop, Names, outline_of
from tracer.trace import events as ev
from tracer.trace.header import Source
from tracer.trace.values import Tagged, Value

_FEWEST_PASSES = 3


@dataclass(frozen=True)
class Cycle:
    """One pass of a repetition. Steps that repeat are a hint: the program may hide some state."""

    steps: Sequence[ev.Event]

    @staticmethod
    def at_end_of(events: Sequence[ev.Event], window: int) -> Cycle | None:
        """The shortest cycle that fills the last `window` steps."""
        letters: dict[Hashable, int] = {}
        outlines = map(_outline, events[-window:])
        text = "".join(map(chr, map(letters.setdefault, outlines, count())))
        longest = len(text) // _FEWEST_PASSES
        period = text.find(text[: len(text) - longest], 1)
        if period > 0 and text[period:] == text[:-period]:
            return Cycle(events[-period:])
        return None

    def __len__(self) -> int:
        return len(self.steps)

    def has(self, kind: type[ev.Event]) -> bool:
        return any(type(step) is kind for step in self.steps)

    @property
    def lines(self) -> set[ev.Line]:
        return {step for step in self.steps if type(step) is ev.Line}

    def start_in(self, events: Sequence[ev.Event]) -> int:
        """The step from which `events` repeat, to their end, with this cycle's length."""
        start, period = len(events) - len(self), len(self)
        while start and _outline(events[start - 1]) == _outline(events[start - 1 + period]):
            start -= 1
        return start

    def loop_around(self, sources: Sequence[Source], file: int, line: int) -> Loop | None:
        """The outermost loop around a line that takes a turn in every pass."""
        loops, lines = outline_of(sources[file].text).loops_around(line), self.lines
        return next((loop for loop in loops if ev.Line(file, loop.lineno) in lines), None)

    def names(self, sources: Sequence[Source]) -> Names:
        """Every variable and attribute that a pass can use."""
        lines, names = self.lines, Names(set(), set())
        for file, source in enumerate(sources):
            for node in outline_of(source.text).nodes:
                # These two run with no line of their own.
                if isinstance(node, ast.Lambda | ast.GeneratorExp) or (
                    isinstance(node, ast.stmt | ast.ExceptHandler)
                    and ev.Line(file, node.lineno) in lines
                ):
                    for part in _own_parts(node):
                        if isinstance(part, ast.Name):
                            names.variables.add(part.id)
                        elif isinstance(part, ast.Attribute):
                            names.attributes.add(part.attr)
        return names


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a statement, without those of the statements within it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            yield from _own_parts(child)


def _outline(event: ev.Event) -> Hashable:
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
