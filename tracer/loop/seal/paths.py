"""What a sealed run has done with files: where it looked, and what it made."""

import os
from collections.abc import Iterable

from tracer.loop.seal.writes import FileDates, UndoLog


class Paths:
    """The absolute paths that one run has used."""

    def __init__(self, scratch: Iterable[str]) -> None:
        self.undo_log, self.dates = UndoLog(), FileDates()
        self.opened: dict[int, str] = {}
        """The path of each descriptor from `os.open`, since other paths may be relative to one."""
        self.has_opened_input = False
        """Whether the run has read standard input past `sys.stdin`."""
        self._scratch = set(scratch)
        self._first_looks: dict[str, int] = {}

    def resolve(self, path: object, folder: int | None = None) -> str | None:
        """The absolute path. None for a descriptor, or a bad argument that Python will refuse."""
        try:
            name = os.fsdecode(path)  # type: ignore[arg-type]
            return os.path.abspath(os.path.join(self.opened.get(folder or -1, ""), name))
        except (TypeError, ValueError, OSError):
            return None

    def add_scratch(self, path: str) -> None:
        self._scratch |= {path, os.path.realpath(path)}

    def is_scratch(self, path: str) -> bool:
        while self._scratch and path not in self._scratch:
            path, name = os.path.split(path)
            if not name:
                return False
        return bool(self._scratch)

    def is_second_look(self, path: str, skipped: int) -> bool:
        """Whether the run looked here before, and has skipped more time since."""
        return skipped > self._first_looks.setdefault(path, skipped)

    def shown(self, path: str) -> str:
        """The path's last name, since a trace must not tell where its program ran."""
        return os.path.basename(path) or path
