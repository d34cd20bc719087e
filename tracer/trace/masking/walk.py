"""Visits each text of a step, knowing the name that it is held under."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cache
from itertools import chain, repeat
from typing import Any, TypeAlias

from msgspec.structs import replace

from tracer.trace import events as ev
from tracer.trace.header import Function
from tracer.trace.masking import curl, names
from tracer.trace.masking.names import CERTAIN, LIKELY, NONE, POSSIBLE, Secrecy
from tracer.trace.masking.shapes import Span
from tracer.trace.masking.texts import quoted_secrets, secrets_in
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref, Value

Redact: TypeAlias = Callable[[str, Sequence[Span]], str]
"""Takes a text and the secrets that it shows by itself, and gives what is to stand for it."""

_LAUNCHER = 4  # A command is named this early in its list, as in `sudo timeout 9 curl`.
_TEXTS = {"value", "on", "label", "name", "message", "evidence", "what"}
"""The fields of other steps, findings and contacts that may hold the program's texts."""


class Walk:
    """Rewrites steps through `redact`. The same walk serves to find secrets and to mask them."""

    def __init__(self, functions: Sequence[Function], redact: Redact) -> None:
        self.holders: dict[int, Secrecy] = {}
        """The containers and scopes whose content is secret, as that of `passwords` is."""
        self.reached: dict[int, Secrecy] = {}
        """The containers that were met under a secret's name."""
        self.aliases: dict[int, set[str]] = {}
        """For a scope, the variables that the source passes on as secrets."""
        self.members: set[str] = set()  # The same for attributes and keys.
        self.environment: set[tuple[str, str]] = set()
        """Entries that a dict loses, because the program has copied the whole environment."""
        self._options: dict[tuple[int, int], str] = {}
        self._curls: set[int] = set()  # The lists that are commands for curl.
        self._parameters = dict(enumerate(function.parameters for function in functions))
        self._spans = cache(lambda t, s: [(0, len(t))] if s.covers(t) else secrets_in(t))
        self.use(redact)

    def use(self, redact: Redact) -> None:
        self._redact = redact
        self._text = cache(lambda text, secrecy: redact(text, self._spans(text, secrecy)))

    def trial(self, is_hunted: Callable[[str], bool] = lambda _: False) -> Callable[[Any], bool]:
        """A test of whether a step would change or lead to a container. It collects nothing."""
        walk = copy(self)
        walk.use(lambda text, spans: "" if spans or is_hunted(text) else text)

        def matters(event: ev.Event) -> bool:
            walk.reached, walk._options, walk._curls = {}, {}, set()
            return walk.step(event) != event or bool(walk.reached)

        return matters

    def hold_reached(self) -> set[int]:
        """Make holders of the containers that were reached, and give those that are new."""
        # A command's list is held with no secrecy, and may yet turn up under a secret's name.
        new = {
            owner: secrecy
            for owner, secrecy in self.reached.items()
            if owner not in self.holders or (secrecy and not self.holders[owner])
        }
        self.holders |= new
        return set(new)

    def step(self, event: Any) -> Any:
        kind, owner = type(event), owner_of(event)
        secrecy = self.holders.get(owner, NONE)
        if secrecy is CERTAIN and kind is ev.New and event.shape == "object":
            secrecy = self.holders[owner] = LIKELY  # An object holds more than its secret.
        of_keys = secrecy and min(secrecy, LIKELY)
        if kind is ev.Set:
            key = self.value(event.key, of_keys)
            return ev.Set(owner, key, self._under(event.key, event.value, secrecy, owner))
        if kind is ev.Call:
            named = chain(self._parameters.get(event.function, ()), repeat(""))
            args = map(self._under, named, event.args, repeat(secrecy), repeat(owner))
            return replace(event, args=tuple(args))
        if kind is ev.New and event.shape in ("dict", "object"):
            items: list[Value] = []
            for key, value in zip(event.items[::2], event.items[1::2], strict=False):
                if not (self.environment and (key, value) in self.environment):
                    items += self.value(key, of_keys), self._under(key, value, secrecy)
            return replace(event, items=tuple(items))
        if kind is ev.New and event.shape == "set":
            return replace(event, items=tuple(self.value(item, of_keys) for item in event.items))
        if kind is ev.New or kind is ev.Splice:
            start, last = getattr(event, "start", 0), _name(event.items[-1] if event.items else "")
            if any(map(curl.is_curl, map(_name, event.items[:_LAUNCHER]))):
                self._curls.add(owner)
            is_curl = owner in self._curls
            if is_curl or (last.startswith("--") and names.secrecy_of(last)):  # More may follow.
                self._options[owner, start + len(event.items)] = last
                self.reached.setdefault(owner, NONE)
            before = self._options.get((owner, start), "")
            return replace(event, items=self.items(event.items, secrecy, before, is_curl))
        if kind is ev.Delete:
            return ev.Delete(owner, self.value(event.key, of_keys))
        if kind is ev.Batch:
            return ev.Batch(owner, tuple(map(self.step, event.edits)))
        return self.fields(event, secrecy)

    def fields(self, struct: Any, secrecy: Secrecy = NONE) -> Any:
        texts = [field for field in struct.__struct_fields__ if field in _TEXTS]
        return replace(struct, **{f: self.value(getattr(struct, f), secrecy) for f in texts})

    def value(self, value: Any, secrecy: Secrecy = NONE) -> Any:
        if (kind := type(value)) is str:
            return self._text(value, secrecy)
        if kind is int and abs(value) >= 10**7:
            text = self._text(str(value), secrecy if secrecy is CERTAIN else NONE)
            return value if text == str(value) else Opaque(text)
        if kind is Ref and secrecy is CERTAIN:
            self.reached[value.id] = secrecy
        elif kind is Group and len(value.fields) == len(value.items):
            items = map(self._under, value.fields, value.items, repeat(min(secrecy, LIKELY)))
            return replace(value, items=tuple(items))
        elif kind is Group:
            return replace(value, items=self.items(value.items, secrecy))
        elif kind is Literal:
            return Literal(self.written(value.source, secrecy))
        elif kind is Opaque:
            return Opaque(self.written(value.text, min(secrecy, LIKELY)))
        elif kind is Cut and value.type in ("str", "bytes") and secrecy.covers(value.head):
            head = value.head[2:] if value.type == "bytes" else value.head
            return self._redact(head, [(0, max(value.size, len(head)))])
        elif kind is Cut:
            return replace(value, head=self.written(f"{value.head}…", secrecy).removesuffix("…"))
        return self.items(value) if kind is tuple else value

    def items(
        self,
        items: Sequence[Value],
        secrecy: Secrecy = NONE,
        before: str = "",
        is_curl: bool = False,
    ) -> Any:
        """Of a sequence, in which an option or a header's name labels the next item."""
        texts = [*map(_name, items)]
        labels = map(names.secrecy_after, [before, *texts], texts, repeat(len(items) == 2))
        new = [*map(self.value, items, map(max, labels, repeat(secrecy)))]
        if is_curl or any(map(curl.is_curl, texts[:_LAUNCHER])):
            for at, spans in enumerate(map(curl.login_after, [before, *texts], texts)):
                if spans and type(items[at]) is str and not secrecy.covers(texts[at]):
                    new[at] = self._redact(texts[at], [*spans, *secrets_in(texts[at])])
        return tuple(new)

    def written(self, source: str, secrecy: Secrecy, known: Sequence[Span] = ()) -> str:
        return self._redact(source, [*known, *quoted_secrets(source, secrecy), *secrets_in(source)])

    def _under(self, key: Value, value: Value, least: Secrecy, owner: int = -1) -> Any:
        name = key if type(key) is str else _name(key)
        if type(value) is Group and len(value.items) == 2 and names.is_login(name):
            return replace(value, items=tuple(map(self.value, value.items, (POSSIBLE, CERTAIN))))
        secrecy = names.secrecy_of(name)
        if least or self.members or self.aliases.get(owner):
            is_alias = name in self.aliases.get(owner, self.members)
            # A lock's `since` is the line from which it is held.
            secrecy = max(secrecy, NONE if name == "since" else least, LIKELY if is_alias else NONE)
        if type(value) is str:
            return self._text(value, secrecy)
        if type(value) in (Ref, Group) and name.lower().endswith(("token", "pass")):
            secrecy = min(secrecy, POSSIBLE)  # A parser's record, or the tests that pass.
        return self.value(value, secrecy)


def owner_of(event: ev.Event) -> int:
    """The object or the scope that a step belongs to, or -1."""
    return getattr(event, "target", getattr(event, "scope", -1))


def _name(key: Value) -> str:
    return key if type(key) is str else key.source[2:-1] if type(key) is Literal else ""
