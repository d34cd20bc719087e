"""Finds the secrets: in the environment, and under telling names in a trace."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tracer.trace import events as ev
from tracer.trace.header import Header
from tracer.trace.masking.chunks import Chunk, as_json
from tracer.trace.masking.literals import secret_literals
from tracer.trace.masking.names import (
    is_namesake,
    is_secret_name,
    is_secret_variable,
    looks_generated,
    may_name_a_secret,
    mentions_a_secret,
)
from tracer.trace.masking.secrets import SHORTEST, Secrets
from tracer.trace.masking.texts import labelled_secrets, url_passwords
from tracer.trace.model import Trace
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref, Value, read_literal

_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE)
_FEWEST_IN_A_DUMP = 3
_RECORDERS_FIELDS = ("since", "state")
"""Of a lock and a future. Their texts come again in findings and in other objects."""


def find_secrets(trace: Trace, chunks: Sequence[Chunk], secrets: Secrets) -> None:
    """Add those of a trace to `secrets`."""
    finder = _Finder(trace.header, secrets)
    finder.in_environment({*trace.environment.items(), *os.environ.items()}, chunks)
    finder.in_header()
    finder.in_steps(chunks)


class _Finder:
    def __init__(self, header: Header, secrets: Secrets) -> None:
        self._secrets = secrets
        self._header = header
        self._containers: set[int] = set()
        """Those under a name such as `passwords`."""
        self._texts_seen: set[str] = set()
        self._parameters = {
            number: function.parameters
            for number, function in enumerate(header.functions)
            if any(map(mentions_a_secret, function.parameters))
        }
        self._accessors = {n for n, f in enumerate(header.functions) if is_secret_name(f.name)}
        """Functions such as `get_token`, or a property called `password`."""
        self._accessor_scopes: set[int] = set()

    def in_environment(self, environment: set[tuple[str, str]], chunks: Sequence[Chunk]) -> None:
        if _is_dumped({value for _, value in environment}, chunks):
            self._secrets.dumped |= environment
        for name, value in sorted(environment):
            if self._secrets.dumped or is_secret_variable(name):
                self._add(value)
            self._add(*url_passwords(value))

    def in_header(self) -> None:
        header = self._header
        for source in header.sources:
            self._add(*url_passwords(source.text), *secret_literals(source.text))
        for parameter in header.parameters:
            self._add(*secret_literals(f"{parameter.name} = {parameter.value}"))
            self._in_text(parameter.value)
        for word, following in pairwise([*header.argv, ""]):
            name, equals, value = word.partition("=")
            value = value if equals else following if name.startswith("-") else ""
            if is_secret_name(name) or (is_secret_variable(name) and looks_generated(value)):
                self._add(value)
            self._in_text(word)
        for finding in header.findings:
            self._in_text(finding.message)

    def in_steps(self, chunks: Sequence[Chunk]) -> None:
        has_functions = self._parameters or self._accessors
        for chunk in chunks:
            if has_functions or may_name_a_secret(chunk.json, chunk.gist) or b"@" in chunk.gist:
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
            if event.function in self._accessors:
                self._accessor_scopes.add(event.scope)
                self._add(*filter(looks_generated, event.args))
        elif type(event) is ev.Return or type(event) is ev.End:
            self._under(None, event.value)
            if type(event) is ev.Return and event.scope in self._accessor_scopes:
                self._add(*filter(looks_generated, [event.value]))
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
            is_record = type(value) in (Ref, Group) and name.lower().endswith("token")
            if not (is_record or is_namesake(name, value)):
                self._take([value])
        elif type(value) is str:
            self._in_text(value)
            if type(name) is str and mentions_a_secret(name) and looks_generated(value):
                self._add(value)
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
                    self._secrets.add(head, size)
                case Cut("bytes", head, _):
                    self._secrets.add(head[2:])
                case Group(items=items):
                    self._take(items)
                case Ref(target):
                    self._containers.add(target)

    def _add(self, *secrets: object) -> None:
        for secret in secrets:
            if isinstance(secret, bytes):
                self._add(repr(secret)[2:-1], secret.decode(errors="replace"))
            elif isinstance(secret, str):
                self._secrets.add(secret)
                if scheme := _SCHEME.match(secret):
                    self._secrets.add(secret[scheme.end() :])

    def _in_text(self, text: str) -> None:
        if len(text) > SHORTEST and text not in self._texts_seen:
            self._texts_seen.add(text)
            self._add(*labelled_secrets(text))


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
    """The values, without the keys, that a step puts into a container or an object."""
    match event:
        case ev.New(shape="dict" | "object", items=items):
            pairs = zip(items[::2], items[1::2], strict=False)
            return [value for key, value in pairs if key not in _RECORDERS_FIELDS]
        case ev.New(shape="list" | "set", items=items) | ev.Splice(items=items):
            return items
        case ev.Set(_, key, value) if key not in _RECORDERS_FIELDS:
            return [key if value is None else value]
        case ev.Batch(_, edits):
            return [value for edit in edits for value in _contents(edit)]
    return []
