"""Starts the command again, live, when seeded random values were about to reach the outside.

It takes a new process, since libraries may hold such values too. The second start is given the
input that the first has read, and does not print again what the first has printed.
"""

from __future__ import annotations

import io
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from tracer.cli import terminal
from tracer.hash_seed import with_fixed_hashes
from tracer.loop.conditions import Conditions
from tracer.restart import restart
from tracer.trace.errors import TracerError

if TYPE_CHECKING:
    from tracer.runner.stops import SeedWouldLeak

_HANDOVER = "TRACER_SECOND_START"


class _Handover(NamedTuple):
    input: bytes
    output: bytes


def unseeded(conditions: Conditions) -> Conditions:
    clock = "real" if conditions.clock == "auto" else conditions.clock
    return replace(conditions, clock=clock, seed=None)


def take_over() -> bool:
    """Say whether this process is a second start, and if so go on where the first has stopped."""
    if not (path := os.environ.pop(_HANDOVER, None)):
        return False
    with open(path, "rb") as file:
        handover: _Handover = pickle.load(file)
    os.remove(path)
    if handover.input:
        sys.stdin = _like(sys.stdin, io.BufferedReader(_Input(handover.input)))
    if handover.output:
        sys.stdout = _like(sys.stdout, _Output(handover.output))
    return True


class FirstStart:
    """Keeps what a second start would need."""

    def __init__(self) -> None:
        self._environment: Mapping[str, str] = with_fixed_hashes()
        self._input = bytearray()
        self._position: int | None = None

    @contextmanager
    def keeping_input(self, is_sealed: Callable[[], bool]) -> Iterator[None]:
        stdin = sys.stdin
        if stdin and not stdin.isatty() and stdin.seekable():
            self._position = os.lseek(0, 0, os.SEEK_CUR)
        elif stdin:
            reader = _Input(heard=lambda data: self._input.extend(data if is_sealed() else b""))
            sys.stdin = _like(stdin, io.BufferedReader(reader))
        try:
            yield
        finally:
            sys.stdin = stdin

    def start_again(self, stopped: SeedWouldLeak, *, has_printed: bool) -> NoReturn:
        import tempfile

        stopped.undo_log.undo()
        if self._position is not None:
            os.lseek(0, self._position, os.SEEK_SET)
        elif stopped.has_opened_input:
            raise TracerError(f"{stopped}, and the input is used up. Run it with --clock real")
        terminal.say(
            f"tracer: {stopped}, so the run starts again, live. --clock real starts it live"
        )
        output = stopped.output.encode(errors="replace") if has_printed else b""
        with tempfile.NamedTemporaryFile(delete=False) as file:
            pickle.dump(_Handover(bytes(self._input), output), file)
        restart({**self._environment, _HANDOVER: file.name})


def _like(stream: Any, buffer: Any) -> io.TextIOWrapper:
    newline = None if sys.platform == "win32" else "\n"
    text = io.TextIOWrapper(buffer, stream.encoding, stream.errors, newline, stream.line_buffering)
    vars(text)["mode"] = stream.mode
    return text


class _Input(io.FileIO):
    """Standard input, after the bytes of `first`."""

    def __init__(self, first: bytes = b"", heard: Callable[[bytes], object] = len) -> None:
        super().__init__(0, closefd=False)
        self.name = "<stdin>"
        self._first, self._heard = io.BytesIO(first), heard

    def readinto(self, buffer: Any) -> int:
        size = self._first.readinto(buffer) or super().readinto(buffer)
        self._heard(bytes(buffer[: size or 0]))
        return size

    def readall(self) -> bytes:
        self._heard(data := self._first.read() + super().readall())
        return data


class _Output(io.BufferedWriter):
    """Standard output, from the first line that is not in `shown`."""

    def __init__(self, shown: bytes) -> None:
        super().__init__(io.FileIO(1, "w", closefd=False))
        self._shown, self._at = shown, 0

    def write(self, data: Any) -> int:
        shown, at, new = self._shown, self._at, bytes(data)
        self._at += (same := len(os.path.commonprefix([shown[at : at + len(new)], new])))
        if self._at >= len(shown):
            super().write(new[same:])
        elif same < len(new):
            line = shown[shown.rfind(b"\n", 0, self._at) + 1 : self._at]
            super().write(b"\n" * (not shown.endswith(b"\n")) + line + new[same:])
            self._shown = b""
        return len(new)
