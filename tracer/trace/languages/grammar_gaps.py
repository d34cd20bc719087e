"""Respells valid code that tree-sitter's grammars misread. No byte changes its position."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from tree_sitter import Node

Parse = Callable[[bytes], Node]
Patch = tuple[int, bytes]

_TEXT = ("string_fragment", "comment", "regex_pattern")
_AWAIT = re.compile(rb"await")
_TAG_END = re.compile(rb">`")
_IMPORT_TYPE = re.compile(rb"""\bimport\((["'])[^"'\n]*\1\)""")
_EXPORT_ATTRIBUTES = re.compile(rb"""\bexport\b[^;"']*from\s*(["']).*?\1[ \t]*(with *\{[^}]*\})""")
_MEMBER_LIKE_AN_OPERATOR = re.compile(
    rb"""[\w\])>}"'][ \t]*(?://.*)?\n(?:\s|//.*\n|/\*(?s:.*?)\*/)*?([ \t])"""
    rb"(?=<\s*\w|in(?:stanceof)?\??[:(])"
)
_LONGEST_TYPE = 2_000


def plainer_typescript(source: bytes, parse: Parse) -> bytes:
    """The same program, less the types in sql<Row>`…`, and with semicolons between members."""
    if _TAG_END.search(source):
        ends = (tag.start() + 1 for tag in _in_code(_TAG_END, source, parse(source)))
        source = _patched(source, filter(None, (_tag_types(source, end, parse) for end in ends)))
    if _MEMBER_LIKE_AN_OPERATOR.search(source) and (root := parse(source)).has_error:
        members = _in_code(_MEMBER_LIKE_AN_OPERATOR, source, root, 1)
        source = _patched(source, ((member.start(1), b";") for member in members))
    return source


def parse_disguised(source: bytes, parse: Parse, typescript: bool) -> Node:
    """A tree with the right shape. What it hides is to be kept as the source has it."""
    root = parse(source)
    # The grammar takes `await (x)` for a call. `void` binds alike, and `is_await` knows the tab.
    patches = [(at.start(), b"void\v") for at in _AWAIT.finditer(source) if _is_name(root, at)]
    if root.has_error:
        exports = _in_code(_EXPORT_ATTRIBUTES, source, root, 2)
        patches += [(each.start(2), _blank(each[2])) for each in exports]
    if typescript:
        imports = _in_code(_IMPORT_TYPE, source, root)
        patches += [(each.start(), b"_" * len(each[0])) for each in imports]
    return parse(_patched(source, patches)) if patches else root


def _tag_types(source: bytes, end: int, parse: Parse) -> Patch | None:
    """Blanks for the type arguments that end at `end`, if there are any."""
    depth = 0
    for at in range(end - 1, max(end - _LONGEST_TYPE, 0), -1):
        mark = source[at : at + 1]
        depth += (mark == b">" and source[at - 1 : at] != b"=") - (mark == b"<")
        if not depth:
            is_type = not parse(b"let a: A" + source[at:end]).has_error
            return (at, _blank(source[at:end])) if is_type else None
    return None


def _in_code(
    pattern: re.Pattern[bytes], source: bytes, root: Node, group: int = 0
) -> Iterator[re.Match[bytes]]:
    for found in pattern.finditer(source):
        node = root.descendant_for_byte_range(found.start(group), found.start(group) + 1)
        if node and node.type not in _TEXT:
            yield found


def _is_name(root: Node, word: re.Match[bytes]) -> bool:
    node = root.descendant_for_byte_range(*word.span())
    return node is not None and node.type == "identifier" and node.text == word[0]


def _blank(code: bytes) -> bytes:
    return re.sub(rb"[^\n]", b" ", code)


def _patched(source: bytes, patches: Iterable[Patch]) -> bytes:
    result = bytearray(source)
    for at, text in patches:
        result[at : at + len(text)] = text
    return bytes(result)
