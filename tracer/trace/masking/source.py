"""Finds the secrets in source. A literal that never ran, or went to a library, is in no step."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from tracer.trace.header import MODULE
from tracer.trace.masking import names
from tracer.trace.masking.names import CERTAIN, LIKELY, POSSIBLE, Secrecy, secrecy_of
from tracer.trace.masking.shapes import Span
from tracer.trace.masking.texts import secrets_in, unlabelled

MEMBER = "."  # In the place of a function, for the attribute or key of `password=self.x`.
_TEXT = re.compile(r"""(?s)#([^\r\n]*)|('''|\"\"\"|'|")((?:\\.|(?!\2).)*+)\2""")
_LOGIN = r"login|\w*(?:Basic|Digest|Proxy)Auth"  # These take a user and a password.
_UNPARSABLE = SyntaxError, ValueError, RecursionError, MemoryError


class SourceScan:
    def __init__(self, text: str) -> None:
        self.spans: list[Span] = unlabelled(text)
        self.identifiers: set[str] = set()
        self.aliases: set[tuple[str, str]] = set()
        """A function, and a variable that it passes on as a secret: the `x` of `password=x`."""
        if not (names.has_hint(text) or "login(" in text):
            return
        self._text, self._lines = text, text.encode(errors="replace").splitlines(keepends=True)
        self._starts = [0, *accumulate(len(line.decode()) for line in self._lines)]
        for at, inside in self._texts(0, len(text)):
            self.spans += ((at + start, at + end) for start, end in secrets_in(inside))
        nodes: list[tuple[ast.AST, str]] = []
        with suppress(*_UNPARSABLE), warnings.catch_warnings(action="ignore"):
            nodes.append((ast.parse(text), MODULE))
        for node, function in nodes:
            if isinstance(node, ast.Name | ast.Attribute):
                self.identifiers.add(_name_of(node))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                function = node.name
            for name, value in _bindings(node):
                if names.is_login(name) and isinstance(value, ast.Tuple | ast.List) and value.elts:
                    name, value = "password", value.elts[-1]
                self._hold(value, secrecy_of(name), function)
            items = node.args if isinstance(node, ast.Call) else getattr(node, "elts", ())
            for item, value in pairwise(items):
                if type(item) is ast.Constant and not (name := _name_of(value)).startswith("-"):
                    secrecy = names.secrecy_after(_name_of(item), name, len(items) == 2)
                    self._hold(value, secrecy, function)
            nodes += ((child, function) for child in ast.iter_child_nodes(node))

    def _hold(self, value: ast.AST | None, secrecy: Secrecy, function: str) -> None:
        parts = [(value, secrecy)] if value and secrecy else []
        for part, secrecy in parts:
            if isinstance(part, ast.Constant | ast.JoinedStr):
                start = self._offset(part.lineno, part.col_offset)
                end = self._offset(part.end_lineno or 0, part.end_col_offset or 0)
                covers = (secrecy if type(part) is ast.Constant else POSSIBLE).covers
                self.spans += ((at, at + len(t)) for at, t in self._texts(start, end) if covers(t))
            elif secrecy is CERTAIN and (name := _name_of(part)) and secrecy_of(name) < LIKELY:
                owners = (function, MODULE) if type(part) is ast.Name else (MEMBER,)
                self.aliases.update((owner, name) for owner in owners)
            # The prompt in `input("Password: ")` is only near a secret, so its shape has to decide.
            own = [(each, secrecy) for each in _own_parts(part)]
            parts += own or [(child, POSSIBLE) for child in ast.iter_child_nodes(part)]

    def _texts(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """The inside of each string and comment, and where it starts."""
        for found in _TEXT.finditer(self._text, start, end):
            yield found.start(group := 3 if found[2] else 1), found[group]

    def _offset(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1][:byte].decode(errors="ignore"))


def _bindings(node: ast.AST) -> Iterable[tuple[str, ast.expr | None]]:
    """Each name that a piece of syntax gives to a value."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return zip(map(_name_of, targets), values, strict=False)
        case ast.Assign(targets, value):
            return [(_name_of(target), value) for target in targets]
        case ast.AnnAssign(left, _, value) | ast.Compare(left, [ast.Eq() | ast.NotEq()], [value]):
            return [(_name_of(left), value)]
        case ast.Call(ast.Attribute(attr="get" | "getenv" | "setdefault"), [key, value]):
            return [(_name_of(key), value)]
        case ast.keyword(str(name), value):
            return [(name, value)]
        case ast.Dict(keys, values):
            return zip(map(_name_of, keys), values, strict=True)
        case ast.Call(function, [_, value]) if re.fullmatch(_LOGIN, _name_of(function)):
            return [("password", value)]
        case ast.Call(_, args, keywords):
            return [(_name_of(a), k.value) for k in keywords if k.arg == "default" for a in args]
        case ast.arguments(first, second, _, named, named_defaults, _, defaults):
            parameters = reversed([parameter.arg for parameter in (*first, *second, *named)])
            return zip(parameters, reversed([*defaults, *named_defaults]), strict=False)
    return []


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(str(name))):
            return name
    return ""


def _own_parts(value: ast.AST) -> Sequence[ast.AST]:
    """The parts of an expression that may be its value, or be in it."""
    match value:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.BoolOp(_, items):
            return items
        case ast.Dict(_, items) | ast.Call(ast.Name("SecretStr"), items):
            return items
        case ast.JoinedStr(items):
            return [item.value for item in items if type(item) is ast.FormattedValue]
        case ast.IfExp(_, one, other) | ast.BinOp(one, ast.Add(), other):
            return [other] if _name_of(one).endswith(" ") else [one, other]  # As `"Bearer " + x`.
        case ast.Subscript(ast.Dict() as part) | ast.Call(ast.Attribute(part, "encode" | "strip")):
            return [part]
    return []
