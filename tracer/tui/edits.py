"""Notices when a file of the program no longer has the text that was recorded."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from tracer.trace.header import Source
from tracer.trace.model import Trace


class EditWatcher:
    """Compares a trace's sources with their files, which it looks for in `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._read: dict[Source, tuple[object, bool]] = {}

    def edited_file(self, trace: Trace) -> str | None:
        return next((s.path for s in trace.header.sources if self._is_edited(s)), None)

    def _is_edited(self, source: Source) -> bool:
        paths = (folder / source.path for folder in self._folders)
        # An editor may be halfway through saving, and then the last answer stands.
        with suppress(OSError, SyntaxError, ValueError, StopIteration):
            path = next(filter(Path.is_file, paths))
            status = path.stat()
            stamp = status.st_mtime_ns, status.st_size
            if stamp != self._read.get(source, (None,))[0]:
                self._read[source] = stamp, decode_source(path.read_bytes()) != source.text
        return source in self._read and self._read[source][1]
