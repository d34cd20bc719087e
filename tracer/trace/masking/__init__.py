"""Keeps secrets out of what is saved or shared.

The steps are searched as JSON, a chunk at a time, which is far quicker than visiting each. Only
a chunk that may hold something is then looked at step by step.
"""

from tracer.trace.header import Header
from tracer.trace.masking.chunks import Chunk, chunks_of
from tracer.trace.masking.finding import find_secrets
from tracer.trace.masking.rewriting import Rewriter
from tracer.trace.model import Trace


def masked(trace: Trace) -> Trace:
    """The same steps, with a mark such as `[masked]` in the place of each secret."""
    header, chunks = _mask(trace)
    if header == trace.header and not any(chunk.is_changed for chunk in chunks):
        return trace
    return Trace(header, [event for chunk in chunks for event in chunk.events])


def masked_json(trace: Trace) -> tuple[Header, list[bytes]]:
    """The masked header, and the masked steps as JSON Lines in several pieces."""
    header, chunks = _mask(trace)
    return header, [chunk.json for chunk in chunks]


def _mask(trace: Trace) -> tuple[Header, list[Chunk]]:
    chunks = chunks_of(trace.events)
    secrets = find_secrets(trace, chunks)
    if not secrets:
        return trace.header, chunks
    rewriter = Rewriter(secrets)
    header = rewriter.header(trace.header)
    rewriter.steps(chunks)
    return header, chunks
