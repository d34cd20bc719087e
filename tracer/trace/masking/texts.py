"""Finds the secrets that a text labels: printed dicts, JSON, settings, headers, command lines."""

import re

from tracer.trace.masking import curl, names
from tracer.trace.masking.names import CERTAIN, Secrecy, secrecy_of
from tracer.trace.masking.shapes import PROSE, Span, known_formats

_LABEL = r"""(?<![\w-])([\w-]++)((?:\\*+['"]\]?)? *+[:=] *+|['"], ?(?=b?['"])|>\b| is | )"""
_QUOTED = re.compile(r"""b?(\\*+['"])((?:(?!\1)(?:\\.|.))*+)(?:\1|$)(?:, ?)?""")
_BARE = re.compile(
    r"""((?i:bearer|basic|token) )?+(?!--|=)((?:[^\s&;,'"()\[\]{}<>\\]|&(?![\w-]+=)\b)++)"""
    r"""(?![(\[])(?=(?P<rest>(?: [^\r\n\\'",]{,200}|;[^\r\n\\'"]{,4000})?))"""
)
_NO_VALUE = (  # Nothing, a blank to be filled in, or code.
    r"""None|null|[Tt]rue|[Ff]alse|\W+|\$[A-Z_]+|%(\(\w+\))?[sr]|\$?\{[^"':]*\}"""
    r"|(,| \+) .*|(self|args)\.[a-z_.]+"
)


def unlabelled(text: str) -> list[Span]:
    """The secrets that show in a text or in source, whatever the names in it."""
    return [*known_formats(text), *curl.logins_in(text)]


def secrets_in(text: str) -> list[Span]:
    spans, read_to = unlabelled(text), 0
    for label in re.finditer(_LABEL, text) if names.has_hint(text) else ():
        secrecy = secrecy_of(label[1])
        if label[0].lower() == "key=" and text.endswith(("?", "&", "&amp;"), 0, label.start()):
            secrecy = names.POSSIBLE  # In a URL, an API's key is more common than elsewhere.
        if secrecy and label.end() >= read_to:
            for start, read_to in _values(label, secrecy):
                if not re.fullmatch(_NO_VALUE, text[start:read_to]):
                    spans.append((start, read_to))
    return spans


def quoted_secrets(text: str, secrecy: Secrecy) -> list[Span]:
    """For a value that is recorded as it reads, such as `b'…'` or `UUID('…')`."""
    return [q.span(2) for q in _QUOTED.finditer(text) if secrecy.covers(q[2])] if secrecy else []


def _values(label: re.Match[str], secrecy: Secrecy) -> list[Span]:
    text, (name, sign) = label.string, label.groups()
    if sign == "=" and name.endswith("_KEY"):  # As in a shell.
        secrecy = CERTAIN
    elif sign in (" ", " is ") and not name.startswith("--"):  # As in a sentence.
        secrecy = names.POSSIBLE
    is_sequence = text.startswith(("(", "["), label.end())
    at = label.end() + is_sequence
    items: list[re.Match[str]] = []
    while (is_sequence or not items) and (item := _QUOTED.match(text, at)):
        items.append(item)
        at = item.end()
    if not items:
        return _unquoted(label, secrecy)
    if "," in sign:
        is_pair = text.endswith(("(", "[", "(b"), 0, label.start() - 1)
        secrecy = names.secrecy_after(name, items[0][2], is_pair)
    elif names.is_login(name) and len(items) == 2:
        secrecy, items = CERTAIN, items[1:]
    return [item.span(2) for item in items if secrecy.covers(item[2])]


def _unquoted(label: re.Match[str], secrecy: Secrecy) -> list[Span]:
    """With no quotes to mark a value, what follows a label may be the rest of a sentence."""
    text, (name, sign) = label.string, label.groups()
    if not (bare := _BARE.match(text, label.end())):
        return []
    (scheme, value, rest), (start, end) = bare.groups(), bare.span(2)
    if sign == " " and (PROSE.match(value) or value == name[2:].upper().replace("-", "_")):
        return []  # A usage message.
    if scheme and secrecy > names.POSSIBLE:
        secrecy = CERTAIN
    elif name.lower().endswith("cookie") and rest.startswith(";"):
        end += len(rest)
    elif sign not in ("=", " ") and value.isalpha() and rest.startswith(" "):
        starts_line = text[label.start() - 1 : label.start()] in "\n"
        if not starts_line or secrecy < CERTAIN or PROSE.search(value + rest):
            return [(start, end)] if min(secrecy, names.LIKELY).covers(value) else []
        end += len(rest)  # A setting of several words.
    elif not any(map(str.isalpha, value)) and (secrecy < CERTAIN or name.lower() == "pass"):
        return []  # A count or a date.
    return [(start, end)] if secrecy.covers(value) else []
