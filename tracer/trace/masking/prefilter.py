"""Picks the few steps that are worth a visit, by searching the JSON of many at once.

A step's outline is its JSON with every digit made a 1. The rules ask where a text has digits and
never which, so one step can answer for all of its outline, and a long run has few outlines.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, count, islice
from string import ascii_letters, digits, punctuation, whitespace
from typing import TypeAlias

import msgspec

from tracer import progress
from tracer.trace.events import Event
from tracer.trace.masking.walk import owner_of

Test: TypeAlias = Callable[[Event, bytes], object]
"""Takes a step and its outline, and must give one answer for all steps of an outline."""

_CHUNK = 2_000
_FEW = 10
"""For up to this many owners, a search for each is quicker than a look at every step."""
_SPARSE = 100
"""For up to this many matches in a chunk, going to each is quicker than outlining every step."""
_MOST_OUTLINES = 50_000
_encode = msgspec.json.Encoder().encode_lines
_LOWER = bytes(range(256)).lower()
_COMMON = (digits + punctuation.replace("@", "") + whitespace + "dfqlineDFQLINE").encode()
_RUNS = bytes.maketrans(f"{ascii_letters}{digits}_-./".encode(), b"x" * 66)
_ONES = bytes.maketrans(digits.encode(), b"1" * 10)


class Prefilter:
    """Keeps the JSON of each chunk of steps, and a short form without its commonest characters."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        starts = range(0, len(events), _CHUNK)
        self._json = {
            at: _encode(self._chunk(at))
            for at in progress.tracked(starts, len(starts), "looking for secrets")
        }
        self._short = {at: json.translate(_LOWER, _COMMON) for at, json in self._json.items()}
        self._first: dict[bytes, int] = {}
        self._samples: dict[int, tuple[list[int], set[int]]] = {}
        """For a chunk: the first step of each step's outline, in order and as a set."""

    def containing(self, texts: Iterable[str], then: bytes = b"", run: int = 0) -> Iterator[int]:
        """The steps with one of the texts, in any case, and the pattern `then` right after it.

        With `run`, only chunks that have so many characters of a token in a row are searched.
        """
        needles = _needles(texts, then)
        for at, json in self._json.items():
            if not run or json.translate(_RUNS).rfind(b"x" * run) >= 0:
                yield from _steps_of(self._matches(at, needles), at)

    def passing(self, test: Test, texts: Iterable[str] | None = None) -> Iterator[int]:
        """The steps that pass a test. Only those with one of the texts, in any case, can pass."""
        needles = _needles(texts or ())
        sparse: list[int] = []
        seen: set[int] = set()
        passed: set[int] = set()
        for at in self._json:
            if texts is not None and at not in self._samples:
                matches = [*islice(self._matches(at, needles), _SPARSE)]
                if len(matches) < _SPARSE:
                    sparse += _steps_of(matches, at)
                    continue
            samples, distinct = self._samples.get(at) or self._sample(at)
            passed.update(self.passing_among(test, [*(distinct - seen)]))
            seen |= distinct
            if not passed.isdisjoint(distinct):
                yield from compress(count(at), map(passed.__contains__, samples))
        yield from self.passing_among(test, sparse)

    def passing_among(self, test: Test, steps: Sequence[int]) -> Iterator[int]:
        """Those of the steps that pass a test. It is asked about none of the others."""
        outlines = _outlines(_encode([*map(self._events.__getitem__, steps)]))
        samples = dict(zip(outlines, steps, strict=True))
        passed = {each for each, step in samples.items() if test(self._events[step], each)}
        return compress(steps, map(passed.__contains__, outlines))

    def of_kind(self, kind: type) -> list[int]:
        """Unlike the other searches, this gives its steps in order."""
        return sorted(self.passing(lambda event, _: type(event) is kind, [kind.__name__]))

    def owned_by(self, owners: Collection[int]) -> Iterator[int]:
        """The steps that hold a value of one of these objects or scopes."""
        texts = [f",{owner}," for owner in owners] if len(owners) <= _FEW else None
        steps = self.passing(lambda event, _: owner_of(event) >= 0, texts) if owners else ()
        return (at for at in steps if owner_of(self._events[at]) in owners)

    def json(self, changes: Mapping[int, Event]) -> list[bytes]:
        """The steps as JSON Lines in several pieces, with some of them replaced."""
        chunks = {at: [*self._chunk(at)] for at in {step - step % _CHUNK for step in changes}}
        for step, event in changes.items():
            chunks[step - step % _CHUNK][step % _CHUNK] = event
        return [_encode(chunks[at]) if at in chunks else json for at, json in self._json.items()]

    def _chunk(self, at: int) -> Sequence[Event]:
        return self._events[at : at + _CHUNK]

    def _sample(self, at: int) -> tuple[list[int], set[int]]:
        if len(self._first) > _MOST_OUTLINES:
            self._first.clear()
        samples = [*map(self._first.setdefault, _outlines(self._json[at]), count(at))]
        return self._samples.setdefault(at, (samples, set(samples)))

    def _matches(self, at: int, needles: Mapping[bytes, bytes]) -> Iterator[re.Match[bytes]]:
        # `rfind` is two or three times as quick as `in` here.
        likely = [needle for needle, short in needles.items() if self._short[at].rfind(short) >= 0]
        lower = self._json[at].lower() if likely else b""
        return chain.from_iterable(re.finditer(needle, lower) for needle in likely)


def _needles(texts: Iterable[str], then: bytes = b"") -> dict[bytes, bytes]:
    """For each text, its pattern in JSON in lower case, and what the short form keeps of it."""
    needles = (msgspec.json.encode(t.encode(errors="replace").decode())[1:-1] for t in texts)
    return {re.escape(n.lower()) + then + b".*": n.translate(_LOWER, _COMMON) for n in needles}


def _steps_of(matches: Iterable[re.Match[bytes]], step: int) -> Iterator[int]:
    """The steps that the matches are in, once each, for a chunk that starts at `step`."""
    read = 0
    for end, json in sorted({found.end(): found.string for found in matches}.items()):
        yield (step := step + json.count(b"\n", read, read := end))


def _outlines(json: bytes) -> list[bytes]:
    if b"\\" in json:  # The escape of a control character is no number.
        json = json.replace(rb"\u001", rb"\u00x")
    return json.translate(_ONES).split(b"\n")[:-1]
