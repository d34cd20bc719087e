"""Parses JavaScript and TypeScript with tree-sitter."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from tracer.trace.languages.grammar_gaps import parse_disguised, plainer_typescript

FUNCTIONS = frozenset(
    {
        *("function_declaration", "generator_function_declaration", "method_definition"),
        *("function_expression", "generator_function", "arrow_function", "class_static_block"),
    }
)
LOOPS = frozenset({"for_statement", "for_in_statement", "while_statement", "do_statement"})


def is_typescript(path: str) -> bool:
    return path.lower().endswith("ts")


@cache
def _parser(typescript: bool) -> Parser:
    if typescript:
        from tree_sitter_typescript import language_typescript

        return Parser(Language(language_typescript()))
    from tree_sitter_javascript import language

    return Parser(Language(language()))


def parse(source: bytes, *, typescript: bool = False) -> Node:
    """The root of the syntax tree. What does not parse is an `ERROR` node in it."""
    if typescript:
        source = plainer(source)
    return parse_disguised(
        source, lambda code: _parser(typescript).parse(code).root_node, typescript
    )


def plainer(typescript: bytes) -> bytes:
    """The text that a tree of TypeScript stands for. It means the same, and has the same length."""
    return plainer_typescript(typescript, lambda code: _parser(True).parse(code).root_node)


def is_await(node: Node) -> bool:
    if node.type == "unary_expression":
        return (node.text or b"").startswith(b"void\v")
    return node.type == "await_expression"


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def end_of(node: Node) -> int:
    """Where a node's code ends. The grammar may count a comment that follows it as a part of it."""
    last = node.descendant_for_byte_range(max(node.end_byte - 1, 0), node.end_byte)
    if last is None or last.type != "comment" or last == node:
        return node.end_byte
    return end_of([child for child in node.children if child.type != "comment"][-1])


def field(node: Node, name: str) -> Node:
    """A child that the grammar requires."""
    child = node.child_by_field_name(name)
    assert child is not None, f"{node.type} has no {name}"
    return child


def parts(node: Node) -> list[Node]:
    """The children, less punctuation, keywords and comments."""
    return [child for child in node.named_children if not child.is_extra]


def token(node: Node, word: str) -> Node | None:
    """A keyword or a punctuation mark among the children."""
    return next((each for each in node.children if each.type == word and not each.is_named), None)


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    return node


def walk(root: Node, closed: Container[str] = ()) -> Iterator[Node]:
    """A node and all in it, in source order. Inner nodes of the `closed` types are not entered."""
    todo = [root]
    while todo:
        yield (node := todo.pop())
        if node is root or node.type not in closed:
            todo += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def function_name(node: Node) -> str:
    """Its own name, or that of the variable or property that it is written for."""
    name, parent = node.child_by_field_name("name"), node.parent
    if name is None and parent and parent.type != "arguments":
        places = (parent.child_by_field_name(key) for key in ("name", "key", "property", "left"))
        is_value = node in map(parent.child_by_field_name, ("value", "right"))
        name = next(filter(None, places), None) if is_value else None
    if name and name.type == "member_expression":
        name = field(name, "property")
    return text_of(name) if name and "identifier" in name.type else "<anonymous>"


def statement_of(node: Node) -> Node:
    """The innermost code around a node that has a `line` step of its own."""
    for each in (node, *ancestors(node)):
        parent = each.parent
        if parent is None or each.type.endswith(("_statement", "_declaration")):
            return each
        if parent.type == "arrow_function" and each == field(parent, "body"):
            return each
        if parent.type == "do_statement" and each == field(parent, "condition"):
            return each
    return node


def statement_line(node: Node) -> int:
    is_do = node.type == "do_statement"
    return line_of(field(node, "condition") if is_do else statement_of(node))
