"""Rewrites one of the user's files, and says which kind of module it is."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from tracer.node.rewrite.edits import Unreadable
from tracer.node.rewrite.statements import Extents, Statements
from tracer.node.rewrite.typescript import erase_types
from tracer.trace.header import Function
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    is_await,
    is_typescript,
    line_of,
    parse,
    text_of,
    token,
    walk,
)

_BEFORE_A_BRACKET = re.compile(rb"\}(?=[ \t]*(?://.*)?\n(?:\s|//.*\n)*+[(\[`])")
_MAIN = 'if("main" in import.meta)import.meta.main=true;'
"""The agent imports the program, so Node does not know it as the main module."""


class Instrumented(NamedTuple):
    code: str
    is_es_module: bool
    functions: list[Function]


def as_javascript(path: str, text: str) -> bytes:
    source = _with_ended_arrows(text.encode(), is_typescript(path))
    return erase_types(source) if is_typescript(path) else source


def _with_ended_arrows(source: bytes, typescript: bool) -> bytes:
    """A bracket on the line after `() => {}` starts a statement. The grammar misses that."""
    if not _BEFORE_A_BRACKET.search(source):
        return source
    root = parse(source, typescript=typescript)

    def ended(brace: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(*brace.span())
        block = node and node.parent
        is_body = block and block.type == "statement_block" and block.prev_sibling
        return b"};" if block and is_body and text_of(block.prev_sibling) == "=>" else b"}"

    return _BEFORE_A_BRACKET.sub(ended, source)


def instrument(
    path: Path, text: str, original: str, file: int, first_function: int
) -> Instrumented:
    """`file` is the source's number in the trace, and `first_function` its first function's.

    `text` is the `original` with its what-if values put in.
    """
    source = as_javascript(path.name, text)
    root = parse(source)
    if error := first_error(root):
        raise Unreadable(error, "this is not valid JavaScript", is_invalid=True)
    awaits = any(is_await(node) or token(node, "await") for node in walk(root, FUNCTIONS))
    is_es_module = _is_es_module(path, root, source, awaits)
    statements = Statements(source, root, file, first_function, _extents(path, original))
    code = statements.module(path.name if awaits else None, _MAIN * (is_es_module and file == 0))
    return Instrumented(code.decode(), is_es_module, statements.functions)


def _extents(path: Path, text: str) -> Extents:
    extents = defaultdict(list)
    for node in walk(parse(text.encode(), typescript=is_typescript(path.name))):
        if node.type in FUNCTIONS:
            (_, column), (last_row, last_column) = node.start_point, node.end_point
            extents[line_of(node)].append((column, last_row + 1, last_column))
    return {line: iter(found) for line, found in extents.items()}


def first_error(node: Node) -> Node | None:
    """A list of exports needs no hooks, and the grammar refuses reserved words in one."""
    if not node.has_error or node.type in ("export_clause", "named_imports"):
        return None
    inner = next(filter(None, map(first_error, node.children)), None)
    return inner or (
        None if any(child.has_error for child in node.children) and not node.is_error else node
    )


def _is_es_module(path: Path, root: Node, source: bytes, awaits: bool) -> bool:
    """By the suffix, else by the syntax, else by the nearest package.json."""
    if len(suffix := path.suffix.lower()) == 4:
        return suffix[1] == "m"
    if awaits or any(
        each.type in ("import_statement", "export_statement") for each in root.children
    ):
        return True
    if b"import.meta" in source and any(node.text == b"import.meta" for node in walk(root)):
        return True
    for folder in path.parents:
        if (package := folder / "package.json").is_file():
            with suppress(OSError, ValueError, AttributeError):
                return bool(json.loads(package.read_bytes()).get("type") == "module")
            break
    return False
