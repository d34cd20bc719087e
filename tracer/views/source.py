"""Reads a source file for display: its highlighting, its docstring and its changed parameters."""

import ast
import inspect
import io
import keyword
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import TypeAlias

from msgspec import Struct

from tracer.trace.header import Header, Source

Span: TypeAlias = tuple[str, str]
"""A span is a text and its role, such as "keyword". The role of plain text is ""."""
_Token: TypeAlias = tuple[tuple[int, int], tuple[int, int], str]
"""A token has a start and an end, each a line from 1 and a column from 0, and a role."""

HIDDEN_DOCSTRING = "(the docstring is hidden while you predict)"

_TAB = 4
_LEXERS = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}
_LEADING_COMMENT = re.compile(r"(?:#!.*\n)?\s*(/\*[\s\S]*?\*/|(?://.*\n[ \t]*)*//.*)")
_COMMENT_MARKS = re.compile(r"^[ \t]*(?:/\*+|//+|\*(?!/)) ?|\s*\*/$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"(?:export )?(?:const |let |var )?([\w$]+)\s*[:=]")


class Docstring(Struct, frozen=True):
    """A file's description of itself, and the numbers of the lines that hold it."""

    paragraphs: list[str] = []
    lines: range = range(0)


@lru_cache(maxsize=32)
def highlight(source: Source) -> list[list[Span]]:
    """Split each line into spans. Text that does not lex in the file's language stays plain."""
    texts = [text.expandtabs(_TAB) for text in source.lines]
    lines: list[list[Span]] = [[] for _ in texts]
    done = [0] * len(texts)
    code, lexer = "\n".join(texts), _lexer_of(source)
    for (first, start), (last, end), role in _lexed(code, lexer) if lexer else _python(code):
        for row in range(first - 1, min(last, len(texts))):
            left = max(start if row == first - 1 else 0, done[row])
            right = max(end if row == last - 1 else len(texts[row]), left)
            lines[row] += [(texts[row][done[row] : left], ""), (texts[row][left:right], role)]
            done[row] = right
    return [[*line, (text[at:], "")] for line, text, at in zip(lines, texts, done, strict=True)]


@lru_cache(maxsize=4)
def docstring(source: Source) -> Docstring:
    """Find a Python file's docstring, or the comment that a JavaScript file begins with."""
    code = "\n".join(source.lines)
    text, lines = _leading_comment(code) if _lexer_of(source) else _leading_string(code)
    paragraphs = (" ".join(part.split()) for part in re.split(r"\n\s*\n", text))
    return Docstring([*filter(None, paragraphs)], lines)


def changed_parameters(header: Header) -> dict[int, str]:
    """Map each line of the program that sets a changed parameter to its value in this run."""
    changed = {p.name: p.value for p in header.parameters if p.is_changed and not p.line}
    marks = {p.line: f"{p.name}={p.value}" for p in header.parameters if p.is_changed and p.line}
    lines = enumerate(map(_ASSIGNMENT.match, header.sources[0].lines if changed else ()), 1)
    return marks | {at: changed[match[1]] for at, match in lines if match and match[1] in changed}


def _lexer_of(source: Source) -> str | None:
    return _LEXERS.get(PurePath(source.path).suffix.lower())


def _python_tokens(code: str) -> Iterator[tokenize.TokenInfo]:
    with suppress(SyntaxError, ValueError, tokenize.TokenError):
        yield from tokenize.generate_tokens(io.StringIO(code).readline)


def _python(code: str) -> Iterator[_Token]:
    """Lex Python with `tokenize`, as compiling a Pygments lexer would delay the first frame."""
    previous = ""
    for token in _python_tokens(code):
        if role := _python_role(token, previous):
            yield token.start, token.end, role
        previous = token.string


def _python_role(token: tokenize.TokenInfo, previous: str) -> str:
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


def _lexed(code: str, language: str) -> Iterator[_Token]:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Keyword, Name, Operator, String, is_token_subtype

    roles = {Comment: "muted", String: "string", Keyword: "keyword", Operator.Word: "keyword"}
    end, previous = (1, 0), ""
    for _, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(code + "\n"):
        start, breaks = end, text.count("\n")
        end = start[0] + breaks, len(text.rpartition("\n")[2]) + (0 if breaks else start[1])
        if is_token_subtype(kind, Name) and previous in ("function", "class"):
            yield start, end, "strong"
        elif role := next((roles[each] for each in roles if is_token_subtype(kind, each)), ""):
            yield start, end, role
        previous = text.strip() or previous


def _leading_string(code: str) -> tuple[str, range]:
    tokens = (t for t in _python_tokens(code) if t.type not in (tokenize.COMMENT, tokenize.NL))
    with suppress(StopIteration, SyntaxError, ValueError):
        first, second = next(tokens), next(tokens)
        is_alone = first.type == tokenize.STRING and second.type == tokenize.NEWLINE
        if is_alone and isinstance(text := ast.literal_eval(first.string), str):
            return inspect.cleandoc(text), range(first.start[0], first.end[0] + 1)
    return "", range(0)


def _leading_comment(code: str) -> tuple[str, range]:
    if not (match := _LEADING_COMMENT.match(code)):
        return "", range(0)
    first, last = (code.count("\n", 0, at) + 1 for at in match.span(1))
    return _COMMENT_MARKS.sub("", match[1]), range(first, last + 1)
