"""Keeps secrets out of what is saved or shared.

A value is masked where it is held under a secret's name, or has a token's format. Unless it could
be an ordinary word, it is then hunted through the rest of the trace.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from tracer.trace import events as ev
from tracer.trace.header import Header, Outside, Source
from tracer.trace.masking.names import HINTS, LIKELY, POSSIBLE, has_hint, is_login, secrecy_of
from tracer.trace.masking.prefilter import Prefilter
from tracer.trace.masking.secrets import FEW, Secrets
from tracer.trace.masking.shapes import GENERATED, PREFIXES, SHORTEST_TOKEN, Span
from tracer.trace.masking.source import MEMBER, SourceScan
from tracer.trace.masking.texts import secrets_in
from tracer.trace.masking.walk import Redact, Walk, owner_of
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.trace.masking.javascript_source import JavaScriptScan

_MARKERS = ("@", "Bearer ", "curl")
"""A step that shows a secret by itself has a hint, one of these, or a token with a long run."""
_OPTION = r"""['"](-\w)['"], *['"](--[\w-]+)"""
_DEEPEST = 4  # Levels of containers under a secret's name.


def masked(trace: Trace) -> Trace:
    """The same steps, with a mark such as `[masked]` in the place of each secret."""
    return masked_alike(trace)[0]


def masked_alike(*traces: Trace) -> list[Trace]:
    """Mask traces for comparing: a secret of one is hunted in all, and has one mark in all."""
    secrets = Secrets()
    maskers = [_Masker(trace, secrets) for trace in traces]
    return [masker.masked_trace() for masker in maskers]


def masked_json(trace: Trace) -> tuple[Header, list[bytes]]:
    """The masked header, and the masked steps as JSON Lines in several pieces."""
    header, changes = (masker := _Masker(trace, Secrets())).mask()
    return header, masker.prefilter.json(changes)


def _scan(source: Source, header: Header) -> "SourceScan | JavaScriptScan":
    if header.language == "python":
        return SourceScan(source.text)
    from tracer.trace.masking.javascript_source import JavaScriptScan

    return JavaScriptScan(source)


def _is_suspect(matters: Callable[[ev.Event], bool], event: ev.Event, outline: bytes) -> bool:
    """Whether a step may show a secret by itself, or as a piece of the output."""
    if type(event) is ev.Output:
        text = event.text
        return not text.endswith("\n") or has_hint(text) or any(map(text.__contains__, _MARKERS))
    words = outline.replace(rb"\"", b"'").replace(b'"', b" ").decode().split(" ")
    return any(map(_is_sign, words)) and matters(event)


@lru_cache(maxsize=1 << 14)
def _is_sign(word: str) -> bool:
    """Whether a word may name or introduce a secret, as `author` and `ann@example.com` do not."""
    if "Bearer" in word or "curl" in word or ("@" in word and "://" in word):
        return True
    is_name = word.isascii() and word.isidentifier()
    return bool(secrecy_of(word) or is_login(word)) if is_name else has_hint(word)


class _Masker:
    """Making one adds a trace's secrets to `secrets`, and `mask` then replaces all of those."""

    def __init__(self, trace: Trace, secrets: Secrets) -> None:
        self.prefilter = Prefilter(trace.events)
        self._trace, self._secrets = trace, secrets
        self._header = trace.header
        self._events: Sequence[Any] = trace.events
        self._walk = Walk(trace.header.functions, self._collect)
        self._scans = [_scan(source, trace.header) for source in trace.header.sources]
        self._held: set[int] = set()
        self._printed: dict[bool, Sequence[Span]] = {}
        secrets.identifiers.update(*(scan.identifiers for scan in self._scans))
        self._walk.members = {v for s in self._scans for owner, v in s.aliases if owner == MEMBER}
        self._find_in_environment({*trace.environment.items(), *os.environ.items()})
        self._rewrite_header(self._collect)
        self._find_in_steps()

    def masked_trace(self) -> Trace:
        header, changes = self.mask()
        if not changes and header == self._header:
            return self._trace
        events = list(self._events)
        for at, event in changes.items():
            events[at] = event
        return Trace(header, events)

    def mask(self) -> tuple[Header, dict[int, ev.Event]]:
        """The masked header, and the steps that change."""
        secrets, events, walk = self._secrets, self._events, self._walk
        walk.use(lambda text, spans: secrets.mask([text], spans)[0])
        header = self._rewrite_header(lambda text, spans: secrets.mask([text], spans, "\n")[0])
        if len(secrets.openings) <= FEW:
            hunted = self.prefilter.containing(secrets.openings)
        else:
            matters = walk.trial(secrets.rough_hunt())
            hunted = self.prefilter.passing(lambda event, _: matters(event))
        new = {at: walk.step(events[at]) for at in sorted(self._held.union(hunted))}
        for stderr, pieces in self._streams.items() if secrets.openings or self._printed else ():
            texts = secrets.mask([*pieces.values()], self._printed.get(stderr, ()))
            for (at, old), text in zip(pieces.items(), texts, strict=True):
                if text != old:
                    new[at] = ev.Output(text, stderr)
        return header, {at: event for at, event in new.items() if event != events[at]}

    def _collect(self, text: str, spans: Sequence[Span]) -> str:
        for start, end in spans:
            self._secrets.add(text[start:end], end - start if end > len(text) else 0)
        return "" if spans else text

    def _find_in_environment(self, environment: set[tuple[str, str]]) -> None:
        """Collect the environment's secrets: every value, if the program copied or printed most."""
        values = sorted({v for _, v in environment if len(v) >= 8}, key=lambda v: (-len(v), v))
        occurs = cache(lambda value: next(self.prefilter.containing([value[:60]]), -1) >= 0)
        most = max(len(values) * 2 / 3, 3)
        is_dumped = any(map(occurs, values[:3])) and sum(map(occurs, values)) >= most
        for name, value in sorted(environment):
            is_named = secrecy_of(name) or name in self._walk.members
            if is_dumped or (is_named and max(secrecy_of(name), LIKELY).covers(value)):
                self._secrets.add(value)
            elif "@" in value:
                self._collect(value, secrets_in(value))
        self._walk.environment = environment if is_dumped else set()

    def _find_in_steps(self) -> None:
        walk, events, prefilter = self._walk, self._events, self.prefilter
        steps = {*self._in_suspect_calls(), *prefilter.containing(walk.members, b'"')}
        signs = *HINTS, *_MARKERS, ev.Output.__name__
        steps.update(prefilter.passing(partial(_is_suspect, walk.trial()), signs))
        steps.update(prefilter.containing(PREFIXES, run=SHORTEST_TOKEN))
        if printed := {at for at in steps if type(events[at]) is ev.Output}:
            steps -= printed
            for stderr, pieces in self._streams.items():
                self._printed[stderr] = secrets_in(stream := "".join(pieces.values()))
                self._collect(stream, self._printed[stderr])
        for _ in range(_DEEPEST + 1):
            self._held.update(at for at in sorted(steps) if walk.step(events[at]) != events[at])
            steps = {*prefilter.owned_by(walk.hold_reached())}
        self._held |= steps  # The deepest containers are masked, but not looked into.

    def _in_suspect_calls(self) -> Iterator[int]:
        """The steps that may hold a secret because of the function that they are in."""
        walk, events, prefilter = self._walk, self._events, self.prefilter
        suspects, aliases = {}, dict(enumerate(scan.aliases for scan in self._scans))
        for number, function in enumerate(self._header.functions):
            variables = {v for name, v in aliases.get(function.file, ()) if name == function.name}
            is_accessor = secrecy_of(function.name) >= LIKELY  # As `get_token`.
            if variables or is_accessor or any(map(secrecy_of, function.parameters)):
                suspects[number] = variables, is_accessor
        steps_of: dict[int, list[int]] = defaultdict(list)
        for at in prefilter.of_kind(ev.Call) if suspects or walk.members else ():
            if (call := events[at]).function in suspects:
                steps_of[call.function].append(at)
                walk.aliases[call.scope], is_accessor = suspects[call.function]
                if is_accessor:
                    walk.holders[call.scope] = POSSIBLE
            elif walk.members:
                walk.aliases[call.scope] = set()  # A variable is no member.
        matters = walk.trial()
        for steps in steps_of.values():
            yield from prefilter.passing_among(lambda event, _: matters(event), steps)
        if walk.holders:  # All that is secret in an accessor is what looks generated.
            generated = prefilter.passing(lambda _, outline: GENERATED.search(outline.decode()))
            yield from (at for at in generated if owner_of(events[at]) in walk.holders)
        named = prefilter.containing(set().union(*walk.aliases.values()), b'"')
        yield from (at for at in named if walk.aliases.get(owner_of(events[at])))

    @cached_property
    def _streams(self) -> dict[bool, dict[int, str]]:
        """Output is searched as a whole, since a secret may be written a piece at a time."""
        streams: dict[bool, dict[int, str]] = {False: {}, True: {}}
        for at in self.prefilter.of_kind(ev.Output):
            streams[self._events[at].stderr][at] = self._events[at].text
        return streams

    def _rewrite_header(self, redact_source: Redact) -> Header:
        header, walk = self._header, self._walk
        scans = zip(header.sources, self._scans, strict=True)
        sources = tuple(replace(s, text=redact_source(s.text, scan.spans)) for s, scan in scans)
        parameters = tuple(
            replace(p, default=self._given(p.name, p.default), value=self._given(p.name, p.value))
            for p in header.parameters
        )
        contacts = {k: walk.fields(v) for k, v in asdict(header).items() if type(v) is Outside}
        header = replace(header, sources=sources, parameters=parameters, argv=self._arguments())
        return replace(header, findings=tuple(map(walk.fields, header.findings)), **contacts)

    def _given(self, name: str, value: str) -> str:
        """A parameter's value is masked as it would be in the source, assigned to its name."""
        label = f"{name} = "
        spans = SourceScan(label + value).spans
        within = [(max(start - len(label), 0), end - len(label)) for start, end in spans]
        return self._walk.written(value, secrecy_of(name), within)

    def _arguments(self) -> tuple[str, ...]:
        """`-p` counts as `--password` where the source lists the two together."""
        words, sources = self._header.argv, self._header.sources if self._header.argv else ()
        long = dict(pair for source in sources for pair in re.findall(_OPTION, source.text))
        masked = self._walk.items([long.get(word, word) for word in words])
        return tuple(old if old in long else new for old, new in zip(words, masked, strict=True))
