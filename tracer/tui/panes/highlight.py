"""Python source as lines of spans. Compiling a Pygments lexer would delay the first frame."""

import io
import keyword
import tokenize
from contextlib import suppress
from functools import lru_cache

from tracer.trace.header import Source
from tracer.tui.styled_text import Line

_TAB = 4


@lru_cache(maxsize=32)
def highlight(source: Source) -> list[Line]:
    """One entry for each line as Python counts them. What cannot be read as Python stays plain."""
    texts = [text.expandtabs(_TAB) for text in source.lines]
    lines: list[Line] = [[] for _ in texts]
    done = [0] * len(texts)
    previous = ""
    with suppress(SyntaxError, ValueError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO("\n".join(texts)).readline):
            role, previous = _role(token, previous), token.string
            if not role:
                continue
            (first, start), (last, end) = token.start, token.end
            for row in range(first - 1, last):
                left = max(start if row == first - 1 else 0, done[row])
                right = max(end if row == last - 1 else len(texts[row]), left)
                lines[row] += [(texts[row][done[row] : left], ""), (texts[row][left:right], role)]
                done[row] = right
    return [[*line, (text[at:], "")] for line, text, at in zip(lines, texts, done, strict=True)]


def _role(token: tokenize.TokenInfo, previous: str) -> str:
    if token.type == tokenize.COMMENT:
        return "muted"
    if token.type == tokenize.STRING:
        # Newer Pythons take an f-string apart; leaving it plain looks the same on all of them.
        return "" if token.string.lower().startswith(("f", "rf")) else "string"
    if token.type != tokenize.NAME:
        return ""
    if keyword.iskeyword(token.string):
        return "keyword"
    return "strong" if previous in ("def", "class") else ""
