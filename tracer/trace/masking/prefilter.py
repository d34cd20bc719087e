"""Picks the few steps that are worth a visit, by searching the JSON of many at once."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from string import ascii_letters, digits, punctuation, whitespace
from typing import Any

import msgspec

from tracer import progress
from tracer.trace.events import Event

_CHUNK = 2_000
_FEW = 10
"""For up to this many owners, a search for each is quicker than a look at every step."""
_encode = msgspec.json.Encoder().encode_lines
_LOWER = bytes(range(256)).lower()
_COMMON = (digits + punctuation.replace("@", "") + whitespace + "dfqlineuDFQLINEU").encode()
_RUNS = bytes.maketrans(f"{ascii_letters}{digits}_-".encode(), b"x" * 64)


class Prefilter:
    """Keeps the JSON of each chunk of steps, and a short form without its commonest characters."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        starts = range(0, len(events), _CHUNK)
        self._json = {
            at: _encode(events[at : at + _CHUNK])
            for at in progress.tracked(starts, len(starts), "looking for secrets")
        }
        self._short = {at: json.translate(_LOWER, _COMMON) for at, json in self._json.items()}

    def containing(self, texts: Iterable[str], then: bytes = b"", run: int = 0) -> Iterator[int]:
        """The steps with one of the texts, in any case, and the pattern `then` right after it.

        With `run`, only chunks that have so many letters and digits in a row are searched.
        """
        needles = [msgspec.json.encode(t.encode(errors="replace").decode())[1:-1] for t in texts]
        shorts = {re.escape(n.lower()): n.translate(_LOWER, _COMMON) for n in needles}
        for at, json in self._json.items():
            # `rfind` is two or three times as quick as `in` here.
            if not run or json.translate(_RUNS).rfind(b"x" * run) >= 0:
                likely = [n for n, short in shorts.items() if self._short[at].rfind(short) >= 0]
                lower = json.lower() if likely else b""
                for needle in likely:
                    step, read = at, 0
                    for found in re.finditer(needle + then + b".*", lower):
                        yield (step := step + lower.count(b"\n", read, read := found.start()))

    def of_kind(self, kind: type) -> list[tuple[int, Any]]:
        steps = self._near([f'["{kind.__name__.lower()}",'])
        return [(at, event) for at, event in steps if type(event) is kind]

    def near_owners(self, owners: Collection[int]) -> Iterator[tuple[int, Event]]:
        """Some steps, among them all that hold a value of one of these objects or scopes."""
        return self._near([f'",{owner},' for owner in owners] if len(owners) <= _FEW else [""])

    def _near(self, texts: Iterable[str]) -> Iterator[tuple[int, Event]]:
        """The steps of each chunk whose JSON has one of the texts."""
        needles = [text.encode() for text in texts]
        starts = (at for at, json in self._json.items() if any(json.rfind(n) >= 0 for n in needles))
        return chain.from_iterable(enumerate(self._events[at : at + _CHUNK], at) for at in starts)

    def json(self, changes: Mapping[int, Event]) -> list[bytes]:
        """The steps as JSON Lines in several pieces, with some of them replaced."""
        pieces = dict(self._json)
        for at in {step - step % _CHUNK for step in changes}:
            events = self._events[at : at + _CHUNK]
            pieces[at] = _encode([*map(changes.get, range(at, at + len(events)), events)])
        return list(pieces.values())
