"""Keeps secrets out of what is saved or shared.

A value is masked where it is held under a secret's name, or has a token's format. Unless it could
be an ordinary word, it is then hunted through the rest of the trace.
"""

from tracer.trace.header import Header
from tracer.trace.masking.masker import Masker
from tracer.trace.masking.secrets import Secrets
from tracer.trace.model import Trace


def masked(trace: Trace) -> Trace:
    """The same steps, with a mark such as `[masked]` in the place of each secret."""
    return masked_alike(trace)[0]


def masked_alike(*traces: Trace) -> list[Trace]:
    """For comparing: a secret of one is hunted in all, and has the same mark in each."""
    secrets = Secrets()
    maskers = [Masker(trace, secrets) for trace in traces]
    return [
        Trace(header, [changes.get(at, event) for at, event in enumerate(trace.events)])
        if changes or header != trace.header
        else trace
        for trace, (header, changes) in zip(traces, map(Masker.mask, maskers), strict=True)
    ]


def masked_json(trace: Trace) -> tuple[Header, list[bytes]]:
    """The masked header, and the masked steps as JSON Lines in several pieces."""
    header, changes = (masker := Masker(trace, Secrets())).mask()
    return header, masker.prefilter.json(changes)
