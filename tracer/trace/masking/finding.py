"""Finds the secrets: in the environment, and under telling names in a trace."""

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tracer.trace import events as ev
from tracer.trace.header import Header
from tracer.trace.masking.chunks import Chunk, as_json
from tracer.trace.masking.gist import gist
from tracer.trace.masking.names import is_secret_name, is_secret_variable, may_name_a_secret
from tracer.trace.masking.secrets import SHORTEST, Secrets
from tracer.trace.model import Trace
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref, Value, read_literal

_NAMED_IN_TEXT = re.compile(
    r"""(?<![\w-])([\w-]++)(?:
        (?:['"]\s?:\s?|=)b?(?:"([^"\n]{8,}+)"|'([^'\n]{8,}+)')  # 'name': 'value', name='value'
      | (?:=|:\ (?:Bearer|Basic)\ )([\w.~+/%-]{8,}+=*+)(?![(\[])  # name=value, Name: Bearer value
    )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*+:([^\s/@{}]{8,}+)@")
_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE)
_FEWEST_IN_A_DUMP = 3


def find_secrets(trace: Trace, chunks: Sequence[Chunk]) -> Secrets:
    finder = _Finder(trace.header)
    finder.in_environment({*trace.environment.items(), *os.environ.items()}, chunks)
    finder.in_header()
    finder.in_steps(chunks)
    return finder.secrets


class _Finder:
    def __init__(self, header: Header) -> None:
        self.secrets = Secrets()
        self._header = header
        self._containers: set[int] = set()
        """Those under a name such as `passwords`."""
        self._texts_seen: set[str] = set()
        self._parameters = {
            number: function.parameters
            for number, function in enumerate(header.functions)
            if any(map(is_secret_name, function.parameters))
        }

    def in_environment(self, environment: set[tuple[str, str]], chunks: Sequence[Chunk]) -> None:
        if _is_dumped({value for _, value in environment}, chunks):
            self.secrets.dumped = environment
        for name, value in sorted(environment):
            if self.secrets.dumped or is_secret_variable(name):
                self._add(value)
            self._in_urls(value)

    def in_header(self) -> None:
        header = self._header
        for source in header.sources:
            self._in_urls(source.text)
            if may_name_a_secret(gist(source.text.encode())):
                self._in_python(source.text)
        for parameter in header.parameters:
            self._in_python(f"{parameter.name} = {parameter.value}")
            self._in_text(parameter.value)
        for word, following in pairwise([*header.argv, ""]):
            name, equals, value = word.partition("=")
            if is_secret_name(name) and (equals or name.startswith("-")):
                self._add(value if equals else following)
            self._in_text(word)
        for finding in header.findings:
            self._in_text(finding.message)

    def in_steps(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            if self._parameters or may_name_a_secret(chunk.gist) or b"@" in chunk.gist:
                for event in chunk.events:
                    if type(event) is not ev.Line:
                        self._in_step(event)
        for chunk in chunks if self._containers else ():
            for event in chunk.events:
                if getattr(event, "target", None) in self._containers:
                    self._take(_contents(event))

    def _in_step(self, event: ev.Event) -> None:
        if type(event) is ev.Set:
            self._under(event.key, event.value)
        elif type(event) is ev.Call:
            self._under_each(self._parameters.get(event.function, ()), event.args)
        elif type(event) is ev.Return or type(event) is ev.End:
            self._under(None, event.value)
        elif type(event) is ev.New and event.shape in ("dict", "object"):
            self._under_each(event.items[::2], event.items[1::2])
        elif type(event) is ev.New or type(event) is ev.Splice:
            self._under_each((), event.items)
        elif type(event) is ev.Output:
            self._in_text(event.text)
        elif type(event) is ev.Batch:
            for edit in event.edits:
                self._in_step(edit)

    def _under_each(self, names: Sequence[Value], values: Sequence[Value]) -> None:
        for position, value in enumerate(values):
            self._under(names[position] if position < len(names) else None, value)

    def _under(self, key: Value, value: Value) -> None:
        if type(value) is int:
            return
        name = key.source[2:-1] if type(key) is Literal else key
        if type(name) is str and is_secret_name(name):
            # A parser's `token` may well be a list or a record, and is no secret then.
            if type(value) not in (Ref, Group) or not name.lower().endswith("token"):
                self._take([value])
        elif type(value) is str:
            self._in_text(value)
        elif type(value) is Group:
            is_pair = len(value.items) == 2 and value.type == "tuple"
            self._under_each((None, value.items[0]) if is_pair else value.fields, value.items)
        elif type(value) is Opaque:
            self._in_text(value.text)
        elif type(value) is Literal:
            self._in_text(value.source)
        elif type(value) is Cut:
            self._in_text(value.head)

    def _take(self, values: Iterable[Value]) -> None:
        for value in values:
            match value:
                case str():
                    self._add(value)
                case Literal(source):
                    self._add(read_literal(source))
                case Cut("str", head, size):
                    self.secrets.add(head, size)
                case Cut("bytes", head, _):
                    self.secrets.add(head[2:])
                case Group(items=items):
                    self._take(items)
                case Ref(target):
                    self._containers.add(target)

    def _add(self, secret: object) -> None:
        if isinstance(secret, bytes):
            self._add(repr(secret)[2:-1])
            self._add(secret.decode(errors="replace"))
        elif isinstance(secret, str):
            self.secrets.add(secret)
            if scheme := _SCHEME.match(secret):
                self.secrets.add(secret[scheme.end() :])

    def _in_text(self, text: str) -> None:
        """Printed dicts, JSON, queries and headers name their secrets too."""
        if len(text) <= SHORTEST or text in self._texts_seen:
            return
        self._texts_seen.add(text)
        self._in_urls(text)
        if may_name_a_secret(gist(text.encode())):
            for name, *values in _NAMED_IN_TEXT.findall(text):
                # In a message, `token=something` is as likely to be prose or code as a secret.
                if is_secret_name(name) and not values[-1].replace("_", "").isalpha():
                    self._add("".join(values))

    def _in_urls(self, text: str) -> None:
        for password in _URL_PASSWORD.findall(text):
            self._add(password)

    def _in_python(self, source: str) -> None:
        """A literal that never ran, or went straight to a library, is in no step."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return
        lines = source.encode().splitlines()
        for node in ast.walk(tree):
            for target, value in _bindings(node):
                for literal in _literals(value) if is_secret_name(_name_of(target)) else ():
                    self._add(literal.value)
                    for spelling in _as_written(literal, lines):
                        self._add(spelling)


def _is_dumped(values: set[str], chunks: Sequence[Chunk]) -> bool:
    """Whether most of the environment's values are in the trace."""
    telling = sorted((v for v in values if len(v) >= SHORTEST), key=lambda v: (-len(v), v))

    def occurs(value: str) -> bool:
        opening = as_json(value[:60])
        return any(chunk.has(opening) for chunk in chunks)

    if len(telling) < _FEWEST_IN_A_DUMP or not any(map(occurs, telling[:_FEWEST_IN_A_DUMP])):
        return False
    return sum(map(occurs, telling)) >= max(len(telling) * 2 / 3, _FEWEST_IN_A_DUMP)


def _contents(event: ev.Event) -> list[Value]:
    """The values, without the keys, that a step puts into a container. An object has none."""
    match event:
        case ev.New(shape="dict", items=items):
            return items[1::2]
        case ev.New(shape="list" | "set", items=items) | ev.Splice(items=items):
            return items
        case ev.Set(_, key, value):
            return [key if value is None else value]
        case ev.Batch(_, edits):
            return [value for edit in edits for value in _contents(edit)]
    return []


def _bindings(node: ast.AST) -> Iterable[tuple[ast.AST | None, ast.expr | None]]:
    """Each name that a piece of syntax gives to a value."""
    match node:
        case ast.Assign(targets, value):
            return [(target, value) for target in targets]
        case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
            return [(target, value)]
        case ast.keyword(_, value):
            return [(node, value)]
        case ast.Dict(keys, values):
            return zip(keys, values, strict=True)
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return [(left, right)] if _name_of(left) != "token" else []
        case ast.Call(ast.Attribute(attr="get" | "getenv" | "setdefault"), [name, default]):
            return [(name, default)]
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            return [
                *zip(positional, reversed(node.defaults), strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
    return []


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name
        case ast.arg(name) | ast.keyword(str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(str(name))):
            return name
    return ""


def _literals(node: ast.expr | None) -> Iterator[ast.Constant]:
    match node:
        case ast.Constant(str() | bytes()):
            yield node
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.BoolOp(_, items):
            for item in items:
                yield from _literals(item)


def _as_written(literal: ast.Constant, lines: list[bytes]) -> Iterator[str]:
    """The text between its quotes on each line: escapes and joined pieces differ from the value."""
    own = lines[literal.lineno - 1 : literal.end_lineno]
    own[-1] = own[-1][: literal.end_col_offset]
    own[0] = own[0][literal.col_offset :]
    return (re.sub(r"""^\s*[bBrRuU]*['"]+|['"]+\s*$""", "", line.decode()) for line in own)
