"""Writes lines of a given width, in colour or not. Callers escape control characters first."""

import os
import shutil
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
        return (self.paint(text, style) if self.color else text) + " " * (width - width_of(text))

    def line(self, text: str = "") -> None:
        self._file.write(text.rstrip(" ") + "\n")

    def paragraph(self, text: str, style: Style = "", lead: str = "") -> None:
        """Text that is wrapped to the width, and hangs under the end of `lead`."""
        for part in wrap(text, self.width - len(lead)):
            self.line(self.paint(lead + part, style))
            lead = " " * len(lead)


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces where there are any, counting a wide character as two."""
    if len(text) <= width and text.isascii():
        return [text]
    lines, start, width = [], 0, max(width, 2)
    while start + len(line := fitting(text[start : start + 4 * width], width)) < len(text):
        space = text.rfind(" ", start + 1, start + len(line) + 1)
        lines.append(text[start:space] if space > 0 else line)
        start = space + 1 if space > 0 else start + len(line)
    return [*lines, line]
