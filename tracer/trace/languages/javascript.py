"""How JavaScript's values read, and where its `// trace:` comments are.

A trace has None for `undefined`, and the literal `null` for `null`. A hole in an array is the
literal `_`, and a plain object is a dict.
"""

import re
from collections.abc import Iterator

from tracer.trace.header import Source

RAISES = "throws"
FIELD = ": "

_WORD = re.compile(r"(?!(undefined|null|true|false|NaN|Infinity)$)[^\W\d_][-\w./@]*")
_COMMENT = re.compile(r"//\s*trace:\s*(\S.*)")
_STORES = ("expression_statement", "lexical_declaration", "variable_declaration")


def constant(value: bool | int | None) -> str:
    return "undefined" if value is None else repr(value).lower()


def fraction(value: float) -> str:
    return repr(value).replace("e-0", "e-").removesuffix(".0")


def is_bare_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def brackets(shape: str, kind: str, size: int) -> tuple[str, str]:
    return "{" if kind == "Object" else f"{kind} {{", "}"


def is_record(shape: str, kind: str) -> bool:
    return shape == "object" or kind == "Object"


def comments_in(source: Source) -> Iterator[tuple[int, str, bool]]:
    from tracer.trace.languages import javascript_syntax as syntax

    code = source.text.encode(errors="replace")
    root = syntax.parse(code, typescript=syntax.is_typescript(source.path))
    for node in syntax.walk(root):
        if node.type != "comment" or not (comment := _COMMENT.match(syntax.text_of(node))):
            continue
        end = len(code[: node.start_byte].rstrip(b" \t"))
        last = root.descendant_for_byte_range(end - 1, end) if end else None
        if last and last.end_point[0] == node.start_point[0] and code[end - 1 : end] != b"\n":
            statement = syntax.statement_of(last)
            awaits = any(map(syntax.is_await, syntax.walk(statement, syntax.FUNCTIONS)))
            is_late = awaits and statement.type in _STORES and not _only_awaits(statement.text)
            yield syntax.statement_line(statement), comment[1].strip(), is_late


def _only_awaits(statement: bytes | None) -> bool:
    return bool(re.match(rb"(await|void\v)\W", statement or b""))
