"""Adds the hooks of statements, blocks, functions and the module.

In effect, `function f(a) { x = g(a) }` becomes

    function f(a) {
      const frame = enter(f, [a]);
      try { line(frame, 1); set(x = g(lend(a)), frame, "x", x) }
      catch (error) { fail(frame, error); throw error } finally { exit(frame) }
    }
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import dropwhile

from tree_sitter import Node

from tracer.node.rewrite.edits import HOOKS
from tracer.node.rewrite.expressions import Expressions, Frame
from tracer.node.rewrite.scopes import HOISTED, Scope, parameters_of, targets
from tracer.node.rewrite.typescript import UNTRACED
from tracer.trace.header import BLOCK, MODULE, Function
from tracer.trace.languages.javascript_syntax import (
    FUNCTIONS,
    end_of,
    field,
    function_name,
    line_of,
    parts,
    text_of,
    token,
    walk,
)

Extents = dict[int, Iterator[tuple[int, int, int]]]
"""For the functions of each line of the original text: the column, last line and end column."""

_NO_LINE = {
    *HOISTED,
    *("statement_block", "empty_statement", "import_statement", "try_statement"),
    *("while_statement", "do_statement"),  # Their tests have the line.
}


class Statements(Expressions):
    """Rewrites file number `file`, whose `functions` are numbered from `first`."""

    def __init__(self, source: bytes, root: Node, file: int, first: int, extents: Extents) -> None:
        super().__init__(source, root)
        self._extents = extents
        self._root, self._file, self._first = root, file, first
        self.functions: list[Function] = []
        self.methods |= dict.fromkeys(FUNCTIONS, self._function)
        self.methods |= {
            "statement_block": self._block,
            "variable_declarator": self._declarator,
            "using_declaration": self._using,
            "class_declaration": self._class,
            "class_body": self._class_body,
            "return_statement": self._return,
            "if_statement": self._if,
            "while_statement": self._while,
            "do_statement": self._while,
            "for_statement": self._for,
            "for_in_statement": self._for_each,
            "switch_statement": self._switch,
            "catch_clause": self._catch,
        }

    def module(self, task: str | None, prologue: str = "") -> bytes:
        """`task` names a module that awaits at its top level."""
        root = self._root
        statements = list(dropwhile(_is_directive, parts(root)))
        start = statements[0].start_byte if statements else root.end_byte
        with self._frame(root, MODULE, ()) as (frame, number):
            begin = f"{HOOKS}.module({number},{self._file},{json.dumps(task)})"
            self.edits.insert(start, "" if statements else "\n")
            self.add(start, f";{prologue}var {frame.handle}={begin};")
            self._statements(start, statements)
            self.edits.insert(root.end_byte, "\n")
            self.add(root.end_byte, f";{self.hook('exit')});{_declare(frame)}")
        return self.edits.result()

    # Scopes

    @contextmanager
    def _in(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        yield
        self.scope = outer

    @contextmanager
    def _frame(
        self, node: Node, name: str, parameters: Sequence[str]
    ) -> Iterator[tuple[Frame, int]]:
        scope = self.scope
        held = [v for v in scope.all_variables if not v.is_apart] or scope.variables.values()
        captured = tuple(dict.fromkeys(v.name for v in held if v.is_captured))
        captured += ("this",) * scope.uses_this
        line = 1 if name == MODULE else line_of(node)
        self.functions.append(Function(name, self._file, line, tuple(parameters), captured))
        slots = {name: slot for slot, name in enumerate(parameters)}
        self.frames.append(Frame(scope, f"{HOOKS}{len(self.frames)}", slots))
        yield self.frames[-1], self._first + len(self.functions) - 1
        self.frames.pop()

    @contextmanager
    def _own_scope(self, node: Node, at: int, bound: Sequence[str] = ()) -> Iterator[None]:
        """Open a scope in the trace for the current block, if it needs one."""
        if not self.scope.apart:
            yield
            return
        begin = self.hook("block", self._first + len(self.functions), f"[{','.join(bound)}]")
        with self._frame(node, BLOCK, bound) as (frame, _):
            self.add(at, f"const {frame.handle}={begin});")
            yield

    def _function(self, node: Node) -> None:
        body, scope, names = field(node, "body"), self.scopes[node.id], parameters_of(node)
        if UNTRACED in names or _redeclares_a_function(body):
            return
        extent = next(self._extents.get(line_of(node), iter(())), ())
        name = "static" if node.type == "class_static_block" else function_name(node)
        with self._in(scope):
            for child in node.named_children:
                if child != body:
                    self.visit(child)
            has_this = scope.uses_this and not (name == "constructor" and _is_derived(node))
            names = ["this"] * has_this + names
            site = (self._file, line_of(node), *(extent if name == "<anonymous>" else ()))
            arguments = f"{self._file},{self.frames[-1].handle},[{','.join(names)}]"
            if token(node, "async"):
                arguments += f",{json.dumps(name.strip('<>'))},{int(bool(token(node, '*')))}"
            with self._frame(node, name, names) as (frame, number):
                begin = f"{HOOKS}.enter(/*@{','.join(map(str, site))}*/{number},{arguments})"
                self._body(body, f"const {frame.handle}={begin};try{{")

    def _body(self, body: Node, begin: str) -> None:
        error = f"{HOOKS}error"
        end = f"}}catch({error}){{{self.hook('fail', error)});throw {error}}}"
        end += f"finally{{{self.hook('exit')})}}"
        if body.type == "statement_block":
            statements = list(dropwhile(_is_directive, parts(body)))
            start = statements[0].start_byte if statements else end_of(body) - 1
            self.add(start, f";{begin}")
            self._statements(start, statements)
            self.add(end_of(body) - 1, end + _declare(self.frames[-1]))
        else:
            self.add(body.start_byte, f"{{{begin}{self._line(body)};return {self.hook('give', '')}")
            self.visit(body)
            self.add(end_of(body), f"){end}{_declare(self.frames[-1])}}}")

    def _block(self, node: Node) -> None:
        with self._in(self.scopes[node.id]), self._own_scope(node, node.start_byte + 1):
            self._statements(node.start_byte + 1, parts(node))

    def _class_body(self, node: Node) -> None:
        """Fields are logged once all are set. The agent knows the user's classes by the mark."""
        self.children(node)
        fields = [each for each in parts(node) if each.type == "field_definition"]
        code = ""
        for start, is_static in ((f";#{HOOKS}=", False), (f";static #{HOOKS}static=", True)):
            names = [
                text_of(field(each, "property"))
                for each in fields
                if bool(token(each, "static")) == is_static
            ]
            private = "".join(f',"{name}",this.{name}' for name in names if name[0] == "#")
            if private or (names and _is_derived(node)):
                code += f"{start}{HOOKS}.fields(this{private})"
        self.add(end_of(node) - 1, code)

    # Statements

    def _line(self, node: Node) -> str:
        return self.hook("line", line_of(node)) + ")"

    def _logged(self, stored: Iterator[Node]) -> str:
        """An expression that logs what these targets hold."""
        return "0".join(self.stores(stored))

    def _statements(self, start: int, statements: list[Node]) -> None:
        declarations = (each.child_by_field_name("declaration") or each for each in statements)
        if hoisted := [field(each, "name") for each in declarations if each.type in HOISTED]:
            self.add(start, f"{self._logged(iter(hoisted))};")
        for statement in statements:
            if _has_line(statement):
                self.add(statement.start_byte, f"{self._line(statement)};")
            self.visit(statement)

    def _branch(self, node: Node) -> None:
        is_block = node.type == "statement_block"
        with nullcontext() if is_block else self.around(node, "{", "}"):
            self._statements(node.start_byte, [node])

    def _declarator(self, node: Node) -> None:
        """An empty pattern adds a step to a declaration, and no name."""
        self.children(node)
        kind = node.parent and node.parent.type
        has_value = node.child_by_field_name("value") or kind == "lexical_declaration"
        if has_value and kind != "using_declaration":
            self.add(end_of(node), f",{{}}={self._logged(targets(field(node, 'name')))}")

    def _using(self, node: Node) -> None:
        self.children(node)
        if node.parent and node.parent.type != "for_statement":
            self.add(end_of(node), f";{self._logged(field(d, 'name') for d in parts(node))};")
            if token(node, "await"):  # Disposed of first, this tells of the wait that follows.
                warning = f"{{[Symbol.dispose]:()=>{self.hook('iterate')})}}"
                self.add(end_of(node), f"using {HOOKS}using{end_of(node)}={warning};")

    def _class(self, node: Node) -> None:
        self.children(node)
        self.add(end_of(node), f";{self._logged(targets(field(node, 'name')))};")

    def _return(self, node: Node) -> None:
        if not self.scope.function.parent:  # CommonJS allows it at the top level.
            self.add(node.start_byte, f"{HOOKS}.exit({self.frames[0].handle});")
        else:
            for value in parts(node):
                self.wrap(value, self.hook("give", "("), "))")

    def _if(self, node: Node) -> None:
        self.visit(field(node, "condition"))
        self._branch(field(node, "consequence"))
        if otherwise := node.child_by_field_name("alternative"):
            self._branch(parts(otherwise)[0])

    def _while(self, node: Node) -> None:
        test = field(node, "condition")
        self.add(test.start_byte + 1, f"{self._line(test)},")
        self.visit(test)
        self._branch(field(node, "body"))

    def _for(self, node: Node) -> None:
        body = field(node, "body")
        with self._in(self.scopes[node.id]):
            if update := node.child_by_field_name("increment"):
                self.add(update.start_byte, f"{self._line(node)},")
            else:
                self.add((token(node, ")") or body).start_byte, self._line(node))
            for child in parts(node)[:-1]:
                self.visit(child)
            self._pass(node, body, "")

    def _for_each(self, node: Node) -> None:
        left, right, body = field(node, "left"), field(node, "right"), field(node, "body")
        with self._in(self.scopes[node.id]):
            begin = f"{self.hook('pass', line_of(node))});{self._logged(targets(left))};"
            self.visit(left)
            if token(node, "await"):
                self.wrap(right, self.hook("iterate", ""), ")")
                with self.around(body, "try{", f"}}finally{{{self.hook('iterate')})}}"):
                    self._pass(node, body, begin)
            else:
                self.visit(right)
                self._pass(node, body, begin)

    def _catch(self, node: Node) -> None:
        caught = node.child_by_field_name("parameter")
        with self._in(self.scopes[node.id]):
            if caught:
                self.visit(caught)
            stores = self._logged(targets(caught)) if caught else ""
            self._pass(node, field(node, "body"), f"{self._line(node)};{stores};")

    def _pass(self, node: Node, body: Node, begin: str) -> None:
        """One run of the body of a loop or a `catch`, whose header may have bound some names."""
        with (
            self.around(body, "{" + begin, "}"),
            self._own_scope(node, body.start_byte, self.scope.apart),
        ):
            self._statements(body.start_byte, [body])

    def _switch(self, node: Node) -> None:
        body = field(node, "body")
        self.add(node.start_byte, "{")
        self.visit(field(node, "value"))
        with self._in(self.scopes[body.id]), self._own_scope(node, node.start_byte):
            for case in parts(body):
                if value := case.child_by_field_name("value"):
                    self.visit(value)
                if statements := case.children_by_field_name("body"):
                    self._statements(statements[0].start_byte, statements)
        self.add(end_of(node), "}")


def _declare(frame: Frame) -> str:
    return f"var {','.join(frame.temporaries)};" if frame.temporaries else ""


def _is_directive(node: Node) -> bool:
    is_text = node.type == "expression_statement" and parts(node)[0].type == "string"
    return is_text or node.type == "hash_bang_line"


def _has_line(node: Node) -> bool:
    if node.type == "export_statement":
        inner = node.child_by_field_name("declaration") or node.child_by_field_name("value")
        return bool(inner and _has_line(inner))
    if node.type == "labeled_statement":
        return _has_line(field(node, "body"))
    return node.type not in _NO_LINE and not node.is_extra


def _is_derived(node: Node) -> bool:
    """Whether the class that a body or a member belongs to extends another."""
    body = node if node.type == "class_body" else node.parent
    return bool(body and body.parent and "class_heritage" in (p.type for p in parts(body.parent)))


def _redeclares_a_function(body: Node) -> bool:
    """A function's body may do that, but not the `try` block that it would become."""
    names = [text_of(field(each, "name")) for each in parts(body) if each.type in HOISTED]
    if not names:
        return False
    declarations = (each for each in walk(body, FUNCTIONS) if each.type == "variable_declaration")
    variables = {text_of(field(part, "name")) for each in declarations for part in parts(each)}
    return len(set(names) - variables) < len(names)
