"""The findings with which a run on Node can end, other than a spin."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from tracer.findings.still_waiting import waiting_calls
from tracer.findings.wording import portable, rejection_words, shown
from tracer.node.modules import Modules
from tracer.recording.places import Place
from tracer.trace import events as ev
from tracer.trace.display import seconds
from tracer.trace.header import Finding, FindingKind
from tracer.trace.languages.javascript_syntax import is_typescript
from tracer.trace.model import Trace
from tracer.trace.values import TaskRef, Value

_FRAME = re.compile(r"(?m)^(?: +at (?:async )?(?:(.+?) \()?)?(file://)?(/.+?):(\d+)(?::\d+\)?)?$")
_MISSING = re.compile(r"Cannot find (?:module|package) '(.+?)'|module '(.+?)' does not provide")
_UNREADABLE = re.compile(r"^SyntaxError: (?=.+:\d+: SyntaxError: )")
"""The agent throws tracer's own complaint about an import, which names its kind already."""
_FARTHEST_BACK = 20_000


class Crash(Struct):
    """What nothing caught. `rejected` is the step of the rejection, if it was a promise's."""

    text: str
    stack: str
    value: Value
    promise: Value
    rejected: int | None

    @property
    def may_be_syntax(self) -> bool:
        return self.text.startswith("SyntaxError") and not _MISSING.search(self.text)


class Endings:
    def __init__(self, trace: Trace, modules: Modules, root: Path) -> None:
        self._trace, self._modules, self._root = trace, modules, root
        self._sources, self._last = trace.header.sources, len(trace) - 1

    def crash(self, crash: Crash) -> Finding:
        last = self._last if crash.rejected is None else min(crash.rejected, self._last)
        thrown = self._thrown_at(crash.value, last)
        path = [*self._places_in(crash.stack)] or [self._import_of(crash) or self._at(thrown)]
        message, *more = crash.text.partition("\nRequire stack:")[0].splitlines() or [""]
        message = _UNREADABLE.sub("", message)
        evidence = [*map(shown, reversed(list({str(p): p for p in path}.values())))]
        if "does not provide" in message and _reexports_in_typescript(path[0]):
            more.append("if that is a type, it must be re-exported with `export type`")
        if crash.rejected is None:
            return self._finding("error", path[0], message, evidence + more, thrown)
        call = self._trace.task_names[crash.promise.id] if type(crash.promise) is TaskRef else None
        message, *evidence = rejection_words(message, evidence, call)
        return self._finding("lost-exception", path[0], message, evidence, thrown)

    def syntax_error(self, file: int, line: int, message: str) -> Finding:
        place = Place(self._sources[file], line, "")
        return self._finding("error", place, message, [shown(place)], self._last)

    def death(self, status: int) -> Finding:
        """Node has ended without a word. A negative status is a signal's."""
        name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
        return self.stop(
            "error",
            f"Node was ended by {name}" if status < 0 else f"Node ended with status {status}",
        )

    def stop(self, kind: FindingKind, message: str) -> Finding:
        """For a run that did not reach its end."""
        now = self._trace.state_at(-1).nanoseconds if self._last >= 0 else 0
        evidence = [*waiting_calls(self._trace), f"the clock stood at {seconds(now)}"]
        return self._finding(kind, self._at(self._last), message, evidence, self._last)

    def _finding(
        self, kind: FindingKind, place: Place, message: str, evidence: list[str], step: int
    ) -> Finding:
        message, *evidence = (portable(line, self._root) for line in (message, *evidence))
        return Finding(kind, place.source.path, place.line, message, (*evidence,), max(step, 0))

    def _thrown_at(self, value: Value, last: int) -> int:
        """The first of the calls that a value has left, in the run-up to step `last`."""
        events, found = self._trace.events, last
        for step in range(last, max(last - _FARTHEST_BACK, 0), -1):
            event = events[step]
            if type(event) is ev.Return and event.raised and event.value == value:
                found = step
            elif found != last and type(event) is ev.Line:
                break
        return found

    def _at(self, step: int) -> Place:
        """The latest line of the user's, up to a step."""
        spots = self._trace.index.spots
        spot = next((spots[at] for at in range(step, -1, -1) if spots[at].line), None)
        return Place(self._sources[spot.file if spot else 0], spot.line if spot else 1, "")

    def _places_in(self, stack: str) -> Iterator[Place]:
        """The user's lines in an error's `stack`, innermost first."""
        for function, is_url, path, line in _FRAME.findall(stack):
            file = self._modules.files.get(Path(unquote(path) if is_url else path))
            if file is not None:
                yield Place(self._sources[file], int(line), function * ("<" not in function))

    def _import_of(self, crash: Crash) -> Place | None:
        """Node links ES modules before any runs, so a bad import has no line on the stack."""
        if not (missing := _MISSING.search(crash.text)):
            return None
        name = re.escape(Path(missing[1] or missing[2]).name)
        for source in reversed(self._sources):
            for number, line in enumerate(source.lines, 1):
                if re.search(rf"""(from|import)\s*["'].*{name}.*["']""", line):
                    return Place(source, number, "")
        return None


def _reexports_in_typescript(place: Place) -> bool:
    before = "\n".join(place.source.lines[: place.line])
    return is_typescript(place.source.path) and before.rfind("export") > before.rfind("import ")
