"""A text boiled down, so that many searches of it cost little.

Whatever is in a text, its gist is in the text's gist. What goes is what most of a trace's JSON is
made of: digits, punctuation and the letters of its commonest words.
"""

from string import digits, punctuation, whitespace

_LOWER = bytes(range(256)).lower()
_COMMON = (digits + punctuation.replace("@", "") + whitespace + "lineuLINEU").encode()


def gist(text: bytes) -> bytes:
    return text.translate(_LOWER, _COMMON)
