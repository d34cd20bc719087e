"""Finds the user's own lines in stacks, tracebacks and suspended coroutines."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from traceback import walk_stack, walk_tb
from types import CodeType, CoroutineType, FrameType
from typing import Any, final

from tracer.loop.await_chain import frames_of
from tracer.loop.scheduler import Scheduler
from tracer.recording.heap.constants import encodable
from tracer.recording.heap.tracebacks import TRACEBACK
from tracer.trace.events import Line
from tracer.trace.header import Source

_TICK = Scheduler.finish_turn.__code__
"""Below this on the stack is only the script's call of `asyncio.run`."""


_NO_LINE = Line(0, 0)


@final
class Place:
    """A line of the user's. `Places` makes each once, so they compare by identity."""

    def __init__(self, source: Source, line: int, function: str) -> None:
        self.source, self.line, self.function = source, line, function
        self.text = f"{source.path}:{line}"

    def __str__(self) -> str:
        return self.text

    @property
    def code(self) -> str:
        """The line's text."""
        return "".join(self.source.text.split("\n")[self.line - 1 : self.line]).strip()


class Places:
    def __init__(self, sources: Sequence[Source], files: Mapping[str, int]) -> None:
        self.sources = sources
        self.files = files
        self._steps: dict[Place, Line] = {}
        self._known: dict[tuple[str, str, int], Place] = {}
        self._by_instruction: dict[int, Place] = {}
        self._codes: list[CodeType] = []
        """Kept alive, since their addresses stand for them."""

    @cached_property
    def top(self) -> Place:
        """The program's first line, for when no other is known."""
        return Place(self.sources[0], 1, "<module>")

    def at(self, filename: str, line: int | None, function: str) -> Place | None:
        """None if the file is not the user's."""
        if filename not in self.files:
            return None
        key = (filename, function, line or 1)
        if not (place := self._known.get(key)):
            source = self.sources[self.files[filename]]
            place = self._known[key] = Place(source, line or 1, encodable(function))
        return place

    def of_code(self, code: CodeType) -> Place | None:
        return self.at(code.co_filename, code.co_firstlineno, code.co_name)

    def of_frame(self, frame: FrameType) -> Place | None:
        """Python finds a frame's line by a search, so each instruction's is kept."""
        code = frame.f_code
        address = id(code) + frame.f_lasti  # Instructions lie inside their code object.
        if address in self._by_instruction:
            return self._by_instruction[address]
        if place := self.at(code.co_filename, frame.f_lineno, code.co_name):
            self._by_instruction[address] = place
            self._codes.append(code)
        return place

    def here(self, skip: int = 0) -> Place | None:
        """The user's innermost line in this tick. The caller's `skip` callers cannot be it."""
        frame: FrameType | None = sys._getframe(skip + 2)
        while frame is not None:
            code = frame.f_code
            if code.co_filename in self.files:
                return self._by_instruction.get(id(code) + frame.f_lasti) or self.of_frame(frame)
            frame = None if code is _TICK else frame.f_back
        return None

    def line_here(self, skip: int = 0) -> Line:
        """`here` as a step. Its line is 0 outside the user's code."""
        return self._line(self.here(skip + 1))

    def line_of(self, coroutine: object) -> Line:
        """`innermost` as a step."""
        return self._line(self.innermost(coroutine))

    def _line(self, place: Place | None) -> Line:
        if place is None:
            return _NO_LINE
        if (step := self._steps.get(place)) is None:
            step = self._steps[place] = Line(self.sources.index(place.source), place.line)
        return step

    def of_error(self, error: BaseException) -> list[Place]:
        """The lines that an exception has passed, outermost first."""
        return self._among(walk_tb(TRACEBACK.__get__(error)))

    def of_coroutine(self, coroutine: object) -> list[Place]:
        """Where a coroutine stands, and each one that it awaits, outermost first."""
        return self._among((frame, frame.f_lineno) for frame in frames_of(coroutine))

    def running(self, top: FrameType | None = None) -> list[Place]:
        """The user's lines in this tick, or in the one that runs `top`, outermost first."""
        frames = walk_stack(top or sys._getframe())
        stack = takewhile(lambda entry: entry[0].f_code is not _TICK, frames)
        return self._among(stack)[::-1]

    def innermost(self, coroutine: object) -> Place | None:
        """The last of `of_coroutine`."""
        frame = self.innermost_frame(coroutine)
        return None if frame is None else self.of_frame(frame)

    def innermost_frame(self, coroutine: Any) -> FrameType | None:
        """This is on a hot path, so it asks only the user's own coroutines for their frames."""
        frame = None
        while type(coroutine) is CoroutineType:
            if coroutine.cr_code.co_filename in self.files:
                frame = coroutine.cr_frame
            coroutine = coroutine.cr_await
        if type(coroutine).__name__ != "FutureIter":
            for deeper in frames_of(coroutine):
                frame = deeper if deeper.f_code.co_filename in self.files else frame
        return frame

    def _among(self, frames: Iterable[tuple[FrameType, int]]) -> list[Place]:
        places = (self.at(f.f_code.co_filename, line, f.f_code.co_name) for f, line in frames)
        return [place for place in places if place]
