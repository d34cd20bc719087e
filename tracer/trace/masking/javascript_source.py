"""Finds the secrets in JavaScript and TypeScript source, by the rules for Python's."""

from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from tracer.trace.header import MODULE, Source
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    ancestors,
    function_name,
    is_typescript,
    parse,
    parts,
    text_of,
    walk,
)
from tracer.trace.masking import names
from tracer.trace.masking.names import CERTAIN, LIKELY, POSSIBLE, Secrecy, secrecy_of
from tracer.trace.masking.shapes import Span
from tracer.trace.masking.source import MEMBER
from tracer.trace.masking.texts import secrets_in, unlabelled

_NAME_FIELDS = ("name", "key", "property", "pattern", "left")
_COMPARISONS = ("==", "===", "!=", "!==")
_HOLDERS = {"array", "object", "parenthesized_expression", "as_expression", "satisfies_expression"}


class JavaScriptScan:
    """Has the attributes of a `SourceScan`."""

    def __init__(self, source: Source) -> None:
        self.spans: list[Span] = unlabelled(source.text)
        self.identifiers: set[str] = set()
        self.aliases: set[tuple[str, str]] = set()
        if not names.has_hint(source.text):
            return
        self._code = source.text.encode(errors="replace")
        self._read = 0, 0
        for node in walk(parse(self._code, typescript=is_typescript(source.path))):
            if node.type in ("identifier", "property_identifier"):
                self.identifiers.add(text_of(node))
            elif node.type in ("string", "template_string", "comment"):
                at, inside = self._inside(node)
                self.spans += ((at + start, at + end) for start, end in secrets_in(inside))
            for secrecy, value in _bindings(node):
                self._hold(value, secrecy)

    def _hold(self, value: Node, secrecy: Secrecy) -> None:
        held = [(value, secrecy)] if secrecy else []
        for node, secrecy in held:
            is_text = node.type == "string" or (
                node.type == "template_string" and "${" not in text_of(node)
            )
            if is_text and secrecy.covers((inside := self._inside(node))[1]):
                self.spans.append((inside[0], inside[0] + len(inside[1])))
            elif secrecy is CERTAIN and (name := _name_of(node)) and secrecy_of(name) < LIKELY:
                self.aliases.update((owner, name) for owner in _owners(node))
            # The prompt in `ask("Password: ")` is only near a secret, so its shape has to decide.
            own = [(each, secrecy) for each in _own_parts(node)]
            held += own or [(child, POSSIBLE) for child in parts(node)]

    def _inside(self, node: Node) -> tuple[int, str]:
        """A string without its quotes, or a comment, and the character at which that starts."""
        byte, character = self._read if self._read[0] <= node.start_byte else (0, 0)
        character += len(self._code[byte : node.start_byte].decode())
        self._read = node.start_byte, character
        text = text_of(node)
        return (character + 2, text[2:]) if node.type == "comment" else (character + 1, text[1:-1])


def _bindings(node: Node) -> Iterator[tuple[Secrecy, Node]]:
    """Each value that a piece of syntax gives a name to, and how secret that name is."""
    if node.type in ("arguments", "array"):
        items = parts(node)
        for item, value in pairwise(items):
            if item.type == "string" and not (name := _name_of(value)).startswith("-"):
                yield names.secrecy_after(_name_of(item), name, len(items) == 2), value
    elif given := node.child_by_field_name("value") or node.child_by_field_name("right"):
        operator = text_of(node.child_by_field_name("operator"))
        if node.type != "binary_expression" or operator in (*_COMPARISONS, "??", "||"):
            target = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
            yield secrecy_of(_name_of(target)), given


def _name_of(node: Node | None) -> str:
    if node and node.type in ("member_expression", "subscript_expression"):
        key = node.child_by_field_name("property") or node.child_by_field_name("index")
        return _name_of(key) if key and key.type != "identifier" else ""
    if node and node.type == "string":
        return text_of(node)[1:-1]
    return text_of(node) if node and "identifier" in node.type else ""


def _owners(node: Node) -> tuple[str, ...]:
    if node.type == "string":
        return ()
    if node.type != "identifier":
        return (MEMBER,)
    return MODULE, *(function_name(each) for each in ancestors(node) if each.type in FUNCTIONS)


def _own_parts(node: Node) -> list[Node]:
    """The parts of an expression that may be its value, or be in it."""
    if node.type in _HOLDERS or node.type == "template_substitution":
        return parts(node)
    if node.type == "template_string":
        return [part for part in parts(node) if part.type == "template_substitution"]
    if node.type in ("pair", "ternary_expression"):
        return parts(node)[1:]
    if text_of(node.child_by_field_name("operator")) in ("??", "||", "+"):
        return [part for part in parts(node) if not _name_of(part).endswith(" ")]  # `"Bearer " + x`
    return []
