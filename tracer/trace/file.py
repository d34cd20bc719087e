"""The trace file: JSON Lines, with a header on the first line and then one step a line."""

from __future__ import annotations

import gc
import gzip
import io
import os
import warnings
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from os import PathLike

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracer import progress
from tracer.trace.atomic import write_atomically
from tracer.trace.checks import check_header, nests_too_deeply
from tracer.trace.errors import CutShortWarning, TracerError
from tracer.trace.events import Event
from tracer.trace.file_limits import FileLimits
from tracer.trace.header import Header
from tracer.trace.masking import masked_json
from tracer.trace.model import Trace

FORMAT = "dry-run-trace"
VERSION = 2
"""Each version has only added to the one before, so an older file is read as it is."""

_BLOCK = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 31
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class _Label(Struct):
    """What the first line has in every version of the format."""

    format: str
    version: int


class _FirstLine(_Label):
    steps: int
    run: Header


def encode(trace: Trace) -> bytes:
    """The content of a trace's file, with secrets masked."""
    return b"".join(_lines(trace))


def save(trace: Trace, path: str | PathLike[str]) -> None:
    """A name that ends in `.gz` is compressed. If saving fails, an older file stays whole."""
    lines = _lines(trace)
    saved = progress.tracked(lines, len(lines), "saving")
    write_atomically(path, _compressed(saved) if os.fspath(path).endswith(".gz") else saved)


def decode(data: bytes, limits: FileLimits | None = None) -> Trace:
    """The trace in a file's content, compressed or not."""
    return _Reader("the data", limits).read(io.BufferedReader(io.BytesIO(data)))


def load(path: str | PathLike[str], limits: FileLimits | None = None) -> Trace:
    """Open a saved trace, which runs no code. One that was cut short opens with a warning."""
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            trace = _Reader(name, limits).read(file)
    except OSError as error:
        raise TracerError(f"cannot read {name}: {error.strerror}") from None
    if missing := trace.header.missing:
        has = f"it has the first {len(trace):,} of {len(trace) + missing:,} steps"
        warnings.warn(f"{name} was cut short: {has}", CutShortWarning, stacklevel=2)
    return trace


def _lines(trace: Trace) -> list[bytes]:
    header, steps = masked_json(trace)
    return [msgspec.json.encode(_FirstLine(FORMAT, VERSION, len(trace), header)) + b"\n", *steps]


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Unlike `gzip`, `zlib` writes no time or name, so the same run gives the same bytes."""
    packer = zlib.compressobj(level=3, wbits=_GZIP_WINDOW)
    yield from map(packer.compress, chunks)
    yield packer.flush()


class _Reader:
    def __init__(self, name: str, limits: FileLimits | None) -> None:
        self._name = name
        self._limits = limits or FileLimits()
        self._decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
        self._events: list[Event] = []
        self._line = 1

    def read(self, file: io.BufferedReader[io.BytesIO] | io.BufferedReader) -> Trace:
        is_packed = file.peek(2).startswith(_GZIP_MAGIC)
        blocks = self._blocks(gzip.GzipFile(fileobj=file) if is_packed else file)
        first, rest = self._first_line(blocks)
        # Bytes are cheap and steps are not, so a file past the limits is refused before decoding.
        waiting = deque(chain([rest], blocks))
        with _collector_paused():
            for _ in progress.tracked(range(len(waiting)), len(waiting), "loading"):
                self._read_steps(waiting.popleft())
                if len(self._events) > first.steps:
                    raise self._error(f"is damaged: it has more than its {first.steps:,} steps")
        if not self._events:
            raise self._error("was cut short before its first step")
        last, missing = len(self._events) - 1, first.steps - len(self._events)
        findings = tuple(replace(f, step=min(f.step, last)) for f in first.run.findings)
        header = replace(first.run, findings=findings, missing=first.run.missing + missing)
        return Trace(header, self._events)

    def _blocks(self, file: io.BufferedIOBase) -> Iterator[bytes]:
        """Whole lines, many at a time. Only the last block may lack its line end."""
        limits, size, unfinished = self._limits, 0, bytearray()
        try:
            while data := file.read1(min(_BLOCK, limits.line)):
                if (size := size + len(data)) > limits.size:
                    raise self._error(f"is over the limit of {limits.size:,} bytes", "size")
                if b"\n" not in data and b"\r" in data[:-1]:  # JSON never holds a bare CR.
                    data = data.replace(b"\r", b"\n")
                end = data.rfind(b"\n") + 1
                if len(unfinished) + (data.find(b"\n") if end else len(data)) > limits.line:
                    raise self._error(f"has a line over the limit of {limits.line:,} bytes", "line")
                if end:
                    yield bytes(unfinished) + data[:end]
                    unfinished.clear()
                unfinished += data[end:]
        except EOFError:
            pass  # Compressed, and cut short.
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self._error(f"is damaged: {error}") from None
        yield bytes(unfinished)

    def _first_line(self, blocks: Iterator[bytes]) -> tuple[_FirstLine, bytes]:
        for block in blocks:
            if text := block.removeprefix(BOM_UTF8).lstrip():
                line, line_end, rest = text.partition(b"\n")
                self._line += block.count(b"\n") - rest.count(b"\n")
                return self._header(line, is_whole=bool(line_end)), rest
            self._line += block.count(b"\n")
        raise self._error("is empty")

    def _header(self, line: bytes, *, is_whole: bool) -> _FirstLine:
        label = None
        with suppress(*_UNREADABLE):
            label = msgspec.json.decode(line, type=_Label)
        if line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise self._error("is in UTF-16, and a trace is in UTF-8")
        if label is None and FORMAT.encode() in line[:100]:
            raise self._error(f"{'is damaged' if is_whole else 'was cut short'} in its header")
        if label is None or label.format != FORMAT or label.version < 1:
            raise self._error("is not a trace. `tracer run PROGRAM -o FILE` saves one")
        if label.version > VERSION:
            raise self._error(
                f"has format version {label.version}, and this tracer reads up to {VERSION}."
                " Upgrade dry-run-tracer"
            )
        try:
            first = msgspec.json.decode(line, type=_FirstLine)
            check_header(first.run)
        except _UNREADABLE as error:
            raise self._error(f"is damaged in its header: {error}") from None
        if first.steps > self._limits.steps:
            raise self._error(f"is over the limit of {self._limits.steps:,} steps", "steps")
        return first

    def _read_steps(self, block: bytes) -> None:
        try:
            self._events += self._decode(block)
        except _UNREADABLE:
            if not block.endswith(b"\n"):
                return  # The line in which the file was cut.
            self._read_each_line(block)
        self._line += block.count(b"\n")

    def _read_each_line(self, block: bytes) -> None:
        for number, line in enumerate(block.split(b"\n"), self._line):
            try:
                self._events += self._decode(line)
            except _UNREADABLE as error:
                raise self._error(f"is damaged at line {number:,}: {error}") from None

    def _decode(self, lines: bytes) -> list[Event]:
        if nests_too_deeply(lines):
            raise ValueError("a value nests too deeply")
        return self._decoder.decode_lines(lines)

    def _error(self, problem: str, limit: str = "") -> TracerError:
        return TracerError(f"{self._name} {problem}" + (limit and f" (--max-trace-{limit})"))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Steps hold no cycles, and looking for some among millions would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
