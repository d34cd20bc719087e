"""What a sealed run has done with files: where it looked, and what it made."""

import os
from collections.abc import Iterable


class Paths:
    """Every path here is absolute."""

    def __init__(self, scratch: Iterable[str]) -> None:
        self.created: list[str] = []
        """The files and folders that did not exist before the run wrote them, oldest first."""
        self.opened: dict[int, str] = {}
        """What `os.open` gave descriptors for, since other paths may be relative to one."""
        self.has_opened_input = False
        """Whether the run has read standard input past `sys.stdin`."""
        self._scratch = set(scratch)
        self._first_looks: dict[str, int] = {}

    def resolve(self, path: object, folder: int | None = None) -> str | None:
        """None for a descriptor, and for a bad argument, which Python is left to refuse."""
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
        """No more than a name: a trace does not tell where its program ran."""
        return os.path.basename(path) or path
