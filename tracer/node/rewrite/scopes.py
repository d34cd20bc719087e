"""Finds which declaration each name refers to, and which scope of the trace holds it.

A trace has one scope for each call, and that holds the variables of the function's blocks too.
A block gets a scope of its own only where one name would stand for two live variables: when it
shadows another, or when closures keep the variable of each pass of a loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as with_default

from tree_sitter import Node

from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    LOOPS,
    field,
    parts,
    text_of,
    unwrapped,
)

_BLOCKS = {"statement_block", "switch_body", "catch_clause", "for_statement", "for_in_statement"}
_NAMES = {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"}
HOISTED = ("function_declaration", "generator_function_declaration")


@dataclass(eq=False)
class Variable:
    name: str
    scope: Scope
    is_captured: bool = False
    is_apart: bool = False
    """Whether its block holds it, and not its function."""

    @property
    def shadows(self) -> bool:
        """Whether it hides another variable that its function has, or uses."""
        hidden = self.scope.parent and self.scope.parent.find(self.name)
        function = self.scope.function
        return bool(hidden and hidden.scope.function is function) or self.name in function.captures


@dataclass(eq=False)
class Scope:
    parent: Scope | None
    is_function: bool
    repeats: bool = False
    """Whether it is in a loop of its function."""
    variables: dict[str, Variable] = with_default(default_factory=dict)
    all_variables: list[Variable] = with_default(default_factory=list)
    """For a function, those of its blocks too."""
    captures: set[str] = with_default(default_factory=set)
    """For a function, the outer variables that it or a function in it uses."""
    uses_this: bool = False

    @property
    def function(self) -> Scope:
        return self if self.is_function or not self.parent else self.parent.function

    @property
    def apart(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.is_apart]

    def declare(self, name: str) -> Variable:
        if name not in self.variables:
            self.variables[name] = Variable(name, self)
            self.function.all_variables.append(self.variables[name])
        return self.variables[name]

    def find(self, name: str) -> Variable | None:
        return self.variables.get(name) or (self.parent.find(name) if self.parent else None)


def targets(pattern: Node) -> Iterator[Node]:
    """The names and the properties that a declaration or an assignment stores to."""
    match (pattern := unwrapped(pattern)).type:
        case "object_pattern" | "array_pattern" | "rest_pattern" | "formal_parameters":
            for part in parts(pattern):
                yield from targets(part)
        case "pair_pattern":
            yield from targets(field(pattern, "value"))
        case "assignment_pattern" | "object_assignment_pattern":
            yield from targets(field(pattern, "left"))
        case _:
            yield pattern


def parameters_of(function: Node) -> list[str]:
    found = function.child_by_field_name("parameters") or function.child_by_field_name("parameter")
    return list(dict.fromkeys(map(text_of, targets(found)))) if found else []


def find_scopes(root: Node) -> dict[int, Scope]:
    """By the `id` of the node that opens each."""
    finder = _Finder(root)
    for name, scope in finder.uses:
        variable, user = scope.find(name), scope.function
        while variable and user.parent and user is not variable.scope.function:
            variable.is_captured = True
            user.captures.add(name)
            user = user.parent.function
    for function in finder.scopes.values():
        times = Counter(variable.name for variable in function.all_variables)
        for variable in function.all_variables:
            has_twins = variable.scope.repeats or times[variable.name] > 1
            if variable.scope is not function:
                variable.is_apart = variable.shadows or (variable.is_captured and has_twins)
    return finder.scopes


class _Finder:
    def __init__(self, root: Node) -> None:
        self.scopes = {root.id: (module := Scope(None, is_function=True))}
        self.uses: list[tuple[str, Scope]] = []
        self._children(root, module, module)

    def _children(self, node: Node, scope: Scope, owner: Scope, repeats: bool = False) -> None:
        for child in node.named_children:
            self._visit(child, scope, owner, repeats)

    def _visit(self, node: Node, scope: Scope, owner: Scope, repeats: bool) -> None:
        """`owner` is the function whose `this` is in force."""
        kind = node.type
        if kind in _NAMES:
            self.uses.append((text_of(node), scope))
        elif kind == "this":
            owner.uses_this = True
        elif kind in HOISTED or kind == "class_declaration":
            scope.declare(text_of(field(node, "name")))
        elif kind == "variable_declarator":
            is_var = node.parent and node.parent.type == "variable_declaration"
            self._declare(scope.function if is_var else scope, field(node, "name"))
        elif kind == "field_definition":
            owner = Scope(None, is_function=True)
        elif kind == "import_clause":
            return
        if kind in FUNCTIONS:
            self._function(node, scope, owner)
            return
        repeats |= kind in LOOPS
        if kind in _BLOCKS:
            scope = self.scopes[node.id] = Scope(scope, is_function=False, repeats=repeats)
            if keyword := node.child_by_field_name("kind"):
                is_var = keyword.type == "var"
                self._declare(scope.function if is_var else scope, field(node, "left"))
            elif caught := node.child_by_field_name("parameter"):
                self._declare(scope, caught)
        self._children(node, scope, owner, repeats)

    def _function(self, node: Node, outer: Scope, owner: Scope) -> None:
        scope = self.scopes[node.id] = Scope(outer, is_function=True)
        owner = owner if node.type == "arrow_function" else scope
        for name in parameters_of(node):
            scope.declare(name)
        for child in node.named_children:
            if child.type == "statement_block":
                self._children(child, scope, owner)
            else:
                self._visit(child, scope, owner, False)

    def _declare(self, scope: Scope, pattern: Node) -> None:
        for name in targets(pattern):
            scope.declare(text_of(name))
