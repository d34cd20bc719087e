"""The names that each statement reads and stores to, for the story of a failing timing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from tracer.node.rewrite.edits import Unreadable
from tracer.node.rewrite.instrument import as_javascript
from tracer.trace.header import Source
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    ancestors,
    field,
    is_await,
    line_of,
    parse,
    statement_of,
    text_of,
    walk,
)

Accesses = tuple[int, tuple[str, ...], tuple[str, ...], bool, bool, int | None]
"""The fields of the search's `Statement`."""

_PATH = re.compile(r"[\w$]+(\.#?[\w$]+)*")
_NAMES = ("identifier", "member_expression", "shorthand_property_identifier")
_STORES = ("assignment_expression", "augmented_assignment_expression", "update_expression")
_BARE = ("expression_statement", "lexical_declaration", "variable_declaration")


def accesses_by_line(source: Source) -> dict[int, Accesses]:
    try:
        root = parse(as_javascript(source.path, source.text))
    except Unreadable:  # Masking a secret may have left the text unfit to parse.
        return {}
    statements: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in walk(root):
        if node.type in _NAMES or node.type in _STORES or is_await(node):
            statements[statement_of(node)].append(node)
    lines: dict[int, Accesses] = {}
    for statement, nodes in statements.items():
        if statement.type not in FUNCTIONS:
            lines.setdefault(line_of(statement), _accesses(statement, nodes))
    return lines


def _accesses(statement: Node, nodes: list[Node]) -> Accesses:
    reads = (text_of(node) for node in nodes if _is_read(node))
    return (
        max(node.end_point[0] + 1 for node in nodes),
        tuple(dict.fromkeys(reads)),
        tuple(_stores(nodes)),
        statement.type in _BARE,
        statement.type in _BARE and any(map(is_await, nodes)),
        _goes_on_at(statement),
    )


def _is_read(node: Node) -> bool:
    """Whether a node is a whole dotted name, and no target of a plain store."""
    parent = node.parent
    if not (parent and node.type in _NAMES and _PATH.fullmatch(text_of(node))):
        return False
    if parent.type in ("assignment_expression", "variable_declarator"):
        return node != parent.named_children[0]
    return parent.type not in ("member_expression", "formal_parameters")


def _stores(nodes: list[Node]) -> Iterator[str]:
    """An item goes by the name of its container."""
    for target in (node.named_children[0] for node in nodes if node.type in _STORES):
        name = text_of(field(target, "object") if target.type == "subscript_expression" else target)
        if _PATH.fullmatch(name):
            yield name


def _goes_on_at(statement: Node) -> int | None:
    around = takewhile(lambda node: node.type not in FUNCTIONS, ancestors(statement))
    if not any(node.type == "try_statement" for node in around):
        return None
    following = statement.next_named_sibling
    while following and following.is_extra:
        following = following.next_named_sibling
    return line_of(following) if following else 0
