"""What the source says about a line at which a task stands."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from tracer.loop.spins.source import (
    Loop,
    catches,
    exits,
    holds,
    is_call_of,
    name_of,
    names,
    outline_of,
)
from tracer.recording.places import Place
from tracer.trace.header import Source

_TAKE_CALLBACKS = ("call_soon", "call_soon_threadsafe", "add_done_callback")


def loops_around(place: Place) -> list[Loop]:
    return outline_of(place.source.text).loops_around(place.line)


def is_repeated(place: Place) -> bool:
    """Whether the line is in a loop that may go on for as long as there is work."""
    return any(not isinstance(loop, ast.For) for loop in loops_around(place))


def is_polling(place: Place) -> bool:
    """Whether the line is in a loop that waits for something, and can end."""
    loops = loops_around(place)
    return bool(loops) and isinstance(loops[-1], ast.While) and any(exits(loops[-1]))


def awaits_cancellation(place: Place) -> bool:
    """Whether the line ends a `try` that catches `CancelledError`, with nothing to follow."""
    return any(
        isinstance(node := block[-1], ast.Try)
        and isinstance(node.body[-1], ast.Expr)
        and holds(node.body[-1], place.line)
        and not node.orelse
        and any(catches(each, {"CancelledError"}) for each in node.handlers)
        for block in blocks(place.source)
    )


def may_call(places: Iterable[Place], sources: Sequence[Source], wanted: set[str]) -> bool:
    """Whether the functions at these places, or any that they name, name one of `wanted`."""
    outlines = [outline_of(source.text) for source in sources]
    todo, seen = [place.function for place in places], set[str]()
    while todo:
        if (name := todo.pop()) not in seen:
            seen.add(name)
            for outline in outlines:
                for function in outline.definitions.get(name, ()):
                    todo += names(function)
    return not seen.isdisjoint(wanted)


def hand_overs(sources: Sequence[Source], callback: str) -> list[Place]:
    """The lines that give the event loop a callback of this name."""
    return [
        Place(source, node.lineno, "")
        for source in sources
        for node in outline_of(source.text).nodes
        if isinstance(node, ast.Call) and is_call_of(node, _TAKE_CALLBACKS)
        if callback in map(name_of, node.args[:1])
    ]


def blocks(source: Source) -> Iterator[list[ast.stmt]]:
    bodies = (getattr(node, "body", None) for node in outline_of(source.text).nodes)
    return (body for body in bodies if body and isinstance(body, list))
