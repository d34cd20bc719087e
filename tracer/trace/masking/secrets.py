"""A set of secrets, and where they stand in a text."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, quote_plus

SHORTEST = 8
"""Anything shorter is too likely to occur by chance."""
MARK = "[masked"
FEW = 40
"""Up to so many, a search for each is quicker than a look at every position."""

_SHORTEST_STUMP = 4
_ELLIPSIS = re.compile("['\"]?…")


class Span(NamedTuple):
    start: int
    end: int
    secret: str


class Secrets:
    """Filled first, and searched afterwards."""

    def __init__(self) -> None:
        self.dumped: set[tuple[str, str]] = set()
        """The environment, if the program has copied or printed it."""
        self._spellings: dict[str, tuple[str, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, secret: str, size: int = 0) -> None:
        """With `size`, this is only the start of a secret of that length."""
        if len(secret.strip()) < SHORTEST or MARK in secret or secret in self._spellings:
            return
        secret = secret.strip()
        for spelling in _spellings(secret):
            self._spellings[spelling] = secret, max(size, len(spelling))

    @cached_property
    def openings(self) -> dict[str, set[int]]:
        """The first characters of each spelling, and the lengths of those that start so."""
        openings: dict[str, set[int]] = {}
        for spelling in self._spellings:
            openings.setdefault(spelling[:SHORTEST], set()).add(len(spelling))
        return openings

    def spans(self, text: str, *, is_cut: bool = False) -> list[Span]:
        """In order, with those that overlap joined."""
        cuts = [match.start() for match in _ELLIPSIS.finditer(text)] if "…" in text else []
        found = [*self._whole(text), *self._stumps(text, [*cuts, len(text)] if is_cut else cuts)]
        joined: list[Span] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end)):
            if not joined or span.start >= joined[-1].end:
                joined.append(span)
            elif span.end > joined[-1].end:
                joined[-1] = joined[-1]._replace(end=span.end)
        return joined

    def _whole(self, text: str) -> Iterator[Span]:
        for start in self._starts(text):
            for length in self.openings[text[start : start + SHORTEST]]:
                if found := self._spellings.get(text[start : start + length]):
                    yield Span(start, min(start + found[1], len(text)), found[0])

    def _starts(self, text: str) -> Iterator[int]:
        openings, places = self.openings, range(len(text) - SHORTEST + 1)
        if len(openings) > min(FEW, len(places)):
            yield from (at for at in places if text[at : at + SHORTEST] in openings)
            return
        for opening in openings:
            at = -1
            while (at := text.find(opening, at + 1)) >= 0:
                yield at

    def _stumps(self, text: str, cuts: list[int]) -> Iterator[Span]:
        """What is left of a secret where a long value was cut in the middle of it."""
        for before, cut in zip([0, *cuts], cuts, strict=False):
            for start in range(max(before, cut - self._longest), cut - _SHORTEST_STUMP + 1):
                stump = text[start:cut]
                at = bisect_left(self._sorted, stump)
                if at < len(self._sorted) and self._sorted[at].startswith(stump):
                    yield Span(start, cut, self._spellings[self._sorted[at]][0])
                    break

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._spellings)

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._spellings), default=0)


def _spellings(secret: str) -> set[str]:
    """As it is, and as Python, JSON and a URL write it."""
    if secret.isascii() and secret.replace("-", "").replace("_", "").isalnum():
        return {secret}
    data = secret.encode(errors="backslashreplace")
    return {
        secret,
        repr(secret)[1:-1],
        repr(f'{secret}"')[1:-2],
        repr(data)[2:-1],
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
    }
