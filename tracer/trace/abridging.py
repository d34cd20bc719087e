"""Fits a container or an exception into a width, and marks what is left out."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import TypeAlias

from tracer.trace.display import clip, count, fitting, width_of

Part: TypeAlias = Callable[[int], str]
"""Writes one item, entry or field, given the room that is left for it."""
Parts: TypeAlias = tuple[Iterable[Part], int]
"""The first of some parts, and how many there are in all."""

_GROUP_MESSAGE = re.compile(r"(?<=ExceptionGroup\()(['\"]).*?\1, (?=[\[(])")
_LEAST_ROOM = 24
"""A part of a container is written in at least this, and then cut, so that its start shows."""


def show_list(texts: list[str], size: int, width: int) -> str:
    """The first of `size` texts that fit in `width` cells, as a list: `[a, b, …+8]`."""
    shown = _some((partial(_as_is, text) for text in texts), size, width)
    if size and len(shown) == 1 and shown[0] == _mark(size):
        others = f", {_mark(size - 1)}" if size > 1 else ""
        shown = [clip(texts[0], width - 2 - len(others)) + others]
    return clip(f"[{', '.join(shown)}]", width)


def _as_is(text: str, _room: int) -> str:
    return text


def joined(
    left: str,
    parts: Iterable[Part],
    size: int,
    right: str,
    room: int,
    *,
    backwards: bool = False,
) -> str:
    """As many parts as fit, then the number of the others: `[1, 2, …+98]`.

    With `backwards` the parts come last first, which gives `[…+98, 99, 100]`.
    """

    def whole(*texts: str) -> str:
        return left + ", ".join(texts[::-1] if backwards else texts) + right

    shown: list[str] = []
    left_over = room - width_of(left) - len(right)
    for part in parts:
        shown.append(part(max(left_over, _LEAST_ROOM)))
        left_over -= width_of(shown[-1]) + 2
        if left_over < -2:
            break
    else:
        return whole(*shown)
    if size == 1:
        return left + clip(shown[0], max(room - width_of(left) - len(right), 1)) + right
    while True:
        last = shown.pop()
        left_over += width_of(last) + 2
        mark = _mark(size - len(shown))
        if len(mark) <= left_over or not shown:
            break
    if shown:
        return whole(*shown, mark)
    if (last_room := left_over - len(others := _mark(size - 1)) - 2) >= _LEAST_ROOM // 3:
        return whole(clip(last, last_room), others)
    return left + ("…" if left.endswith("(") else count(size, "item")) + right


def around(left: str, before: Parts, kept: Part, after: Parts, right: str, room: int) -> str | None:
    """One part whole, with as many others as fit: `[1, …+40, 42, …+7]`. None if it cannot fit."""
    marks = [len(_mark(size)) + 2 if size else 0 for _, size in (before, after)]
    spare = room - width_of(left) - len(right) - sum(marks)
    middle = kept(max(spare, _LEAST_ROOM))
    if (spare := spare - width_of(middle)) < 0:
        return None
    first = _some(*before, spare + marks[0])
    spare -= sum(width_of(text) + 2 for text in first) - marks[0]
    return left + ", ".join([*first, middle, *_some(*after, spare + marks[1])]) + right


def fit_exception(text: str, room: int) -> str:
    """Cut an exception in the middle: a message makes its point last, a group in its members."""
    text = _GROUP_MESSAGE.sub("", text)
    if width_of(text) <= room:
        return text
    head = fitting(text, max(min(text.index("(") + 2, room * 2 // 3), room // 3))
    return f"{head}…{fitting(text[::-1], room - width_of(head) - 1)[::-1]}"


def _some(parts: Iterable[Part], size: int, room: int) -> list[str]:
    """The first parts that fit whole, each with its comma, and a mark for the others."""
    shown: list[str] = []
    for part in islice(parts, size):
        text, others = part(max(room, _LEAST_ROOM)), size - len(shown) - 1
        room -= width_of(text) + 2
        if room < (len(_mark(others)) + 2 if others else 0):
            break
        shown.append(text)
    return shown if len(shown) == size else [*shown, _mark(size - len(shown))]


def _mark(number: int) -> str:
    return f"…+{number:,}"
