"""Keeps secrets out of what is saved or shared.

A value is masked where it is held under a secret's name, or has a token's format. Unless it could
be an ordinary word, it is then hunted through the rest of the trace.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from tracer.trace import events as ev
from tracer.trace.header import Header, Outside, Source
from tracer.trace.masking.names import HINTS, LIKELY, POSSIBLE, secrecy_of
from tracer.trace.masking.prefilter import Prefilter
from tracer.trace.masking.secrets import FEW, Secrets
from tracer.trace.masking.shapes import PREFIXES, SHORTEST_TOKEN, Span
from tracer.trace.masking.source import MEMBER, SourceScan
from tracer.trace.masking.texts import secrets_in
from tracer.trace.masking.walk import Redact, Walk, owner_of
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.trace.masking.javascript_source import JavaScriptScan

_WORTH_A_VISIT = rb'(?<!\d,"key(?="))(?!\w*",[-\d.]{1,7}\]|(?<=\d,"token)","[a-z]{,14}"\])'
"""Follows a hint, and rules out a bare `key`, a counter, and a parser's one-word `token`."""
_OPTION = r"""['"](-\w)['"], *['"](--[\w-]+)"""
_DEEPEST = 4  # Levels of containers under a secret's name.


def masked(trace: Trace) -> Trace:
    """The same steps, with a mark such as `[masked]` in the place of each secret."""
    return masked_alike(trace)[0]


def masked_alike(*traces: Trace) -> list[Trace]:
    """Mask traces for comparing: a secret of one is hunted in all, and has one mark in all."""
    secrets = Secrets()
    maskers = [_Masker(trace, secrets) for trace in traces]
    return [
        Trace(header, [changes.get(at, event) for at, event in enumerate(trace.events)])
        if changes or header != trace.header
        else trace
        for trace, (header, changes) in zip(traces, map(_Masker.mask, maskers), strict=True)
    ]


def masked_json(trace: Trace) -> tuple[Header, list[bytes]]:
    """The masked header, and the masked steps as JSON Lines in several pieces."""
    header, changes = (masker := _Masker(trace, Secrets())).mask()
    return header, masker.prefilter.json(changes)


def _scan(source: Source, header: Header) -> "SourceScan | JavaScriptScan":
    if header.language == "python":
        return SourceScan(source.text)
    from tracer.trace.masking.javascript_source import JavaScriptScan

    return JavaScriptScan(source)


class _Masker:
    """Making one adds a trace's secrets to `secrets`, and `mask` then replaces all of those."""

    def __init__(self, trace: Trace, secrets: Secrets) -> None:
        self.prefilter = Prefilter(trace.events)
        self._header, self._events, self._secrets = trace.header, trace.events, secrets
        self._walk = Walk(trace.header.functions, self._collect)
        self._scans = [_scan(source, trace.header) for source in trace.header.sources]
        self._held: set[int] = set()
        self._printed: dict[bool, Sequence[Span]] = {}
        secrets.identifiers.update(*(scan.identifiers for scan in self._scans))
        self._walk.members = {v for s in self._scans for owner, v in s.aliases if owner == MEMBER}
        self._find_in_environment({*trace.environment.items(), *os.environ.items()})
        self._rewrite_header(self._collect)
        self._find_in_steps()

    def mask(self) -> tuple[Header, dict[int, ev.Event]]:
        """The masked header, and the steps that change."""
        secrets, events, walk = self._secrets, self._events, self._walk
        walk.use(lambda text, spans: secrets.mask([text], spans)[0])
        header = self._rewrite_header(lambda text, spans: secrets.mask([text], spans, "\n")[0])
        is_few = len(secrets.openings) <= FEW
        hunted = self.prefilter.containing(secrets.openings) if is_few else range(len(events))
        steps = sorted(self._held.union(hunted))
        new = {at: walk.step(events[at]) for at in steps if type(events[at]) is not ev.Line}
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
        walk, events, containing = self._walk, self._events, self.prefilter.containing
        steps = {*containing((*HINTS, "@"), _WORTH_A_VISIT)}
        steps.update(containing(PREFIXES, run=SHORTEST_TOKEN))
        if any(type(events[at]) is ev.Output for at in steps):
            for stderr, pieces in self._streams.items():
                self._printed[stderr] = secrets_in(stream := "".join(pieces.values()))
                self._collect(stream, self._printed[stderr])
        steps.update(self._suspect_calls(), containing(walk.members, b'"'))
        owners = {*walk.holders, *filter(walk.aliases.get, walk.aliases)}
        for _ in range(_DEEPEST + 1):
            near = self.prefilter.near_owners(owners)
            steps.update(at for at, event in near if owner_of(event) in owners)
            self._held.update(at for at in sorted(steps) if walk.step(events[at]) != events[at])
            steps, owners = set(), walk.reached.keys() - walk.holders.keys()
            walk.holders = walk.reached | walk.holders

    def _suspect_calls(self) -> Iterator[int]:
        """The calls that may hold a secret under a name that their steps do not spell."""
        suspects, aliases = {}, dict(enumerate(scan.aliases for scan in self._scans))
        for number, function in enumerate(self._header.functions):
            variables = {v for name, v in aliases.get(function.file, ()) if name == function.name}
            is_accessor = secrecy_of(function.name) >= LIKELY  # As `get_token`.
            if variables or is_accessor or any(map(secrecy_of, function.parameters)):
                suspects[number] = variables, is_accessor
        for at, call in self.prefilter.of_kind(ev.Call) if suspects or self._walk.members else ():
            self._walk.aliases[call.scope], is_accessor = suspects.get(
                call.function, (set(), False)
            )
            if is_accessor:
                self._walk.holders[call.scope] = POSSIBLE
            if call.function in suspects:
                yield at

    @cached_property
    def _streams(self) -> dict[bool, dict[int, str]]:
        """Output is searched as a whole, since a secret may be written a piece at a time."""
        streams: dict[bool, dict[int, str]] = {False: {}, True: {}}
        for at, output in self.prefilter.of_kind(ev.Output):
            streams[output.stderr][at] = output.text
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
