"""The secrets found so far, the hunt for them in other texts, and the marks that replace them."""

import codecs
import json
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from tracer.trace.masking.shapes import MARK, SHORTEST, Span, is_ordinary

FEW = 40
"""For up to this many secrets, a search for each is quicker than a look at every position."""
_ONES = str.maketrans("023456789", "111111111")
_PARTS = re.compile(r"(?i)(?<=^bearer ).+|(?<=^basic |^token ).+|(?<=\w=)[^\s;]+|[a-z\d+/]{40,}")


class Secrets:
    def __init__(self) -> None:
        self.identifiers: set[str] = set()
        """The names in the program's code, which a traceback may quote. They are never hunted."""
        self.openings: dict[str, set[int]] = {}
        """The first characters of each spelling, and the lengths of those that start so."""
        self._spellings: dict[str, tuple[str, int]] = {}
        self._marks: dict[str, str] = {}

    def add(self, secret: str, size: int = 0) -> None:
        """Hunt a secret from now on, unless it is ordinary. `size` is its length if it was cut."""
        if (secret := secret.strip()) in self._spellings or is_ordinary(secret):
            return
        if MARK.search(secret) or self.identifiers.issuperset(secret.split(".")):
            return
        for spelling in _spellings(secret):
            self._keep(spelling, secret, size)
        # A header's token, a cookie's value and a line of a private key also go about alone.
        for part in _PARTS.findall(secret):
            self.add(part)

    def mask(self, pieces: list[str], spans: Iterable[Span], line_end: str = "") -> list[str]:
        """The pieces of a text, with a mark where each span and each hunted secret starts.

        Each line that a secret ends leaves `line_end` behind.
        """
        text, at, end, masked = "".join(pieces), 0, 0, []
        if spans == [(0, len(text))] and len(pieces) == 1 and not line_end:
            return [self._mark(text)]
        waiting = deque(sorted([*spans, *self._hunt(text)], key=lambda span: (span[0], -span[1])))
        for piece in pieces if waiting else ():
            end, kept = end + len(piece), []
            while waiting and waiting[0][0] < end:
                start, stop = waiting.popleft()
                kept += [text[at:start], self._mark(text[start:stop])] if start >= at else []
                kept.append(line_end * text.count("\n", max(at, start), at := max(at, stop)))
            masked.append("".join([*kept, text[at:end]]))
            at = max(at, end)
        return masked or pieces

    def rough_hunt(self) -> Callable[[str], bool]:
        """A test of whether a text, or one that differs only in its digits, may hold a secret."""
        rough = Secrets()
        for spelling in self._spellings:
            rough._keep(spelling.translate(_ONES), "", 0)
        return lambda text: any(rough._hunt(text.translate(_ONES)))

    def _keep(self, spelling: str, secret: str, size: int) -> None:
        self._spellings[spelling] = secret, max(size, len(spelling))
        self.openings.setdefault(spelling[:SHORTEST], set()).add(len(spelling))

    def _mark(self, spelling: str) -> str:
        """Secrets are numbered as they appear, so that two of them stay two keys of a dict."""
        secret, _ = self._spellings.get(spelling, (spelling, 0))
        number = f" {len(self._marks) + 1}" if self._marks else ""
        return self._marks.setdefault(secret, f"[masked{number}]")

    def _hunt(self, text: str) -> Iterator[Span]:
        for start in self._starts(text):
            lengths = self.openings[text[start : start + SHORTEST]]
            found = (self._spellings.get(text[start : start + length]) for length in lengths)
            yield from ((start, start + size) for _, size in filter(None, found))
            if (cut := text.find("…", start + SHORTEST, start + max(lengths) + 1)) > 0:
                stump = text[start:cut].rstrip("'\"")  # What a limit has left of a secret.
                if any(spelling.startswith(stump) for spelling in self._spellings):
                    yield start, start + len(stump)

    def _starts(self, text: str) -> Iterable[int]:
        if len(self.openings) > FEW:
            return [at for at in range(len(text)) if text[at : at + SHORTEST] in self.openings]
        patterns = (f"{re.escape(o[0])}(?={re.escape(o[1:])})" for o in self.openings if o in text)
        return (found.start() for pattern in patterns for found in re.finditer(pattern, text))


def _spellings(secret: str) -> set[str]:
    """A secret as it is, and with and without the escapes of Python, JSON and a URL."""
    if re.fullmatch(r"(?a)[\w-]+", secret):
        return {secret}
    data = secret.encode(errors="backslashreplace")
    spellings = {repr(secret)[1:-1], repr(f'{secret}"')[1:-2], repr(data)[2:-1]}
    spellings |= {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    spellings |= {quote(data), quote(data, safe=""), quote_plus(data), unquote(secret)}
    with suppress(UnicodeError), warnings.catch_warnings(action="ignore"):
        spellings.add(codecs.decode(data, "unicode_escape").encode("latin-1").decode())
    return {secret, *(spelling for spelling in spellings if not is_ordinary(spelling))}
