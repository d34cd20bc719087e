"""Finds the steps that a run keeps repeating, and what the source says about their lines."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import count

from tracer.loop.spins.source import Loop, outline_of
from tracer.trace import events as ev
from tracer.trace.header import Source
from tracer.trace.values import Tagged, Value

_FEWEST_PASSES = 3

Outline = Callable[[ev.Event], Hashable]
"""What two steps must share to count as the same."""


@dataclass(frozen=True)
class Cycle:
    """One pass of a repetition. Steps that repeat are a hint: the program may hide some state."""

    steps: Sequence[ev.Event]
    outline: Outline

    @staticmethod
    def at_end_of(events: Sequence[ev.Event], window: int, outline: Outline) -> Cycle | None:
        """The shortest cycle that fills the last `window` steps."""
        letters: dict[Hashable, int] = {}
        outlines = map(outline, events[-window:])
        text = "".join(map(chr, map(letters.setdefault, outlines, count())))
        longest = len(text) // _FEWEST_PASSES
        period = text.find(text[: len(text) - longest], 1)
        if period > 0 and text[period:] == text[:-period]:
            return Cycle(events[-period:], outline)
        return None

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
        outline = self.outline
        while start > earliest and outline(events[start - 1]) == outline(
            events[start - 1 + period]
        ):
            start -= 1
        return start

    def loop_around(self, sources: Sequence[Source], file: int, line: int) -> Loop | None:
        """The outermost loop around a line that takes a turn in every pass."""
        loops, lines = outline_of(sources[file].text).loops_around(line), self.lines
        return next((loop for loop in loops if ev.Line(file, loop.lineno) in lines), None)

    def code(self, sources: Sequence[Source]) -> list[ast.AST]:
        """Every statement that a pass can run, and the expressions that run with no line."""
        lines = self.lines
        return [
            node
            for file, source in enumerate(sources)
            for node in outline_of(source.text).nodes
            if isinstance(node, ast.Lambda | ast.GeneratorExp)
            or (
                isinstance(node, ast.stmt | ast.ExceptHandler)
                and ev.Line(file, node.lineno) in lines
            )
        ]


def path_of(event: ev.Event) -> Hashable:
    """A step without any of its values."""
    return event if type(event) is ev.Line else type(event)


def likeness_of(event: ev.Event) -> Hashable:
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
