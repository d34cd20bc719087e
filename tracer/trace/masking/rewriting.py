"""Puts a mark in the place of each secret."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracer.trace import events as ev
from tracer.trace.header import Header
from tracer.trace.masking.chunks import Chunk, as_json
from tracer.trace.masking.secrets import FEW, MARK, Secrets
from tracer.trace.values import Cut, Opaque, Value

_VALUE_FIELDS: dict[type, tuple[str, ...]] = {
    ev.Call: ("args",),
    ev.Return: ("value",),
    ev.New: ("items",),
    ev.Set: ("key", "value"),
    ev.Delete: ("key",),
    ev.Splice: ("items",),
    ev.Batch: ("edits",),
    ev.Enqueue: ("label",),
    ev.Spawn: ("name",),
    ev.Wait: ("on",),
    ev.End: ("value",),
}
_SMALLEST_LONG_NUMBER = 10**7


class Rewriter:
    """Secrets are numbered as they appear, so that two of them stay two keys of a dict."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._marks: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def header(self, header: Header) -> Header:
        sources = tuple(
            replace(source, text=self._text(source.text, keep_lines=True))
            for source in header.sources
        )
        findings = tuple(self._fields(f, ("message", "evidence")) for f in header.findings)
        parameters = tuple(self._fields(p, ("default", "value")) for p in header.parameters)
        argv = self._any(header.argv)
        return replace(header, sources=sources, findings=findings, parameters=parameters, argv=argv)

    def steps(self, chunks: Sequence[Chunk]) -> None:
        openings = self._secrets.openings
        signs = [*map(as_json, openings), b'["cut",', "…".encode()] if len(openings) <= FEW else []
        for chunk in chunks:
            if not signs or any(map(chunk.has, signs)):
                chunk.change([self._step(event) for event in chunk.events])
        for stderr in (False, True):
            self._stream(chunks, stderr)

    def _stream(self, chunks: Sequence[Chunk], stderr: bool) -> None:
        """Output is searched as a whole, since a secret may be written a piece at a time."""
        pieces = [out.text for chunk in chunks for out in chunk.outputs() if out.stderr == stderr]
        if (masked := list(self._pieces(pieces))) == pieces:
            return
        texts = iter(masked)
        for chunk in chunks:
            chunk.change(
                [
                    ev.Output(next(texts), stderr)
                    if type(event) is ev.Output and event.stderr == stderr
                    else event
                    for event in chunk.events
                ]
            )

    def _pieces(self, pieces: list[str]) -> Iterator[str]:
        """A mark goes into the piece in which its secret starts."""
        whole = "".join(pieces)
        spans, at, end = deque(self._secrets.spans(whole)), 0, 0
        for piece in pieces:
            end += len(piece)
            kept = []
            while spans and spans[0].start < end:
                span = spans.popleft()
                kept += [whole[at : span.start], self._mark(span.secret)]
                at = span.end
            yield "".join([*kept, whole[at:end]])
            at = max(at, end)

    def _step(self, event: ev.Event) -> ev.Event:
        if type(event) is ev.New and event.shape == "dict" and self._secrets.dumped:
            event = replace(event, items=self._without_environment(event.items))
        names = _VALUE_FIELDS.get(type(event))
        return self._fields(event, names) if names else event

    def _without_environment(self, items: list[Value]) -> list[Value]:
        entries = zip(items[::2], items[1::2], strict=False)
        return [item for entry in entries if entry not in self._secrets.dumped for item in entry]

    def _fields(self, struct: Any, names: Sequence[str]) -> Any:
        return replace(struct, **{name: self._any(getattr(struct, name)) for name in names})

    def _any(self, part: Any) -> Any:
        kind = type(part)
        if kind is str:
            if part not in self._texts:
                self._texts[part] = self._text(part)
            return self._texts[part]
        if kind is int and abs(part) >= _SMALLEST_LONG_NUMBER:
            return part if (text := self._any(str(part))) == str(part) else Opaque(text)
        if kind is list or kind is tuple:
            return kind(map(self._any, part))
        if kind is Cut:
            return replace(part, head=self._text(part.head, is_cut=True))
        if isinstance(part, Struct):
            inside = ("items", "source", "text")
            names = _VALUE_FIELDS.get(kind) or [n for n in part.__struct_fields__ if n in inside]
            return self._fields(part, names) if names else part
        return part

    def _text(self, text: str, *, is_cut: bool = False, keep_lines: bool = False) -> str:
        kept, at = [], 0
        for start, end, secret in self._secrets.spans(text, is_cut=is_cut):
            line_ends = "\n" * text.count("\n", start, end) if keep_lines else ""
            kept += [text[at:start], self._mark(secret), line_ends]
            at = end
        return "".join([*kept, text[at:]])

    def _mark(self, secret: str) -> str:
        number = f" {len(self._marks) + 1}" if self._marks else ""
        return self._marks.setdefault(secret, f"{MARK}{number}]")
