"""Finds the secrets that a text itself labels: printed dicts, JSON, settings, queries, headers."""

import re
from collections.abc import Iterator

from tracer.trace.masking.gist import gist
from tracer.trace.masking.names import is_namesake, is_secret_name, may_name_a_secret

_LABEL = re.compile(r"""(?<![\w-])([\w-]++)(['"]? ?[:=] ?)((?:Bearer|Basic|Token) )?""")
_QUOTED = re.compile(r"""b?(['"])((?:(?!\1).){8,}+)\1""")
_BARE = re.compile(r"""[^\s&;,'"()\[\]{}<>\\]{8,}+""")
_WORD = re.compile(r"[\w.~+/%-]*=*")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*+:([^\s/@{}]{8,}+)@")
_LETTER_AND_DIGIT = re.compile(r"(?=.*[0-9]).*[A-Za-z]")


def url_passwords(text: str) -> list[str]:
    return _URL_PASSWORD.findall(text)


def labelled_secrets(text: str, *, is_source: bool = False) -> Iterator[str]:
    """In source, what follows a label may be code, or a blank to be filled in."""
    yield from url_passwords(text)
    if not may_name_a_secret(data := text.encode(errors="replace"), gist(data)):
        return
    read_to = 0  # A label within another's value gives only its word, or time would be quadratic.
    for label in _LABEL.finditer(text):
        (name, sign, scheme), start = label.groups(), label.end()
        if not is_secret_name(name):
            continue
        if quoted := _QUOTED.match(text, start):
            is_code = is_source and quoted[2].startswith(("{", "%", ", ", " + "))
            if not (is_code or is_namesake(name, quoted[2])):
                yield quoted[2]
        elif bare := (_BARE if start >= read_to else _WORD).match(text, start):
            read_to = max(read_to, bare.end())
            if text.startswith(("(", "["), bare.end()) or is_namesake(name, bare[0]):
                continue
            word = _WORD.findall(bare[0])[0]  # Punctuation may be the secret's, or the text's.
            is_prose = word.replace("_", "").isalpha() or not (scheme or sign == "=")
            if _LETTER_AND_DIGIT.match(bare[0]) or not (is_prose or is_source):
                yield from (bare[0], word)
