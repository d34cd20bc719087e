"""What a name says about the value that it holds."""

import re
from enum import IntEnum
from functools import lru_cache

from tracer.trace.masking.shapes import GENERATED, MARK, NAME_LIKE, is_ordinary


class Secrecy(IntEnum):
    """The surer a name is to hold a secret, the less its value must look like one."""

    NONE, POSSIBLE, LIKELY, CERTAIN = range(4)

    def covers(self, text: str) -> bool:
        """Whether `text` is a secret under such a name."""
        if not self or not text.strip() or MARK.search(text):
            return False
        is_unusual = self is LIKELY and not (is_ordinary(text) or NAME_LIKE.fullmatch(text))
        return self is CERTAIN or is_unusual or GENERATED.search(text) is not None


NONE, POSSIBLE, LIKELY, CERTAIN = Secrecy
HINTS = ("pass", "pw", "token", "secret", "auth", "credential", "cookie", "key")
"""Every name that may hold a secret has one of these in it."""

_KINDS = "api|access|secret|private|auth|signing|encryption|license|master"
_WORD = rf"pass(?:word|wd|phrase)|secret|authorization|credential|cookie|(?:{_KINDS})[_.-]?key"
_END = r"(?:[_-]?(?:\d+|value|str|bytes|header|hash|base|old|new|dev|test|prod))?_*$"
_RULES = {  # The first that matches decides.
    r"(?:cache|sort|idempotency|primary|foreign|partition|routing|public|websocket)[_-]?key": NONE,
    r"^--no-|allow-credentials|(?-i:^PWD$)|[ =]": NONE,
    # A parser has tokens too, and a shell a `pwd`.
    r"^_*(?:(?:cur|next|prev|last|peek|first|start|end|eo)[a-z]*_?)?token$|^pwd$": LIKELY,
    rf"(?:(?:{_WORD})s?|token|(?:{_KINDS})_?tokens|\w-key){_END}": CERTAIN,
    rf"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=P)))(?:pass|pwd?){_END}": CERTAIN,  # Not `bypass`.
    r"(?-i:_KEY)$|(?<![a-z])auth$|^--key$": LIKELY,
    rf"{_WORD}|token(?!iz)|.keys?(?![a-z])|(?-i:^KEY)(?![a-z])": POSSIBLE,
}


@lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    """How surely a variable, attribute, key, header or option of this name holds a secret."""
    rules = _RULES if len(name) <= 100 and has_hint(name) else ()
    return next((_RULES[rule] for rule in rules if re.search(rule, name, re.IGNORECASE)), NONE)


def secrecy_after(item: str, following: str, is_pair: bool) -> Secrecy:
    """The secrecy of the item after an option or a header. `("password", "email")` has none."""
    if following.startswith("--") or not (is_pair or item.startswith("-")):
        return NONE
    return secrecy_of(item) if "-" in item else min(secrecy_of(item), LIKELY)


def is_login(name: str) -> bool:
    """Whether a pair under this name is a user and a password."""
    return name.lower().rpartition("_")[2] == "auth"


def has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, HINTS))
