"""The files that a sealed run has written: how to undo that, and the dates they should have."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from io import FileIO
from os import stat, utime  # The real ones, which a run replaces.
from stat import S_ISREG
from typing import NamedTuple

_MOST_KEPT = 64 << 20
"""The bytes of overwritten files that a run keeps."""


class _Original(NamedTuple):
    status: os.stat_result
    content: bytes | None
    """None for a file that has only been appended to."""


class UndoLog:
    """Lets a run that starts again find the files as the first start found them."""

    def __init__(self) -> None:
        self.created: list[str] = []
        """The files and folders that did not exist before the run wrote them, oldest first."""
        self.bytes_written = Counter[str]()
        self._originals: dict[str, _Original] = {}
        self._room = _MOST_KEPT

    def keep(self, path: str, *, appends: bool) -> None:
        """Note what a file holds, before the run opens it for writing."""
        with suppress(OSError, ValueError):
            known = self._originals.get(path)
            status = known.status if known else stat(path)
            if not S_ISREG(status.st_mode) or (known and (appends or known.content is not None)):
                return
            if appends:
                self._originals[path] = _Original(status, None)
            elif status.st_size <= self._room:
                self._room -= status.st_size
                with FileIO(path) as file:
                    self._originals[path] = _Original(status, file.read(status.st_size))

    def undo(self) -> None:
        for path, (status, content) in self._originals.items():
            with suppress(OSError), open(path, "r+b") as file:
                if content is not None:
                    file.write(content)
                elif stat(path).st_size != status.st_size + self.bytes_written[path]:
                    continue  # Another process has appended too, and its lines must stay.
                file.truncate(status.st_size)
                utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        for path in reversed(self.created):
            with suppress(OSError):
                (os.rmdir if os.path.isdir(path) else os.remove)(path)


class FileDates:
    """The system dates a write by the real clock, so after a jump a new file would look old.

    Its date is moved forward by the time skipped, but only once the program could see it.
    """

    def __init__(self) -> None:
        self._due: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """For each folder, the nanoseconds by which each of its files is behind."""
        self._moved: dict[str, tuple[int, int]] = {}
        """For each file, its new date and how far that was moved."""

    def written(self, path: str, skipped: int) -> None:
        if skipped or self._due:
            self._due[os.path.dirname(path)][path] = skipped

    def show(self, path: str) -> None:
        """Correct the date of a file, or those of the files in a folder."""
        due = self._due.pop(path, {})
        due[path] = self._due.get(os.path.dirname(path), {}).pop(path, 0)
        for file, skipped in [*due.items()]:
            if skipped and (date := _move_date(file, skipped)):
                self._moved[file] = date, skipped

    def show_all(self) -> None:
        for folder in [*self._due]:
            self.show(folder)

    def restore(self) -> None:
        """Leave no date in the future, at the end of a run that never waited out its jumps."""
        for path, (date, skipped) in self._moved.items():
            _move_date(path, -skipped, only_from=date)


def _move_date(path: str, by: int, only_from: int | None = None) -> int | None:
    with suppress(OSError, ValueError, OverflowError):
        status = stat(path)
        if only_from in (None, status.st_mtime_ns):
            utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + by))
            return stat(path).st_mtime_ns
    return None
