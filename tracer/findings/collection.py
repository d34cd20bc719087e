"""The findings that do not end a run. Repeats are merged, and all are worded at the end."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer.findings.wording import Words
from tracer.recording.places import Place
from tracer.trace.errors import TracerError
from tracer.trace.header import FindingKind

if TYPE_CHECKING:
    from tracer.runner.session import Session

Wording = Callable[[Words], list[str]]
"""Gives the message, then the evidence."""

_MOST_FINDINGS = 100


@dataclass
class _Entry:
    kind: FindingKind
    place: Place
    step: int
    wording: Wording
    times: int = 1


class Collection:
    def __init__(self, session: Session) -> None:
        self.sweeps: list[Callable[[], None]] = []
        """Last looks, however the run has ended."""
        self._session = session
        self._entries: dict[Hashable, _Entry] = {}

    def add(
        self, kind: FindingKind, place: Place, step: int, wording: Wording, variety: str = ""
    ) -> None:
        """Those of one kind, line and `variety` are one finding, which tells of the earliest."""
        key, entry = (kind, place.text, variety), _Entry(kind, place, step, wording)
        if known := self._entries.get(key):
            entry = entry if step < known.step else known
            entry.times = known.times + 1
        self._entries[key] = entry

    def hand_in(self) -> None:
        """They come after the finding that ended the run, if one did."""
        session = self._session
        for sweep in self.sweeps:
            sweep()
        self.sweeps.clear()
        if not self._entries or isinstance(session.error, TracerError):
            return
        words = Words(session)
        entries = sorted(self._entries.values(), key=lambda each: (each.step, each.place.line))
        for entry in entries[:_MOST_FINDINGS]:
            message, *evidence = entry.wording(words)
            if entry.times > 1:
                evidence.append(f"this happened {entry.times:,} times; the first is shown")
            finding = words.finding(entry.kind, entry.place, message, evidence, entry.step)
            session.journal.findings.append(finding)
