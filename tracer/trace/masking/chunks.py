"""Runs of steps, each beside its JSON."""

from collections.abc import Iterator, Sequence

import msgspec

from tracer.trace.events import Event, Output
from tracer.trace.masking.gist import gist

_STEPS = 2_000
_encode = msgspec.json.Encoder().encode_lines


class Chunk:
    def __init__(self, events: Sequence[Event], span: slice) -> None:
        self._all, self._span = events, span
        self.json = _encode(self.events)
        self.gist = gist(self.json)
        self.is_changed = False

    @property
    def events(self) -> Sequence[Event]:
        return self._all[self._span]

    def has(self, part: bytes) -> bool:
        return gist(part) in self.gist and part in self.json

    def change(self, events: Sequence[Event]) -> None:
        if (json := _encode(events)) != self.json:
            self._all, self._span = events, slice(None)
            self.json, self.gist, self.is_changed = json, gist(json), True

    def outputs(self) -> Iterator[Output]:
        events = self.events if self.has(b'["output",') else ()
        return (event for event in events if type(event) is Output)


def chunks_of(events: Sequence[Event]) -> list[Chunk]:
    return [Chunk(events, slice(at, at + _STEPS)) for at in range(0, len(events), _STEPS)]


def as_json(text: str) -> bytes:
    """What to look for in a chunk's JSON, to find a string that contains `text`."""
    return msgspec.json.encode(text.encode(errors="backslashreplace").decode())[1:-1]
