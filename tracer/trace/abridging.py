"""Fits a container or an exception into a width, and marks what is left out."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias, TypeVar

from tracer.trace.display import clip, count, fitting, width_of

T = TypeVar("T")
Write: TypeAlias = Callable[[T, int], str]
"""Writes one part (an item, an entry or a field), given the room that is left for it."""

_GROUP_MESSAGE = re.compile(r"(?<=ExceptionGroup\()(['\"]).*?\1, (?=[\[(])")
_LEAST_ROOM = 24
"""A part of a container is written in at least this, and then cut, so that its start shows."""


def show_list(texts: list[str], size: int, width: int) -> str:
    """The first of `size` texts that fit in `width` cells, as a list: `[a, b, …+8]`."""
    shown = _some(texts[:size], _as_is, size, width)[0]
    if size and len(shown) == 1 and shown[0] == _mark(size):
        others = f", {_mark(size - 1)}" if size > 1 else ""
        shown = [clip(texts[0], width - 2 - len(others)) + others]
    return clip(f"[{', '.join(shown)}]", width)


def _as_is(text: str, _room: int) -> str:
    return text


def joined(
    left: str,
    parts: Iterable[T],
    write: Write[T],
    size: int,
    right: str,
    room: int,
    *,
    backwards: bool = False,
) -> str:
    """As many parts as fit, then the number of the others: `[1, 2, …+98]`.

    With `backwards` the parts come last first, which gives `[…+98, 99, 100]`.
    """
    shown: list[str] = []
    inside = left_over = room - width_of(left) - len(right)
    for part in parts:
        text = write(part, left_over if left_over > _LEAST_ROOM else _LEAST_ROOM)
        shown.append(text)
        left_over -= (len(text) if text.isascii() else width_of(text)) + 2
        if left_over < -2:
            if size == 1:
                return left + clip(text, max(inside, 1)) + right
            if not _make_room_for_mark(shown, size, left_over):
                return left + ("…" if left.endswith("(") else count(size, "item")) + right
            break
    return left + ", ".join(shown[::-1] if backwards else shown) + right


def _make_room_for_mark(shown: list[str], size: int, left_over: int) -> bool:
    """Put a mark in the place of the last parts. False if not even the start of one can stay."""
    while True:
        last = shown.pop()
        left_over += width_of(last) + 2
        if not shown:
            break
        if len(mark := _mark(size - len(shown))) <= left_over:
            shown.append(mark)
            return True
    others = _mark(size - 1)
    if (room := left_over - len(others) - 2) >= _LEAST_ROOM // 3:
        shown += clip(last, room), others
    return bool(shown)


def around(
    left: str,
    first: Sequence[T],
    write: Write[T],
    kept: T,
    position: int,
    size: int,
    right: str,
    room: int,
) -> str | None:
    """One part whole, with as many others as fit: `[1, …+40, 42, …+7]`. None if it cannot fit.

    The others come from `first`, which starts with the first of all `size` parts.
    """
    later = size - position - 1
    mark_before = len(_mark(position)) + 2 if position else 0
    mark_after = len(_mark(later)) + 2 if later else 0
    spare = room - width_of(left) - len(right) - mark_before - mark_after
    middle = write(kept, spare if spare > _LEAST_ROOM else _LEAST_ROOM)
    if (spare := spare - width_of(middle)) < 0:
        return None
    before, spare = _some(first[:position], write, position, spare + mark_before)
    after, _ = _some(first[position + 1 :], write, later, spare + mark_after)
    return left + ", ".join([*before, middle, *after]) + right


def fit_exception(text: str, room: int) -> str:
    """Cut an exception in the middle: a message makes its point last, a group in its members."""
    text = _GROUP_MESSAGE.sub("", text)
    if width_of(text) <= room:
        return text
    head = fitting(text, max(min(text.index("(") + 2, room * 2 // 3), room // 3))
    return f"{head}…{fitting(text[::-1], room - width_of(head) - 1)[::-1]}"


def _some(parts: Iterable[T], write: Write[T], size: int, room: int) -> tuple[list[str], int]:
    """The first parts that fit whole and a mark for the others, and the room that is then left.

    Each takes a comma too.
    """
    shown: list[str] = []
    for part in parts:
        text = write(part, room if room > _LEAST_ROOM else _LEAST_ROOM)
        rest = room - (len(text) if text.isascii() else width_of(text)) - 2
        if rest < (len(_mark(size - 1)) + 2 if size > 1 else 0):
            break
        shown.append(text)
        size, room = size - 1, rest
    if size:
        shown.append(mark := _mark(size))
        room -= len(mark) + 2
    return shown, room


@lru_cache(maxsize=1024)
def _mark(number: int) -> str:
    return f"…+{number:,}"
