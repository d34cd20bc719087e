"""How Python's values read, and where its `# trace:` comments are."""

import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from keyword import iskeyword

from tracer.trace.header import Source

RAISES = "raises"
FIELD = "="

_WORD = re.compile(r"(?!(None|True|False|nan|inf)$)[^\W\d_][-\w./@]*")
_COMMENT = re.compile(r"#\s*trace:\s*(\S.*)")
_NOT_CODE = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)


def constant(value: bool | int | None) -> str:
    return repr(value)


def fraction(value: float) -> str:
    return repr(value)


def is_bare_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def brackets(shape: str, kind: str, size: int) -> tuple[str, str]:
    if shape == "object":
        return f"{kind}(", ")"
    return ("set(", ")") if shape == "set" and not size else ("{", "}")


def is_record(shape: str, kind: str) -> bool:
    return shape == "object"


def comments_in(source: Source) -> Iterator[tuple[int, str, bool]]:
    statement: list[tokenize.TokenInfo] = []
    words = None
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(source.text, newline=None).readline):
            if token.type == tokenize.NEWLINE:
                if words:
                    awaits = any(each.string == "await" for each in statement)
                    is_late = awaits and not iskeyword(statement[0].string)
                    yield statement[0].start[0], words, is_late
                statement, words = [], None
            elif token.type not in _NOT_CODE:
                statement.append(token)
            elif statement and (comment := _COMMENT.search(token.string)):
                words = comment[1].strip()
