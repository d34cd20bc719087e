"""Keeps secrets out of what is saved or shared.

The steps are searched as JSON, a chunk at a time, which is far quicker than visiting each. Only
a chunk that may hold something is then looked at step by step.
"""

from collections.abc import Iterator, Sequence

from tracer.trace.header import Header
from tracer.trace.masking.chunks import Chunk, chunks_of
from tracer.trace.masking.finding import find_secrets
from tracer.trace.masking.rewriting import Rewriter
from tracer.trace.masking.secrets import Secrets
from tracer.trace.model import Trace


def masked(trace: Trace) -> Trace:
    """The same steps, with a mark such as `[masked]` in the place of each secret."""
    return masked_alike(trace)[0]


def masked_alike(*traces: Trace) -> list[Trace]:
    """For comparing: a secret of one is masked in all, and has the same mark in each."""
    return [
        Trace(header, [event for chunk in chunks for event in chunk.events])
        if header != trace.header or any(chunk.is_changed for chunk in chunks)
        else trace
        for trace, (header, chunks) in zip(traces, _mask(traces), strict=True)
    ]


def masked_json(trace: Trace) -> tuple[Header, list[bytes]]:
    """The masked header, and the masked steps as JSON Lines in several pieces."""
    [(header, chunks)] = _mask([trace])
    return header, [chunk.json for chunk in chunks]


def _mask(traces: Sequence[Trace]) -> Iterator[tuple[Header, list[Chunk]]]:
    chunked = [(trace, chunks_of(trace.events)) for trace in traces]
    secrets = Secrets()
    for trace, chunks in chunked:
        find_secrets(trace, chunks, secrets)
    rewriter = Rewriter(secrets)
    for trace, chunks in chunked:
        header = trace.header
        if secrets:
            header = rewriter.header(header)
            rewriter.steps(chunks)
        yield header, chunks
