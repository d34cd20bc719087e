"""Replacements that tell the seal when a program looks at, writes, deletes or renames a file."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import lstat  # The real one, which a run replaces.
from typing import Any
from weakref import ref

from tracer.loop.environment import as_host
from tracer.loop.patches.interception import IMPORTS, intercepting, is_called_by, watching_seal
from tracer.loop.seal import Seal
from tracer.loop.seal.writes import UndoLog

_HOUSEKEEPING = IMPORTS | {"_pytest", "coverage", "inspect", "linecache", "tempfile"}
"""Packages whose use of files is not the program's doing."""
_NOT_LOOKING = _HOUSEKEEPING | {
    *("logging", "os.makedirs", "pathlib.mkdir", "posixpath.realpath", "pathlib.resolve"),
    *("zoneinfo", "gettext"),
}
"""Callers that examine a path only to write to it, or to find data installed with Python."""
_STREAMS = (
    "/dev/null",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/tty",
    "/dev/fd/",
    "\\\\.\\nul",
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_ENDS_OF_A_READ = 2
"""A reader meets a file's end with its last, short piece, and again when it asks for more."""


def _is_outside(seal: Seal, absolute: str) -> bool:
    return not (seal.paths.is_scratch(absolute) or absolute.startswith(_STREAMS))


def _exists(path: str) -> bool:
    try:
        return bool(lstat(path))
    except (OSError, ValueError):
        return False


def _look(seal: Seal, path: object = ".", *_: object, dir_fd: Any = None, **__: object) -> None:
    if not is_called_by(_NOT_LOOKING) and (absolute := seal.paths.resolve(path or ".", dir_fd)):
        if _is_outside(seal, absolute):
            seal.look(absolute)
        seal.paths.dates.show(absolute)


def _write(seal: Seal, path: object = None, *_: object, dir_fd: Any = None, **__: object) -> None:
    if not (absolute := seal.paths.resolve(path, dir_fd)):
        return
    if is_new := not _exists(absolute):
        seal.paths.dates.written(absolute, seal.skipped)
    if not _is_outside(seal, absolute):
        return
    if not is_called_by(_HOUSEKEEPING):
        seal.effect(f"a write to {seal.paths.shown(absolute)}")
        if is_new:
            seal.paths.undo_log.created.append(absolute)
    elif is_new and is_called_by({"tempfile"}):
        as_host(seal.paths.add_scratch, absolute)


def _open_to_write(seal: Seal, path: str, *, appends: bool, truncates: bool) -> None:
    if not seal.conditions.keeps_seed and _is_outside(seal, path):
        seal.paths.undo_log.keep(path, appends=appends)
    _write(seal, path)
    if truncates:
        seal.paths.dates.written(path, seal.skipped)


def _set_date(seal: Seal, path: object = None, times: object = None, **options: Any) -> None:
    _write(seal, path, **options)
    if absolute := seal.paths.resolve(path, options.get("dir_fd")):
        seal.paths.dates.written(absolute, 0 if times or "ns" in options else seal.skipped)


def _make_folder(seal: Seal, path: object = None, *_: object, **options: Any) -> None:
    if (absolute := seal.paths.resolve(path, options.get("dir_fd"))) and not _exists(absolute):
        _write(seal, absolute)


def _link(seal: Seal, src: object = None, dst: object = None, *_: object, **options: Any) -> None:
    _write(seal, dst, dir_fd=options.get("dst_dir_fd", options.get("dir_fd")))


def _change(seal: Seal, verb: str, path: object, folder: int | None) -> None:
    absolute = seal.paths.resolve(path, folder)
    if absolute and _is_outside(seal, absolute) and not is_called_by(_HOUSEKEEPING):
        seal.contact(f"{verb} {seal.paths.shown(absolute)}")


def _delete(seal: Seal, path: object = None, *, dir_fd: Any = None, **_: object) -> None:
    _change(seal, "deleting", path, dir_fd)


def _rename(seal: Seal, src: object = None, dst: object = None, **options: Any) -> None:
    if absolute := seal.paths.resolve(src, options.get("src_dir_fd")):
        seal.paths.dates.show(absolute)
    _change(seal, "renaming", src, options.get("src_dir_fd"))
    _change(seal, "renaming a file to", dst, options.get("dst_dir_fd"))


def _os_open(seal: Seal, path: object = None, flags: Any = 0, *_: object, **options: Any) -> object:
    absolute = seal.paths.resolve(path, options.get("dir_fd"))
    if absolute and isinstance(flags, int) and flags & _WRITING:
        appends, truncates = bool(flags & os.O_APPEND), bool(flags & os.O_TRUNC)
        _open_to_write(seal, absolute, appends=appends, truncates=truncates)
    else:
        _look(seal, path, **options)
    return absolute


def _os_opened(seal: Seal, path: str, descriptor: int) -> None:
    seal.paths.opened[descriptor] = path


def _open(
    seal: Seal, file: object = None, mode: object = "r", *_: object, **options: Any
) -> object:
    """Report an `open` call, and return the path and whether the program will read the file."""
    seal.paths.has_opened_input |= type(file) in (int, str) and file in (0, "/dev/stdin")
    if not isinstance(mode, str) or isinstance(file, int) or options.get("opener"):
        return None
    if not (path := seal.paths.resolve(file)) or path.startswith(_STREAMS):
        return None
    if mode.strip("rbt"):
        _open_to_write(seal, path, appends="a" in mode, truncates="w" in mode)
    if looks := "r" in mode and not (is_called_by(_NOT_LOOKING) or seal.paths.is_scratch(path)):
        seal.look(path)
    return path, looks


def _opened(seal: Seal, noted: tuple[str, bool], file: Any) -> None:
    path, looks = noted
    buffered = getattr(file, "buffer", file)
    raw = getattr(buffered, "raw", buffered)
    if looks:
        _watch_reads(path, raw)
    if raw is not buffered and raw.writable():
        _watch_writes(seal.paths.undo_log, path, raw)


def _watch_writes(undo_log: UndoLog, path: str, raw: Any) -> None:
    """The reference cycle delays nothing, as the buffer closes `raw`. A weak reference would be
    cleared before a finalizer, such as a gzip file's, has made its last write."""
    real_write = raw.write

    def write(data: Any) -> int | None:
        size: int | None = real_write(data)
        undo_log.bytes_written[path] += size or 0
        if seal := watching_seal():
            seal.paths.dates.written(path, seal.skipped)
        return size

    raw.write = write


def _watch_reads(path: str, raw: Any) -> None:
    """Reading on at the end of an open file, as `tail -f` does, is looking again too."""
    weak, ends = ref(raw), set[int]()

    def read(method: Callable[..., Any], *args: object) -> object:
        if (watching := watching_seal()) and len(ends | {watching.skipped}) > _ENDS_OF_A_READ:
            watching.look(path)
        result = method(weak(), *args)
        if watching and (not result or method is io.FileIO.readall):
            ends.add(watching.skipped)
        return result

    for name in ("readinto", "readall"):
        setattr(raw, name, partial(read, getattr(io.FileIO, name)))


def lock(original: Callable[..., object]) -> object:
    """The call is tried first, to learn whether the file is locked. Locking twice is harmless."""

    def attempt(seal: Seal, *args: object, **_: object) -> None:
        with suppress(OSError, TypeError, ValueError):
            try:
                original(*args)
            except (BlockingIOError, PermissionError):
                seal.contact("a locked file")

    return intercepting(attempt)(original)


set_date = intercepting(_set_date)
look, write = intercepting(_look), intercepting(_write)
delete, rename = intercepting(_delete), intercepting(_rename)
make_folder, link = intercepting(_make_folder), intercepting(_link)
open_file, open_descriptor = intercepting(_open, _opened), intercepting(_os_open, _os_opened)
