"""The words that findings share: names of tasks, exceptions, and lists that may be long."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tracer.classes import of_class
from tracer.findings.run import RunView
from tracer.recording.heap.constants import encodable, exception_text
from tracer.recording.heap.kinds import inherited
from tracer.recording.places import Place
from tracer.trace.display import safe, seconds
from tracer.trace.header import Finding, FindingKind

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.records import Cancellation, TaskRecord

T = TypeVar("T")

MOST_LISTED = 8
_LONGEST_LINE = 500
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_FOLDERS = re.compile(r"(?<=[ =\"'])/[^\s\"'<>]*/(?=[^/\s]+\.py\b)")


class Words:
    """Words a finding. Make one only then: a task's name depends on which other tasks exist."""

    def __init__(self, run: RunView) -> None:
        self._run = run

    def finding(
        self, kind: FindingKind, place: Place, message: str, evidence: Iterable[str], step: int
    ) -> Finding:
        lines = tuple(map(self.portable, evidence))
        step = min(step, self._run.step)
        return Finding(kind, place.source.path, place.line, self.portable(message), lines, step)

    def name(self, task: TaskRecord | None) -> str:
        if not task:
            return "a callback"
        # A long run has dropped the steps that name an old task.
        name = self._names.get(task.number) or task.request or task.function
        return name.rpartition("<locals>.")[2]

    def names(self, tasks: Sequence[TaskRecord]) -> str:
        names = [self.name(task) for task in tasks[:3]]
        if len(tasks) > 3:
            names.append(f"{len(tasks) - 3:,} more")
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def time(self, nanoseconds: int) -> str:
        """A moment or a wait. Real time is told to the millisecond."""
        return seconds(round(nanoseconds, -6) if self._run.scheduler.outside.paced else nanoseconds)

    def cancellation(self, request: Cancellation) -> str:
        """When and by whom a task was cancelled, in words that follow "was cancelled"."""
        when = f"at {self.time(request.now)}"
        if request.reason == "shutdown":
            return f"{when}, as the event loop shut down"
        if request.reason == "group":
            return f"{when} by a TaskGroup in which a task had failed"
        where = f" at {request.place}" if request.place else ""
        if request.reason == "timeout":
            return f"{when} by the timeout that {self.name(request.by)} set{where}"
        return f"{when} by {self.name(request.by)}{where}"

    @cached_property
    def _names(self) -> dict[int, str]:
        run = self._run
        named_by = min(run.tasks.settle_names() if run.tasks else 0, run.step + 1)
        return run.trace(named_by - 1).task_names

    def portable(self, text: str) -> str:
        return portable(text, self._run.root)


def portable(text: str, folder: Path) -> str:
    """A text without addresses and folders, which differ between runs, and safe to print."""
    if len(root := str(folder)) > 1:
        text = text.replace(f"{root}/", "")
    text = _FOLDERS.sub("", _ADDRESS.sub("", text[: _LONGEST_LINE * 2]))
    return safe(encodable(text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"))


def rejection_words(reason: str, path: Iterable[str], call: str | None) -> list[str]:
    """The message and the evidence for a rejection that nothing handled."""
    lines = [f"a promise was rejected with {reason}, and nothing handled it", *path]
    if call:
        lines.append(f"it ended a call of {call}, whose promise had no await and no catch")
    return lines


def headline(error: BaseException) -> str:
    """Python's own line for an exception, unless that would run some of the program's code."""
    args = vars(BaseException)["args"].__get__(error)
    is_plain = all(type(arg) in (str, int, float, bool, type(None)) for arg in args)
    if not is_plain or type(inherited(type(error), "__str__")) is not type(object.__str__):
        return exception_text(error)
    return ": ".join(filter(None, [of_class(type(error), "__name__"), str(error)]))


def shown(place: Place) -> str:
    within = f", in {place.function}" if place.function else ""
    return f"{place}{within}: {place.code}"


def some(items: Collection[T], word: Callable[[T], str] = str) -> list[str]:
    """The first few items in words, and a line that counts the rest."""
    more = [f"and {len(items) - MOST_LISTED:,} more"] if len(items) > MOST_LISTED else []
    return [*map(word, islice(items, MOST_LISTED)), *more]
