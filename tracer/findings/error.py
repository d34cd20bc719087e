"""`error`: an exception ended the program. It is told as Python would, in the user's lines only."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from itertools import takewhile

from tracer.findings.detector import Deferred
from tracer.findings.run import RunView
from tracer.findings.wording import MOST_LISTED, Words, headline, shown
from tracer.recording.places import Place
from tracer.trace.events import Line, Return
from tracer.trace.header import Finding

_OVERFLOW = "maximum recursion depth exceeded"
_LONGEST_CYCLE = 8
_MOST_FRAMES = 30
_MOST_LINES = 120
_MOST_EXCEPTIONS = 30
_FARTHEST_BACK = 20_000


def error_finding(run: RunView, error: BaseException) -> Finding:
    words, inner = Words(run), origin_of(error)
    lines = _Traceback(run)
    message, *more = _lines_of(inner)
    evidence = [*lines.of(error, titled=inner is not error)]
    evidence += more if inner is error else []
    notes = {
        task.note[:2]: task.note
        for task in reversed(run.tasks.failed if run.tasks else [])
        if task.note
    }
    evidence += [notes[key].wording(words) for key in lines.seen.items() if key in notes]
    path = run.places.of_error(inner) or run.places.of_error(error)
    if isinstance(error, SyntaxError) and error.filename:
        path += filter(None, [run.places.at(error.filename, error.lineno, "<module>")])
    main = run.tasks and run.tasks.main
    if main and main.outcome == "cancelled" and type(error).__name__ == "CancelledError":
        message = "CancelledError reached the top, and nothing caught it"
        if request := main.cancellation:
            if request.task is not main:
                # The fault is in the code that let it through, not in the task that was cancelled.
                path = [*takewhile(lambda at: at.function != request.task.function, path)] or path
            evidence.append(
                f"{words.name(request.task)} was cancelled {words.cancellation(request)}"
            )
    place = path[-1] if path else run.places.top
    step = _step_of(run, place, inner)
    return words.finding("error", place, message, evidence[:_MOST_LINES], step)


def exit_handler_finding(run: RunView, error: Exception) -> Deferred:
    """The finding for an `atexit` function or a `weakref.finalize` callback that has failed."""
    path = run.places.of_error(error)
    lines = [f"an exit handler raised {headline(error)}, and Python only logs that", *_folded(path)]
    place = path[-1] if path else run.places.top
    return Deferred("lost-exception", place, run.step, lambda _: lines)


def origin_of(error: BaseException) -> BaseException:
    """The first exception in a group, or the exception itself if it is no group."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class _Traceback:
    def __init__(self, run: RunView) -> None:
        self._places = run.places
        self.seen: dict[int, str] = {}
        """The headline of each exception that has been shown, by its `id`."""

    def of(self, error: BaseException, *, titled: bool = True, prefix: str = "") -> Iterator[str]:
        self.seen[id(error)] = headline(error)
        indent = "  " * titled
        if titled:
            title, *more = _lines_of(error)
            yield prefix + title
            yield from (indent + line for line in more)
        yield from (indent + line for line in _folded(self._places.of_error(error)))
        if isinstance(error, BaseExceptionGroup):
            for member in filter(self._is_new, error.exceptions[:MOST_LISTED]):
                yield from (f"  {line}" for line in self.of(member))
            if (left := len(error.exceptions) - MOST_LISTED) > 0:
                yield f"  and {left:,} more"
        if error.__cause__ is not None:
            if self._is_new(error.__cause__):
                yield from self.of(error.__cause__, prefix="caused by ")
        elif _overflowed(error):
            return  # The recorder meets the limit again at each call that the error leaves.
        elif not error.__suppress_context__ and self._is_new(context := error.__context__):
            assert context is not None
            yield from self.of(context, prefix="while handling ")

    def _is_new(self, error: BaseException | None) -> bool:
        has_room = len(self.seen) < _MOST_EXCEPTIONS
        return error is not None and has_room and id(error) not in self.seen


def _overflowed(error: BaseException) -> bool:
    return type(error) is RecursionError and str(error).startswith(_OVERFLOW)


def _lines_of(error: BaseException) -> list[str]:
    """Python's own message, with the exception's notes."""
    if isinstance(error, SyntaxError):
        return [f"{type(error).__name__}: {error.msg}"]
    if _overflowed(error):
        return [f"RecursionError: {_OVERFLOW}"]  # The rest names a call, perhaps the recorder's.
    # With the traceback, Python can add its "Did you mean".
    described = traceback.TracebackException(
        type(error), error, error.__traceback__, limit=0, compact=True
    )
    text = "".join(described.format_exception_only()).removeprefix("asyncio.exceptions.")
    return text.splitlines()[:_MOST_FRAMES] or [type(error).__name__]


def _folded(path: list[Place]) -> list[str]:
    """A traceback as text: a line for each frame, with recursion folded."""
    lines, at = [], 0
    while at < len(path):
        for size in range(1, _LONGEST_CYCLE + 1):
            cycle, times = path[at : at + size], 1
            while path[at + times * size : at + (times + 1) * size] == cycle:
                times += 1
            if times > 3:
                what = "that line" if size == 1 else f"those {size} lines"
                # How deep Python can go depends on who called tracer.
                lines += [*map(shown, cycle), f"({what} again and again)"]
                at += size * times
                break
        else:
            lines.append(shown(path[at]))
            at += 1
    if len(lines) > _MOST_FRAMES:
        half = _MOST_FRAMES // 2
        lines[half:-half] = [f"({len(lines) - _MOST_FRAMES:,} more calls)"]
    return lines


def _step_of(run: RunView, place: Place, error: BaseException) -> int:
    """Where the exception left the call that raised it, or else the last step."""
    events, last = run.events, run.index_of(run.step)
    value, found = run.value(error), last
    for step in range(last, max(last - _FARTHEST_BACK, 0), -1):
        event = events[step]
        if type(event) is Return and event.raised and event.value == value:
            found = step
        elif found != last and type(event) is Line and event.line == place.line:
            break
    return run.step_at(found)
