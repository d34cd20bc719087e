"""What the source says about a line, for the findings."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise, takewhile

from tree_sitter import Node

from tracer.node.rewrite.instrument import as_javascript
from tracer.trace.header import Source
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    LOOPS,
    ancestors,
    field,
    function_name,
    is_await,
    line_of,
    parse,
    parts,
    statement_line,
    text_of,
    token,
    unwrapped,
    walk,
)

_CHOICES = ("if_statement", "ternary_expression")
_NOTED = {"call_expression", "new_expression", "import_statement", *_CHOICES, *LOOPS}
_EXITS = ("break_statement", "return_statement")
_SIZES = ("length", "size")
_ORDERINGS = ("<", "<=", ">", ">=")


class Outline:
    """Its lines are those of the trace: a statement is known by the line on which it starts."""

    def __init__(self, source: Source) -> None:
        self._nodes: defaultdict[int, list[Node]] = defaultdict(list)
        for node in walk(parse(as_javascript(source.path, source.text))):
            if node.type in _NOTED or is_await(node):
                self._nodes[statement_line(node)].append(node)

    def callees(self, line: int) -> list[Node]:
        return [
            unwrapped(node.child_by_field_name("function") or field(node, "constructor"))
            for node in self._nodes[line]
            if node.type in ("call_expression", "new_expression")
        ]

    def loops(self, line: int) -> list[Node]:
        """Those whose header is the line."""
        return [node for node in self._nodes[line] if node.type in LOOPS]

    def chooses(self, line: int) -> bool:
        return any(node.type in _CHOICES for node in self._nodes[line])

    def can_finish(self, line: int) -> bool:
        """Whether a line heads a loop that waits and has a way out, or tests against a bound."""
        return any(
            can_end(node) and any(map(is_await, walk(node, FUNCTIONS))) and not _is_flagged(node)
            if node.type in LOOPS
            else node.type in _CHOICES and _tests_a_bound(field(node, "condition"))
            for node in self._nodes[line]
        )

    def timer_imports(self) -> set[str]:
        return {
            text_of(name)
            for nodes in list(self._nodes.values())
            for node in nodes
            if node.type == "import_statement" and "timers" in text_of(field(node, "source"))
            for name in walk(node)
            if name.type == "identifier"
        }

    def idles(self, line: int) -> bool:
        """Whether a wait on this line is in a loop that only an event can end."""
        return any(map(_is_in_open_loop, self._waits(line)))

    def is_runner(self, line: int) -> bool:
        """Whether a wait on this line idles, in a loop whose end nothing counts on."""
        return any(_is_in_open_loop(wait) and not _must_end(wait) for wait in self._waits(line))

    def _waits(self, line: int) -> list[Node]:
        return [node for node in self._nodes[line] if is_await(node) or token(node, "await")]


def can_end(code: Node) -> bool:
    """Whether a loop has a way out."""
    test = code.child_by_field_name("condition")
    is_endless = test is not None and unwrapped(test).type in ("true", "number", "empty_statement")
    return not is_endless or any(node.type in _EXITS for node in walk(code, FUNCTIONS))


def _is_in_open_loop(wait: Node) -> bool:
    around = _around(wait)
    function = around[-1].parent
    return any(map(_is_open, around)) or bool(function and _ends_by_calling_itself(function))


def _around(node: Node) -> list[Node]:
    """A node and those that it is in, up to the body of its function."""
    return [node, *takewhile(lambda each: each.type not in FUNCTIONS, ancestors(node))]


def _must_end(wait: Node) -> bool:
    """Whether the loop around a wait only holds up the code that follows it."""
    around = _around(wait)
    loops, function = [*filter(_is_open, around)], around[-1].parent
    if not (loops and function and can_end(loops[-1])) or _ends_by_calling_itself(function):
        return False
    rest = around[around.index(loops[-1]) :]
    is_followed = any(
        parent.type == "statement_block" and node != parts(parent)[-1]
        for node, parent in pairwise(rest)
    )
    is_inline = bool(function.parent and function.parent.type == "parenthesized_expression")
    return is_followed and (is_inline or _only_waits(loops[-1]))


def _only_waits(loop: Node) -> bool:
    """As `while (!ready) await once(bus, "change")` does. A runner also uses what it gets."""
    body = field(loop, "body")
    statements = parts(body) if body.type == "statement_block" else [body]
    return (
        loop.type != "for_in_statement"
        and len(statements) == 1
        and statements[0].type == "expression_statement"
        and is_await(parts(statements[0])[0])
    )


def _is_open(loop: Node) -> bool:
    """A loop that counts, or that works through a collection, is bound to end."""
    if loop.type == "for_in_statement":
        return bool(token(loop, "await"))
    if loop.type not in LOOPS:
        return False
    return not _compares(field(loop, "condition"))


def _is_flagged(loop: Node) -> bool:
    """Whether only its test, a flag that other code sets, can end a loop."""
    return _is_open(loop) and not any(node.type in _EXITS for node in walk(loop, FUNCTIONS))


def _tests_a_bound(test: Node) -> bool:
    """`++n === 1000` does, and `n % 2 === 0` does not."""
    code = text_of(test)
    return "%" not in code and (_compares(test) or "==" in code)


def _compares(test: Node) -> bool:
    """Whether a test measures progress, by a size or against a bound."""
    operators = (text_of(node.child_by_field_name("operator")) for node in walk(test))
    return any(text_of(node) in _SIZES for node in walk(test)) or any(
        operator in _ORDERINGS for operator in operators
    )


def _ends_by_calling_itself(function: Node) -> bool:
    last = (parts(field(function, "body")) or [function])[-1]
    calls = (node for node in walk(last) if node.type == "call_expression")
    names = (text_of(field(call, "function")).removeprefix("this.") for call in calls)
    return line_of(last) > line_of(function) and function_name(function) in names
