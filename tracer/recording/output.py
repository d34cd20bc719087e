"""Records what the program prints."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any, TextIO

from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.recording.limits import READER_LEFT
from tracer.recording.recorder import Recorder
from tracer.trace.events import Output

_LONGEST_STEP = 10_000
_STREAMS = ("stdout", "stderr", "__stdout__", "__stderr__")


class _Sink(io.BufferedIOBase):
    """The bytes under the program's `sys.stdout` or `sys.stderr`."""

    mode = "wb"

    def __init__(self, capture: "Capture", name: str, echo: TextIO | None) -> None:
        self.name = f"<{name}>"
        self._capture = capture
        self._stderr = name == "stderr"
        self._real: TextIO = getattr(sys, name)
        self._echo = echo
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._real.fileno()

    def write(self, data: Any) -> int:
        data = bytes(data)
        text = self._decode(data)
        if self._capture.is_over:  # A library has kept the stream, as a log handler does.
            stream = sys.stderr if self._stderr else sys.stdout
            (self._real if getattr(stream, "buffer", None) is self else stream).write(text)
        elif self._capture.record(text, len(data), self._stderr) and self._echo:
            self._pass_on(self._echo.buffer.write, data)
            if self._echo.line_buffering and b"\n" in data:
                self.flush()
        return len(data)

    def flush(self) -> None:
        if self._echo and not self._capture.is_over:
            self._pass_on(self._echo.flush)

    def _pass_on(self, method: Callable[..., object], *args: bytes) -> None:
        try:
            method(*args)
        except BrokenPipeError:  # As with `| head`, which is no fault of the program's.
            self._capture.stop(READER_LEFT)


class Capture:
    def __init__(
        self, recorder: Recorder, limit: int | None, stop: Callable[[str], object]
    ) -> None:
        self.is_over = False
        self._journal, self._threads = recorder.journal, recorder.threads
        self._add = self._threads.add if recorder.records_state else self._journal.add
        self._unfinished: Output | None = None
        self._stop = stop
        self._limit = limit
        self._written = 0
        self._lock = RLock()

    @contextmanager
    def installed(self, *, echo: bool) -> Iterator[None]:
        """With `echo`, the output also goes where it would have gone."""
        real = {name: getattr(sys, name) for name in _STREAMS}
        stdout = self._stream("stdout", "strict", sys.stdout if echo else None)
        stderr = self._stream("stderr", "backslashreplace", sys.stderr if echo else None)
        vars(sys).update(zip(_STREAMS, (stdout, stderr) * 2, strict=True))
        prompting = table.INPUT.using(
            lambda ask: ask if echo else _prompting_on(real["stderr"], ask)
        )
        try:
            with PatchSet(prompting):
                yield
        finally:
            vars(sys).update(real)
            self.is_over = True
            del self._stop
            if echo:
                with suppress(OSError):
                    sys.stdout.flush()

    def stop(self, message: str) -> None:
        if not self._journal.closed:
            self._stop(message)

    def record(self, text: str, size: int, stderr: bool) -> bool:
        """Say whether the text is still part of the run."""
        if self._journal.closed:
            return False
        self._written += size
        if self._limit and self._written > self._limit:
            self.stop(f"stopped after {self._limit:,} bytes of output (--max-output)")
        with self._lock:
            # One `print` is several writes, and should be one step.
            last = self._unfinished
            if last and last.stderr == stderr and len(last.text) + len(text) < _LONGEST_STEP:
                joined = Output(last.text + text, stderr)
                if self._threads.replace_latest(last, joined):
                    last, text = joined, ""
            for start in range(0, len(text), _LONGEST_STEP):
                self._add(last := Output(text[start : start + _LONGEST_STEP], stderr))
            self._unfinished = None if not last or last.text[-1] == "\n" else last
        self._journal.weigh(size)
        return True

    def _stream(self, name: str, errors: str, echo: TextIO | None) -> TextIO:
        sink: Any = _Sink(self, name, echo)
        stream = io.TextIOWrapper(sink, "utf-8", errors, newline="\n", write_through=True)
        vars(stream)["mode"] = "w"
        return stream


def _prompting_on(terminal: TextIO, ask: Callable[[object], str]) -> Callable[..., str]:
    """The program's output is hidden, but someone who is to type an answer needs the question."""

    def input(prompt: object = "") -> str:
        if sys.stdin and sys.stdin.isatty():
            print(prompt, end="", file=terminal, flush=True)
            print(prompt, end="")  # On a terminal, `ask` would show it again and not record it.
            return ask("")
        return ask(prompt)

    return input
