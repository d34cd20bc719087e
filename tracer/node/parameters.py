"""What-if parameters of a JavaScript file: upper-case constants, and literal arguments.

A `Parameter` holds its values as Python source, whatever the language.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from tracer.node.rewrite.edits import Edits, Unreadable
from tracer.node.rewrite.instrument import as_javascript, first_error
from tracer.recording.limits import Limits
from tracer.runner.literal_arguments import named_arguments
from tracer.runner.program import Program, read_source
from tracer.trace.errors import TracerError
from tracer.trace.header import Parameter
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    field,
    function_name,
    is_typescript,
    line_of,
    parse,
    parts,
    text_of,
    token,
    walk,
)

_WORDS = {"true": True, "false": False, "null": None}
_WRAPPERS = ("as_expression", "satisfies_expression", "parenthesized_expression")
_CLASSES = ("class_declaration", "abstract_class_declaration", "class")


class _Literal(NamedTuple):
    parameter: Parameter
    start: int
    end: int


def find_parameters(program: Program) -> list[Parameter]:
    """Each is set to its default. A constant wins over an argument."""
    return [literal.parameter for literal in _literals(program)]


def apply(program: Program, parameters: Sequence[Parameter]) -> str:
    """The program's text, with the chosen values in place of the defaults."""
    values = {each.name: each.value for each in parameters if each.is_changed}
    edits = Edits(program.text.encode())
    for parameter, start, end in _literals(program):
        if value := values.get(parameter.name):
            try:
                edits.replace(start, end, json.dumps(ast.literal_eval(value)))
            except TypeError:
                raise TracerError(f"{parameter.flag} takes a JSON value, not {value}") from None
    return edits.result().decode()


@lru_cache(maxsize=8)
def _literals(program: Program) -> list[_Literal]:
    if not (root := _readable(program.path, program.text)):
        return []
    found: dict[str, _Literal] = {}
    candidates = [(name, node, 0) for name, node in _constants(root)]
    candidates += [(name, node, line_of(node)) for name, node in _arguments(root, program.path)]
    for name, node, line in candidates:
        parameter = Parameter(name, repr(_value(node)), repr(_value(node)), line)
        found.setdefault(parameter.flag, _Literal(parameter, node.start_byte, node.end_byte))
    return list(found.values())


def _readable(path: Path, text: str) -> Node | None:
    """A file's tree. What the grammar cannot read in a type does no harm, as types are erased."""
    root = parse(text.encode(), typescript=is_typescript(path.name))
    try:
        return (
            None if root.has_error and first_error(parse(as_javascript(path.name, text))) else root
        )
    except Unreadable:
        return None


def _value(node: Node) -> object:
    """The value that a literal spells. Anything else raises `ValueError` or `SyntaxError`."""
    text = text_of(node)
    match node.type:
        case kind if kind in _WORDS:
            return _WORDS[kind]
        case kind if kind in _WRAPPERS:
            return _value(parts(node)[0])
        case "number" | "unary_expression" | "string":
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            ast.literal_eval(repr(value))  # Refuses 1e999.
            return value
        case "array" if not re.search(r"[\[,]\s*,", text):
            return [_value(item) for item in parts(node)]
        case "object" if all(part.type == "pair" for part in parts(node)):
            return {_key(field(pair, "key")): _value(field(pair, "value")) for pair in parts(node)}
    raise ValueError(text)


def _key(node: Node) -> object:
    return text_of(node) if node.type == "property_identifier" else _value(node)


def _is_literal(node: Node) -> bool:
    try:
        _value(node)
    except (ValueError, SyntaxError, RecursionError):
        return False
    return True


def _constants(root: Node) -> Iterator[tuple[str, Node]]:
    for statement in parts(root):
        for node in parts(statement.child_by_field_name("declaration") or statement):
            if node.type == "variable_declarator" and (value := node.child_by_field_name("value")):
                name = field(node, "name")
                if name.type == "identifier" and text_of(name).isupper() and _is_literal(value):
                    yield text_of(name), value


def _arguments(root: Node, path: Path) -> list[tuple[str, Node]]:
    """Each literal with its name."""
    signatures = _Signatures(root, path)
    given: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)
    for call in walk(root):
        if call.type in ("call_expression", "new_expression"):
            for owner, parameter, value in signatures.bound(call):
                if _is_literal(value) and _snake_case(parameter).strip("_"):
                    given[_snake_case(owner), _snake_case(parameter)].append(value)
    return named_arguments(given, str)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower().strip("$#")


class _Signatures:
    """The functions, classes and methods of a file and of those that it imports by a path.

    A name that has several definitions could stand for any of them, and so has no signature.
    """

    def __init__(self, root: Node, path: Path) -> None:
        self._functions: dict[str, Node | None] = {}
        self._methods: dict[str, Node | None] = {}
        self._instances: set[str] = {"this"}
        for each in (root, *_imported(root, path)):
            self._read(each)

    def _read(self, root: Node) -> None:
        for node in walk(root):
            if node.type in FUNCTIONS or node.type in _CLASSES:
                known = self._methods if node.type == "method_definition" else self._functions
                name = function_name(node)
                known[name] = None if name in known else node
            elif node.type == "new_expression":
                self._instances.add(function_name(node))

    def bound(self, call: Node) -> Iterator[tuple[str, str, Node]]:
        """The function's name, a parameter's and its argument. `{ limit: 2 }` binds `limit`."""
        callee = call.child_by_field_name("function") or field(call, "constructor")
        name, known = text_of(callee), self._functions
        if callee.type == "member_expression":
            receiver = field(callee, "object")
            if receiver.type == "new_expression" or text_of(receiver) in {*self._instances, *known}:
                name, known = text_of(field(callee, "property")), self._methods
        arguments = call.child_by_field_name("arguments")
        if not (arguments and arguments.type == "arguments" and (function := known.get(name))):
            return
        for pattern, value in zip(_patterns(function), parts(arguments), strict=False):
            if value.type == "spread_element":
                break
            if pattern.type == "identifier":
                yield name, text_of(pattern), value
            elif pattern.type == "object_pattern" and value.type == "object":
                pairs = (part for part in parts(value) if part.type == "pair")
                yield from ((name, text_of(field(p, "key")), field(p, "value")) for p in pairs)


def _patterns(function: Node) -> Iterator[Node]:
    if function.type in _CLASSES:
        for member in parts(field(function, "body")):
            if member.type == "method_definition" and function_name(member) == "constructor":
                yield from _patterns(member)
    elif only := function.child_by_field_name("parameter"):
        yield only
    else:
        for each in parts(field(function, "parameters")):
            pattern = (
                each.child_by_field_name("pattern") or each.child_by_field_name("left") or each
            )
            if pattern.type != "this":
                yield pattern


def _imported(root: Node, path: Path) -> Iterator[Node]:
    nodes = (each for each in walk(root) if each.type == "string" and each.parent)
    specifiers = (
        text_of(each)[1:-1]
        for each in nodes
        if (parent := each.parent)
        and (token(parent, "import") or text_of(parent.prev_sibling) == "require")
    )
    for specifier in dict.fromkeys(each for each in specifiers if each.startswith(".")):
        spellings = (
            specifier,
            re.sub("js$", "ts", specifier),
            f"{specifier}.ts",
            f"{specifier}.js",
        )
        files = (path.parent / each for each in spellings if each.endswith(("js", "ts")))
        with suppress(OSError, StopIteration, TracerError):
            file = next(filter(Path.is_file, files))
            yield from filter(None, [_readable(file, read_source(file, Limits()))])
