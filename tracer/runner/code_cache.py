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
from hashlib import sha256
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


def cached(folder: Path | None, name: object, source: str, make: Callable[[], T]) -> T:
    """The result of `make`, which depends only on `source` and on `name`, as its `repr` shows it.

    There is one entry for each name. A cache that is damaged or cannot be written only costs time.
    """
    if folder is None or not as_host(_is_usable, folder):
        return make()
    options = repr((str(_PACKAGE), sys.version, sys.flags.optimize, name)).encode()
    entry = folder / (sha256(options).hexdigest()[:32] + _SUFFIX)
    key = sha256(as_host(_tracer_digest) + options + source.encode(errors="surrogatepass")).digest()
    with suppress(Exception):
        found: T = as_host(_read, entry, key)
        return found
    with warnings.catch_warnings(record=True, action="always") as warned:
        made = make()
    if warned:
        return make()  # Not kept, so that every run gives the same warnings.
    with suppress(OSError, ValueError, RecursionError):
        as_host(_write, entry, key, made)
    return made


@cache
def _tracer_digest() -> bytes:
    digest = sha256()
    for file in sorted(map(str, _PACKAGE.rglob("*.py"))):
        with open(file, "rb", buffering=0) as source:
            digest.update(source.read())
    return digest.digest()


@cache
def _is_usable(folder: Path) -> bool:
    """Entries are run as code, so the folder must be one that only this user can write to."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _read(entry: Path, key: bytes) -> Any:
    with open(entry, "rb", buffering=0) as file:
        content = memoryview(file.read())
    if content[: len(key)] != _checksum(key, data := content[len(key) :]):
        raise LookupError(entry)
    return pickle.loads(data)


def _checksum(key: bytes, data: memoryview) -> bytes:
    digest = sha256(key)
    digest.update(data)
    return digest.digest()


def _write(entry: Path, key: bytes, value: object) -> None:
    _trim(entry.parent)
    pickler = pickle.Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, CodeType: _reduce_code}
    pickler.dump(value)
    draft = entry.with_suffix(f".{os.getpid()}-{threading.get_ident()}{_SUFFIX}")
    draft.write_bytes(_checksum(key, buffer.getbuffer()) + buffer.getvalue())
    draft.replace(entry)


def _reduce_code(code: CodeType) -> tuple[Callable[[bytes], object], tuple[bytes]]:
    return marshal.loads, (marshal.dumps(code),)


@cache
def _trim(folder: Path) -> None:
    """Once in each process that writes, delete the oldest entries that are over the limit."""
    with suppress(OSError):
        entries = [(entry.stat(), entry) for entry in folder.glob(f"*{_SUFFIX}")]
        room = _MOST_BYTES
        for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
            if (room := room - status.st_size) < 0:
                entry.unlink()
