"""One status line on the terminal for work that takes long, from recording to saving.

A command turns the line on with `shown`. Elsewhere, as under a Python caller, nothing is drawn.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import TextIO, TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1
_REPORTS = 200
"""How often a tracked loop looks at the clock."""
_ERASE = "\r\x1b[K"


class _Line:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._due = _now() + _QUIET_SECONDS
        self._is_drawn = False

    def draw(self, text: str) -> None:
        if _now() >= self._due:
            self._due, self._is_drawn = _now() + _REFRESH_SECONDS, True
            with suppress(OSError):  # The terminal may have hung up, and the work goes on.
                width = os.get_terminal_size(self._terminal.fileno()).columns or 80
                print(_ERASE + text[: width - 1], end="", file=self._terminal, flush=True)

    def erase(self) -> None:
        if self._is_drawn:
            self._due, self._is_drawn = 0, False
            with suppress(OSError):
                print(_ERASE, end="", file=self._terminal, flush=True)


_line: _Line | None = None


@contextmanager
def shown(wanted: bool = True) -> Iterator[None]:
    """Show the progress of the work in this block, once it has taken a second.

    A block inside another shares its line and its second, or with `wanted` false hides that line.
    """
    global _line
    outer = _line
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    line = _line = (outer or _Line(sys.stderr)) if wanted and is_terminal else None
    try:
        yield
    finally:
        _line = outer
        if line:
            line.erase()


def show(text: str) -> None:
    """Say how far work of an unknown length has come. The text stays until its block ends."""
    if _line:
        _line.draw(text)


def tracked(items: Iterable[T], total: int, doing: str) -> Iterable[T]:
    """The same `total` items. While they are being taken, the line reads `indexing: 40%`."""
    return chain.from_iterable(_batches(_line, iter(items), total, doing)) if _line else items


def _batches(line: _Line, items: Iterator[T], total: int, doing: str) -> Iterator[Iterable[T]]:
    """No Python code runs for each item, so the hottest loops can be tracked."""
    size = total // _REPORTS + 1
    for done in range(0, total, size):
        line.draw(f"{doing}: {done * 100 // total}%")
        yield islice(items, size)
    yield items
    line.erase()


def _now() -> float:
    """Real seconds. During a run, the `time` module tells virtual ones."""
    return os.times().elapsed
