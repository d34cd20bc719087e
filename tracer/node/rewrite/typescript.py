"""Turns TypeScript into JavaScript, line for line. Types are erased, and never checked."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cached_property

from tree_sitter import Node

from tracer.node.rewrite.edits import HOOKS, Edits, Unreadable
from tracer.node.rewrite.scopes import targets
from tracer.trace.languages.javascript_syntax import (
    end_of,
    field,
    parse,
    parts,
    plainer,
    text_of,
    token,
    walk,
)

UNTRACED = f"{HOOKS}untraced"
"""The last parameter of a function that is written here, and so has no lines of the user's."""

_TYPES = {
    *("type_annotation", "type_parameters", "type_arguments", "implements_clause"),
    *("asserts_annotation", "type_predicate_annotation"),
    *("accessibility_modifier", "override_modifier"),
}
_TYPE_DECLARATIONS = {
    *("interface_declaration", "type_alias_declaration", "ambient_declaration"),
    *("function_signature", "method_signature", "abstract_method_signature", "index_signature"),
}
_MARKED = {
    *("required_parameter", "optional_parameter", "variable_declarator", "non_null_expression"),
    *("public_field_definition", "method_definition", "abstract_class_declaration"),
}
_MARKS = {"?", "!", "readonly", "abstract", "accessor"}
"""What only TypeScript has in the `_MARKED` nodes."""
_AROUND = ("export_statement", "expression_statement")
_ENDED_BY_A_LINE = {
    *("expression_statement", "lexical_declaration", "variable_declaration"),
    *("return_statement", "throw_statement", "public_field_definition"),
}


def erase_types(source: bytes) -> bytes:
    return _Eraser(plainer(source)).result()


class _Eraser:
    def __init__(self, source: bytes) -> None:
        self._root = parse(source, typescript=True)
        self._edits = Edits(source)
        self._methods: dict[str, Callable[[Node], None]] = {
            "as_expression": self._cast,
            "satisfies_expression": self._cast,
            "type_assertion": self._prefix_cast,
            "arrow_function": self._arrow,
            "formal_parameters": self._parameters,
            "class_body": self._class_body,
            "enum_declaration": self._enum,
            "internal_module": self._namespace,
            "module": self._namespace,
            "import_statement": self._import,
            "import_alias": self._alias,
            "export_statement": self._export,
        }

    def result(self) -> bytes:
        self._visit(self._root)
        return self._edits.result()

    def _visit(self, node: Node) -> None:
        kind = node.type
        if kind in _TYPES:
            self._edits.remove(node)
        elif self._is_only_a_type(node):
            self._edits.remove(node, ";")
        elif node.is_error or node.is_missing:
            raise Unreadable(node, "tracer cannot read this as TypeScript")
        elif node.is_named:
            self._methods.get(kind, self._children)(node)

    def _children(self, node: Node) -> None:
        is_marked = node.type in _MARKED
        for child in node.children:
            if is_marked and not child.is_named and child.type in _MARKS:
                self._edits.remove(child)
            else:
                self._visit(child)
        # Without its last type, a statement could run on into the next line.
        if node.type in _ENDED_BY_A_LINE and not token(node, ";"):
            self._edits.insert(end_of(node), ";")

    def _is_only_a_type(self, node: Node) -> bool:
        match node.type:
            case "public_field_definition":
                return bool(token(node, "declare") or token(node, "abstract"))
            case "internal_module" | "module":
                return all(map(self._is_only_a_type, parts(field(node, "body"))))
            case "expression_statement":
                return self._is_only_a_type(parts(node)[0])
            case "import_statement" | "export_statement":
                declaration = node.child_by_field_name("declaration")
                if value := node.child_by_field_name("value"):
                    return text_of(value) in self._type_names
                is_marked = (
                    text_of(node.children[1]) == "type" and not node.children[1].named_children
                )
                return is_marked or bool(declaration and self._is_only_a_type(declaration))
        return node.type in _TYPE_DECLARATIONS

    # Expressions and functions

    def _cast(self, node: Node) -> None:
        self._visit(value := parts(node)[0])
        self._edits.replace(end_of(value), end_of(node))

    def _prefix_cast(self, node: Node) -> None:
        cast, value = parts(node)
        self._edits.remove(cast, "(")
        self._visit(value)
        self._edits.insert(end_of(node), ")")

    def _arrow(self, node: Node) -> None:
        """No line may break before `=>`, nor after `async` or `return`, so the brackets move."""
        if parameters := node.child_by_field_name("parameters"):
            first = node.child_by_field_name("type_parameters") or parameters
            self._edits.replace(first.start_byte, parameters.start_byte + 1, "(")
            self._parameters(parameters)
            arrow = token(node, "=>") or parameters
            self._edits.replace(end_of(parameters) - 1, arrow.start_byte)
            self._edits.insert(arrow.start_byte, ")")
        self._visit(field(node, "body"))

    def _parameters(self, node: Node) -> None:
        for child in node.children:
            if text_of(child.child_by_field_name("pattern")) == "this":
                comma = token(node, ",") or child
                self._edits.replace(child.start_byte, max(end_of(comma), end_of(child)))
            else:
                self._visit(child)

    def _class_body(self, node: Node) -> None:
        """A parameter property becomes a field, which the constructor sets as soon as it can."""
        for method in parts(node):
            name = text_of(method.child_by_field_name("name"))
            if method.type != "method_definition" or name != "constructor":
                continue
            names = [
                text_of(field(parameter, "pattern"))
                for parameter in parts(field(method, "parameters"))
                if token(parameter, "readonly") or parts(parameter)[0].type.endswith("_modifier")
            ]
            body = field(method, "body")
            supers = (
                each for each in parts(body) if text_of(each).startswith(("super(", "super "))
            )
            at = next((end_of(each) for each in supers), body.start_byte + 1)
            if names:
                self._edits.insert(node.start_byte + 1, "".join(f"{n};" for n in names))
                self._edits.insert(at, ";" + ",".join(f"this.{n}={n}" for n in names) + ";")
        self._children(node)

    # Declarations that leave code behind

    def _enum(self, node: Node) -> None:
        name, body = text_of(field(node, "name")), field(node, "body")
        used = {text_of(each) for each in walk(body) if each.type == "identifier"}
        value, done = f"{HOOKS}value", node.start_byte
        code = f"{self._declaration(node)}{name}=(({name},{UNTRACED})=>{{let {value}=-1;"
        for member in parts(body):
            label = text_of(member.child_by_field_name("name") or member)
            key = label if label[0] in "'\"" else json.dumps(label)
            if written := member.child_by_field_name("value"):
                self._edits.replace(done, written.start_byte, f"{code}{value}=")
                self._visit(written)
                done, code = end_of(written), ";"
            else:
                code += f"{value}++;"
            code += f'{name}[{key}]={value};if(typeof {value}!="string"){name}[{value}]={key};'
            code += f"const {label}={value};" * (label in used and label != name)
        self._edits.replace(done, end_of(node), f"{code}return {name}}})({name}??{{}});")

    def _namespace(self, node: Node) -> None:
        (name, *inner), body = text_of(field(node, "name")).split("."), field(node, "body")
        own, path = [name, *inner][-1], f"{name}??={{}}"
        for part in inner:
            path = f"({path}).{part}??={{}}"
        start = f"{self._declaration(node)}{name};(({own})=>"
        self._edits.replace(node.start_byte, body.start_byte, start)
        for child in parts(body):
            declaration = child.child_by_field_name("declaration")
            if declaration is None or self._is_only_a_type(child):
                self._visit(child)
                continue
            self._edits.replace(child.start_byte, declaration.start_byte)
            self._visit(declaration)
            stores = (_exported(own, each, declaration) for each in _declared_by(declaration))
            self._edits.insert(end_of(child), "".join(stores))
        self._edits.insert(end_of(node), f")({path});")

    def _declaration(self, node: Node) -> str:
        """An enum or a namespace declares its name, unless it merges with what came before."""
        statement = node.parent if node.parent and node.parent.type in _AROUND else node
        name, earlier = _declared_by(node)[0], statement.prev_named_sibling
        while earlier:
            other = _declaration_in(earlier)
            if name in _declared_by(other) and not self._is_only_a_type(other):
                self._edits.replace(statement.start_byte, node.start_byte, ";")
                return ""
            earlier = earlier.prev_named_sibling
        return "var "

    # Modules

    def _import(self, node: Node) -> None:
        """As in `tsc`, a name that is only used as a type is not imported."""
        clause = parts(node)[0]
        if clause.type == "import_require_clause":
            self._edits.remove(node.children[0], "const")
            self._edits.insert(end_of(node), ";")
        if clause.type != "import_clause":
            return
        kept, is_bare = [], True
        for part in parts(clause):
            items = parts(part) if part.type == "named_imports" else [part]
            used = [text_of(i) for i in items if text_of(_last_name(i)) in self._value_names]
            is_bare &= not items
            if used:
                kept.append("{" + ",".join(used) + "}" if part.type == "named_imports" else used[0])
        if kept:
            self._edits.remove(clause, " ".join(["", *",".join(kept).split(), ""]))
        elif not is_bare:
            self._edits.remove(node, ";")

    def _alias(self, node: Node) -> None:
        self._edits.remove(node.children[0], "var")

    def _export(self, node: Node) -> None:
        if token(node, "="):
            self._edits.remove(node.children[0], "module.exports")
        if (clause := parts(node)[0]).type != "export_clause":
            self._children(node)
            return
        types = () if node.child_by_field_name("source") else self._type_names
        kept = (
            " ".join(text_of(each).split())
            for each in parts(clause)
            if not token(each, "type") and text_of(field(each, "name")) not in types
        )
        self._edits.replace(clause.start_byte + 1, end_of(clause) - 1, ",".join(kept))

    @cached_property
    def _value_names(self) -> set[str]:
        closed = {*_TYPES, *_TYPE_DECLARATIONS, "import_statement", "nested_type_identifier"}
        nodes = walk(self._root, closed | {"type_query"})
        kinds = ("identifier", "shorthand_property_identifier")
        return {
            text_of(node)
            for node in nodes
            if node.type in kinds and not (node.parent and token(node.parent, "type"))
        }

    @cached_property
    def _type_names(self) -> set[str]:
        """The names at the top level that stand for a type, and for no value."""
        types: set[str] = set()
        values: set[str] = set()
        for statement in parts(self._root):
            node = statement.child_by_field_name("declaration") or statement
            if node.type == "import_statement":
                for each in walk(node):
                    is_typed = token(node, "type") or (each.parent and token(each.parent, "type"))
                    if each.type == "identifier" and is_typed:
                        types.add(text_of(each))
            else:
                (types if node.type in _TYPE_DECLARATIONS else values).update(_declared_by(node))
        return types - values


def _last_name(node: Node) -> Node:
    return (parts(node) or [node])[-1]


def _declaration_in(statement: Node) -> Node:
    return _last_name(statement) if statement.type in _AROUND else statement


def _exported(namespace: str, name: str, declaration: Node) -> str:
    """A variable can change inside its namespace or outside it, and both must see that."""
    if not (token(declaration, "let") or token(declaration, "var")):
        return f";{namespace}.{name}={name};"
    new = f"{HOOKS}value"
    access = f"get:({UNTRACED})=>{name},set:({new},{UNTRACED})=>{name}={new}"
    return f';Object.defineProperty({namespace},"{name}",{{enumerable:true,{access}}});'


def _declared_by(node: Node) -> list[str]:
    if name := node.child_by_field_name("name"):
        return [text_of(name).partition(".")[0]]
    declarators = (each for each in parts(node) if each.type == "variable_declarator")
    return [text_of(name) for each in declarators for name in targets(field(each, "name"))]
