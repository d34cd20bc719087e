"""Writes lines of a given width, in colour or not. Callers escape control characters first."""

import os
import shutil
from collections.abc import Iterable, Iterator
from typing import Literal, TextIO, TypeAlias

from tracer.trace.display import fitting, width_of

Style: TypeAlias = Literal["", "bold", "dim", "changed", "red", "green"]

_CODES = {"bold": "1", "dim": "2", "changed": "1;36", "red": "31", "green": "32"}
_NARROWEST = 30


class Terminal:
    def __init__(self, file: TextIO, width: int | None, color: bool | None) -> None:
        self._file = file
        self.width = max(width or shutil.get_terminal_size((120, 24)).columns, _NARROWEST)
        self.color = file.isatty() and not os.environ.get("NO_COLOR") if color is None else color

    def paint(self, text: str, style: Style) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.color and style and text else text

    def pad(self, text: str, width: int, style: Style = "") -> str:
        if not self.color and text.isascii():
            return text.ljust(width)
        return self.paint(text, style) + " " * (width - width_of(text))

    def line(self, text: str = "") -> None:
        self._file.write(text.rstrip(" ") + "\n")

    def lines(self, texts: Iterable[str]) -> None:
        self._file.write("".join([text.rstrip(" ") + "\n" for text in texts]))

    def paragraph(self, text: str, style: Style = "", lead: str = "") -> None:
        self.lines(self.wrapped(text, style, lead))

    def wrapped(self, text: str, style: Style, lead: str) -> Iterator[str]:
        """Text that is wrapped to the width, and hangs under the end of `lead`."""
        for part in wrap(text, self.width - len(lead)):
            yield self.paint(lead + part, style)
            lead = " " * len(lead)


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces where there are any, counting a wide character as two."""
    is_ascii = text.isascii()
    if is_ascii and len(text) <= width:
        return [text]
    lines: list[str] = []
    start, width = 0, max(width, 2)
    while True:
        if is_ascii:
            line = text[start : start + width]
        else:
            line = fitting(text[start : start + 4 * width], width)
        if (end := start + len(line)) >= len(text):
            return [*lines, line]
        space = text.rfind(" ", start + 1, end + 1)
        lines.append(text[start:space] if space > 0 else line)
        start = space + 1 if space > 0 else end
