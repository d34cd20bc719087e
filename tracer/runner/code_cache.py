"""Keeps instrumented code on disk, as Python keeps bytecode.

An entry is used only if its digest fits: that of the source text, the options, this Python and all
of tracer's own source. No date or size is trusted, so no entry is ever stale.
"""

from __future__ import annotations

import copyreg
import io
import marshal
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar

from tracer.loop.environment import as_host

T = TypeVar("T")

_PACKAGE = Path(__file__).parent.parent
_SUFFIX = ".code"
_MOST_BYTES = 500_000_000


def cache_folder() -> Path | None:
    """`TRACER_CACHE_DIR`, or else the platform's place for caches. An empty value means none."""
    if (given := os.environ.get("TRACER_CACHE_DIR")) is not None:
        return Path(given).absolute() if given else None
    home = {"win32": "~/AppData/Local", "darwin": "~/Library/Caches"}.get(sys.platform, "~/.cache")
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(home))
    return base / "tracer" if base.is_absolute() else None


def cached(
    folder: Path | None, name: object, source: str, file: int, make: Callable[[int], T]
) -> T:
    """Give `make(file)`, which otherwise depends only on `source` and on the `repr` of `name`.

    There is one entry for each name, whatever number the run gives the file. A cache that is
    damaged or cannot be written only costs time.
    """
    if folder is None or not as_host(_is_usable, folder):
        return make(file)
    options = repr((str(_PACKAGE), sys.version, sys.flags.optimize, name)).encode()
    entry = folder / (_digest(options).hex()[:32] + _SUFFIX)
    key = _digest(as_host(_tracer_digest), options, source.encode(errors="surrogatepass"))
    if (data := as_host(_read, entry, key)) is None:
        if (data := _pickled(make)) is None:
            return make(file)
        with suppress(OSError):
            as_host(_write, entry, key, data)
    made: T = _Unpickler(data, file).load()
    return made


class _FileNumber:
    """Stands in an entry for the file's number, which depends on the order of a run's imports."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _FileNumber, ()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, file: int) -> None:
        super().__init__(io.BytesIO(data))
        self._file = file

    def find_class(self, module: str, name: str) -> object:
        if (module, name) == (__name__, _FileNumber.__name__):
            return lambda: self._file
        return super().find_class(module, name)


def _pickled(make: Callable[[Any], object]) -> bytes | None:
    """None for source with an error or a warning, which every run must then give afresh."""
    pickler = pickle.Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, CodeType: _reduce_code}
    with suppress(Exception), warnings.catch_warnings(record=True, action="always") as warned:
        pickler.dump(make(_FileNumber()))
        return None if warned else buffer.getvalue()
    return None


def _reduce_code(code: CodeType) -> tuple[Callable[[bytes], object], tuple[bytes]]:
    return marshal.loads, (marshal.dumps(code),)


@cache
def _tracer_digest() -> bytes:
    return _digest(*(Path(file).read_bytes() for file in sorted(map(str, _PACKAGE.rglob("*.py")))))


def _digest(*parts: bytes) -> bytes:
    from hashlib import sha256  # It is slow to import, and a program of one file never needs it.

    return sha256(b"".join(parts)).digest()


@cache
def _is_usable(folder: Path) -> bool:
    """Entries are run as code, so the folder must be one that only this user can write to."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _read(entry: Path, key: bytes) -> bytes | None:
    with suppress(OSError), open(entry, "rb", buffering=0) as file:
        checksum, data = file.read(len(key)), file.read()
        if checksum == _digest(key, data):
            return data
    return None


def _write(entry: Path, key: bytes, data: bytes) -> None:
    _trim(entry.parent)
    draft = entry.with_suffix(f".{os.getpid()}-{threading.get_ident()}{_SUFFIX}")
    draft.write_bytes(_digest(key, data) + data)
    draft.replace(entry)


@cache
def _trim(folder: Path) -> None:
    """Once in each process that writes, delete the oldest entries that are over the limit."""
    with suppress(OSError):
        entries = [(entry.stat(), entry) for entry in folder.glob(f"*{_SUFFIX}")]
        room = _MOST_BYTES
        for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
            if (room := room - status.st_size) < 0:
                entry.unlink()
