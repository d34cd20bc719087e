"""Adds the hooks of expressions: stores, awaits, yields and the arguments of calls."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import field as with_default

from tree_sitter import Node

from tracer.node.rewrite.edits import HOOKS, Edits, Unreadable
from tracer.node.rewrite.scopes import Scope, find_scopes, targets
from tracer.trace.languages.javascript_syntax import (
    ancestors,
    end_of,
    field,
    is_await,
    parts,
    text_of,
    token,
    walk,
)

_PROPERTIES = ("member_expression", "subscript_expression")
_LENT = {
    *_PROPERTIES,
    *("identifier", "this", "object", "array", "call_expression", "new_expression"),
    "ternary_expression",
}
"""The arguments that may be, or hold, an object of the program's."""
_READERS = {"console", "Math", "JSON", "Promise", "Array", "Object", "Number", "String", "Reflect"}
"""Built-ins that change no argument, or that the agent watches itself."""


@dataclass
class Frame:
    """A scope of the trace. The code in it reaches it through the variable `handle`."""

    scope: Scope
    handle: str
    slots: dict[str, int]
    """Numbers its variables, the parameters first."""
    temporaries: list[str] = with_default(default_factory=list)


class Expressions:
    """Only ever inserts text, between marks by which the agent can give a function's source back.

    A hook that wraps an expression returns that expression's value, so no turn is added.
    """

    def __init__(self, source: bytes, root: Node) -> None:
        self.edits = Edits(source)
        self.scopes = find_scopes(root)
        self.scope = self.scopes[root.id]
        self.frames: list[Frame] = []
        self.methods: dict[str, Callable[[Node], None]] = {
            "assignment_expression": self._assignment,
            "augmented_assignment_expression": self._assignment,
            "update_expression": self._assignment,
            "unary_expression": self._unary,
            "await_expression": self._unary,
            "yield_expression": self._yield,
            "call_expression": self._call,
            "new_expression": self._call,
            "member_expression": self._property,
            "subscript_expression": self._property,
            "decorator": self._refuse,
            "jsx_element": self._refuse,
            "jsx_self_closing_element": self._refuse,
        }
        self._kept: dict[int, tuple[str, str]] = {}
        """For a property that is stored to, the temporaries for its object and its key."""

    def visit(self, node: Node) -> None:
        self.methods.get(node.type, self.children)(node)

    def children(self, node: Node) -> None:
        for child in node.named_children:
            self.visit(child)

    def add(self, at: int, code: str) -> None:
        self.edits.insert(at, f" /*<*/{code}/*>*/")

    @contextmanager
    def around(self, node: Node, before: str, after: str) -> Iterator[None]:
        self.add(node.start_byte, before)
        yield
        self.add(end_of(node), after)

    def wrap(self, node: Node, before: str, after: str) -> None:
        with self.around(node, before, after):
            self.visit(node)

    def hook(self, name: str, *arguments: object) -> str:
        """The start of a call of the agent, from the innermost frame, without its last bracket."""
        return f"{HOOKS}.{name}({','.join([self.frames[-1].handle, *map(str, arguments)])}"

    # Stores

    def stores(self, stored: Iterable[Node]) -> tuple[str, str]:
        """The code to put before and after an expression, to log what these targets then hold."""
        hooks = list(filter(None, map(self._store, stored)))
        before = "".join(f"{HOOKS}.{name}(" for name, _ in reversed(hooks))
        return before, "".join(f",{arguments})" for _, arguments in hooks)

    def _store(self, target: Node) -> tuple[str, str] | None:
        if target.type not in _PROPERTIES:
            return self._variable(text_of(target))
        holder, key = field(target, "object"), target.child_by_field_name("property")
        if any(each.type == "optional_chain" for each in walk(holder)):
            return None  # Brackets around `a?.b` would end its short cut.
        owner = "this" if holder.type in ("this", "super") else self._temporary()
        name = json.dumps(text_of(key)) if key else self._temporary()
        self._kept[target.id] = owner, name
        if key and key.type == "private_property_identifier":
            is_field = _is_field(text_of(key), target)
            return ("hide", f"{owner},{name},{owner}.{text_of(key)}") if is_field else None
        return "put", f"{owner},{name}"

    def _variable(self, name: str) -> tuple[str, str] | None:
        if not name.replace("$", "_").isidentifier():
            return None
        variable = self.scope.find(name) or self.frames[0].scope.declare(name)
        homes = [variable.scope] * variable.is_apart
        # The header of a loop runs outside the scope of each pass.
        homes += [variable.scope.function] * (variable.scope.is_function or not variable.shadows)
        frames = (frame for home in homes for frame in self.frames if frame.scope is home)
        return self._set(frame, name) if (frame := next(frames, None)) else None

    def _set(self, frame: Frame, name: str) -> tuple[str, str]:
        slot = frame.slots.setdefault(name, len(frame.slots))
        return "set", f"{frame.handle},{slot},{json.dumps(name)},{name}"

    def _temporary(self) -> str:
        frame = next(frame for frame in reversed(self.frames) if frame.scope.is_function)
        frame.temporaries.append(f"{frame.handle}_{len(frame.temporaries)}")
        return frame.temporaries[-1]

    def _assignment(self, node: Node) -> None:
        left = node.child_by_field_name("left") or field(node, "argument")
        with self.around(node, *self.stores(targets(left))):
            self.children(node)

    def _property(self, node: Node) -> None:
        if node.id not in self._kept:
            self.children(node)
            return
        owner, key = self._kept.pop(node.id)
        if owner != "this":
            self.wrap(field(node, "object"), f"({owner}=", ")")
        if index := node.child_by_field_name("index"):
            self.wrap(index, f"{key}=(", ")")

    # Suspensions

    def _unary(self, node: Node) -> None:
        operand = parts(node)[0]
        if is_await(node):
            with self.around(node, self.hook("back", ""), ")"):
                self.wrap(operand, self.hook("wait", ""), ")")
        elif token(node, "delete"):
            deleted = [each for each in targets(operand) if each.type in _PROPERTIES]
            with self.around(node, *self.stores(deleted)):
                self.visit(operand)
        else:
            self.visit(operand)

    def _yield(self, node: Node) -> None:
        with self.around(node, self.hook("back", ""), ")"):
            if operands := parts(node):
                self.wrap(operands[0], self.hook("pause", ""), ")")
            else:
                self.add(end_of(node), self.hook("pause") + ")")

    # Calls

    def _call(self, node: Node) -> None:
        callee = node.child_by_field_name("function") or field(node, "constructor")
        listed = node.child_by_field_name("arguments")
        if not listed or listed.type != "arguments":
            self.children(node)
        elif callee.type == "import":
            with self.around(node, f"{HOOKS}.imported(", ")"):
                specifier, *options = parts(listed)
                self.wrap(specifier, f"{HOOKS}.importing(", ")")
                for each in options:
                    self.visit(each)
        elif callee.type == "super" and (frame := self._constructor_frame()):
            with self.around(node, f"{HOOKS}.set(", f",{self._set(frame, 'this')[1]})"):
                self._arguments(callee, parts(listed))
        else:
            self.visit(callee)
            self._arguments(callee, parts(listed))

    def _constructor_frame(self) -> Frame | None:
        return next((frame for frame in reversed(self.frames) if frame.scope.uses_this), None)

    def _arguments(self, callee: Node, arguments: list[Node]) -> None:
        """Untraced code may change what it is given. And `resolve(promise)` queues a job."""
        owner = text_of(callee.child_by_field_name("object") or callee)
        is_reader = owner in _READERS and not self.scope.find(owner)
        may_resolve = callee.type == "identifier" and len(arguments) == 1 and self.scope.find(owner)
        for argument in arguments:
            if argument.type in _LENT and not is_reader:
                self.wrap(argument, f"{HOOKS}.lend(", f",{owner})" if may_resolve else ")")
            else:
                self.visit(argument)

    def _refuse(self, node: Node) -> None:
        raise Unreadable(node, f"Node runs no {'decorators' if node.type[0] == 'd' else 'JSX'}")


def _is_field(name: str, node: Node) -> bool:
    """Whether a private name is a field's. Reading any other could call a getter."""
    for body in ancestors(node):
        for member in parts(body) if body.type == "class_body" else ():
            if name in (text_of(member.child_by_field_name(key)) for key in ("name", "property")):
                return member.type == "field_definition"
    return False
