"""What a text's own shape says: that it is ordinary language, a name, or a known kind of secret."""

import re
from collections.abc import Iterator
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]
"""Where a secret starts and ends in a text. If the text was cut, the end may lie beyond it."""

MARK = re.compile(r"\[masked(?: \d+)?\]")
SHORTEST = 6
PROSE = re.compile(  # `is too short` is prose, and `correct horse battery` is not.
    r"(?i)(?<!\S)(?:an?|and|are|at|be|can(?:not)?|for|has|in|invalid|is|missing|must|not?|of|or"
    r"|please|required|should|the|too?|was|wrong|your)(?!\S)"
)
NAME_LIKE = re.compile(  # An identifier, a key such as `jobs:pending`, a path, a URL or a header.
    r"(?:[A-Z]?[a-z_]{,24}|[A-Z_]{,24})\d?[.,:;!?]?|[a-z_]+(?:[:.][a-z_\d{}]*)+|(?:~?|https?:)/.*"
    r"|(?:[A-Z][a-z]*|content|proxy|set|x)(?:-[A-Za-z]+)+"
)
GENERATED = re.compile(  # A long run of letters and digits, other than as in `customer00012`.
    r"(?a)(?<![^\W_])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])"
    r"(?![A-Z]?[a-z]*+\d++[a-z]*+(?![^\W_]))[^\W_]{12}"
)
_WORD = re.compile(
    r"\D{,7}|[^A-Za-z]{,7}|(?!.*(?i:[b-df-hj-np-tv-xz]{6}))\W?(?:\w[^\W\d_A-Z]{,13}|[A-Z]{,14})\W?"
    r"|(?i:(?:not?|too)_[a-z]+|(?:x-)?(?:access|refresh|api|client|auth)[_-](?:token|key|secret))"
)
PREFIXES = (
    *("sk-", "gsk_", "xai-", "hf_", "pplx-", "AIza", "GOCSPX-", "ya29."),  # Models, Google
    *("sk_live_", "sk_test_", "rk_live_", "whsec_", "sq0atp-", "shpat_"),  # Payments and shops
    *("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-"),  # Code
    *("xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "slack.com/services/", "SG."),
    *("AKIA", "ASIA", "dop_v1_", "dckr_pat_", "hvs.", "ATATT", "eyJ", "Bearer "),  # eyJ: a JWT
)
"""How the providers' tokens start."""
SHORTEST_TOKEN = 20
_TOKEN = (
    r"(?a)(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%\w\w))"
    rf"(?:{'|'.join(map(re.escape, PREFIXES))})"
    r"(?!(?:[a-z]{1,15}+\d{,3}+(?:[_.-]|\b)){1,9}+(?![\w-]))"  # Not as `npm_config_user_agent`.
    r"(?:(?<=AKIA|ASIA)[A-Z0-9]{16}\b|(?<!AKIA|ASIA)(?=[\w./-]{17})[\w.~+/-]*[\w-]=*)"
)
_TOKEN_BODY = re.compile(r"(?a)(?<![\w./-])[\w./-]{17}")
_PRIVATE_KEY = (
    r"(?s)-----BEGIN [A-Z0-9 ]{,20}PRIVATE KEY[A-Z ]{,9}-----"
    r"(?=(?:(?!-----).){,200}?[A-Za-z0-9+/]{16})"
    r"(?:(?:(?!-----).)*+-----END [A-Z0-9 ]+-----|[\w\s\\+/=:,-]*)"
)
_URL_PASSWORD = r"""://[^\s/:@]*+:(?![%$]\w@|\[masked)([^\s/{}'"]+)@"""


def is_ordinary(text: str) -> bool:
    """Whether a text may occur elsewhere with another meaning: a word, a message, a few digits."""
    is_message = PROSE.search(text) and not GENERATED.search(text)
    return bool(len(text) < SHORTEST or _WORD.fullmatch(text) or is_message)


def known_formats(text: str) -> Iterator[Span]:
    """The secrets that need no name to give them away."""
    if "@" in text:
        yield from (found.span(1) for found in re.finditer(_URL_PASSWORD, text))
    if "PRIVATE KEY" in text:
        yield from (found.span() for found in re.finditer(_PRIVATE_KEY, text))
    if _TOKEN_BODY.search(text) and any(map(text.__contains__, PREFIXES)):
        yield from (found.span() for found in re.finditer(_TOKEN, text))
