"""Which names say that what they hold is a secret."""

import re
from functools import lru_cache

from tracer.trace.masking.gist import gist

_WORDS = ("secret", "authorization", "credential", "cookie")
_KEYS = ("api", "access", "secret", "private", "auth", "signing", "encryption", "license", "master")
_WORD = "|".join(["password|passwd|passphrase", *_WORDS, *(f"{kind}[_-]?key" for kind in _KEYS)])
# A bare `key` is nearly always a dict's, and `tokens` are a rate limiter's or a parser's.
_NAME = re.compile(
    rf"(?:(?:{_WORD})s?|token|(?:api|access|auth)_?tokens|[_-]pass|(?:^|[_-])pwd)"
    r"(?:[_-]?(?:\d+|value|str|bytes|header|hash|base|old|new|dev|test|prod))?_*$",
    re.IGNORECASE,
)
_MENTION = re.compile(f"{_WORD}|token", re.IGNORECASE)
_GENERATED = re.compile(
    r"(?<![^\W_])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])"
    r"(?![A-Z]?[a-z]*+\d++[a-z]*+(?![^\W_]))"  # Not words and a number, as `customer00012`.
    r"[^\W_]{12}",
    re.ASCII,
)
_NAMESAKE = re.compile(
    r"(?i:(?:(?:cur|curr|current|next|prev|previous|last|peek)_?)?token)"
    r"=(?:[A-Z]?[a-z_]{,24}|[A-Z_]{,24})\d?[.,:;!?]?"
    r"|(?i:pwd)=/.*"
)
_VARIABLE = re.compile("key|token|secret|passw|passphrase|credential|_pass$|_pwd$", re.IGNORECASE)
_LONGEST_NAME = 100
_HINTS = [(word.encode(), gist(word.encode())) for word in ("pass", "pwd", "token", *_WORDS)]
_KEY_HINTS = [(kind.encode(), gist(f"{kind}key".encode())) for kind in _KEYS]


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """For a program's variable, attribute, key, parameter or option."""
    return len(name) <= _LONGEST_NAME and _NAME.search(name) is not None


@lru_cache(maxsize=4096)
def mentions_a_secret(name: str) -> bool:
    """`api_key_europe` holds one and `password_prompt` does not, so the value has to decide."""
    return is_secret_name(name) or (len(name) <= _LONGEST_NAME and bool(_MENTION.search(name)))


def is_namesake(name: str, value: object) -> bool:
    """Whether it is only called like a secret: a parser's `token`, or the directory `pwd`."""
    return isinstance(value, str) and _NAMESAKE.fullmatch(f"{name}={value}") is not None


def is_secret_variable(name: str) -> bool:
    """For the environment, where a wider net costs little."""
    return _VARIABLE.search(name) is not None


def looks_generated(value: object) -> bool:
    """Whether it is a string with a long run of letters and digits, as keys have and words lack."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return isinstance(text, str) and _GENERATED.search(text) is not None


def may_name_a_secret(text: bytes, text_gist: bytes) -> bool:
    """A quick test that is never wrong when it says no. A gist alone says yes too often."""
    hints = _HINTS + _KEY_HINTS if gist(b"key") in text_gist else _HINTS
    return any(hint in text_gist and word in text.lower() for word, hint in hints)
