"""`tracer diff`"""

import sys

import click
from msgspec.structs import replace

from tracer import progress
from tracer.cli.options import program_command
from tracer.cli.request import Request, is_saved
from tracer.gc_freeze import gc_frozen
from tracer.table.diff import diff as compare
from tracer.trace.errors import TracerError
from tracer.trace.masking import masked_alike
from tracer.trace.model import Trace
from tracer.views.diff import write_diff


@program_command(
    "tracer diff pool_example --limit 1",
    "tracer diff yielding_queue deferred_queue",
    "tracer diff before.trace.jsonl my_script.py",
    opens_traces=True,
)
@click.argument("source")
@click.argument("other", required=False)
def diff(request: Request, source: str, other: str | None) -> None:
    """Show what differs between two runs.

    With one program, the runs are those without and with the what-if flags. With two sources,
    each a program or a saved trace, the flags go to each that is a program.
    """
    with progress.shown():
        runs = _runs(request, source, other)
        with gc_frozen():
            difference = compare(*masked_alike(*runs))
    write_diff(difference, sys.stdout)


def _runs(request: Request, source: str, other: str | None) -> tuple[Trace, Trace]:
    plain = replace(request, flags={}, settings={}, schedule=None, own_flags={})
    if other is None:
        if not request.is_what_if:
            raise TracerError(
                "diff needs two runs: add a what-if flag, as in"
                " `tracer diff pool_example --limit 1`, or a second source"
            )
        found = source if is_saved(source) else request.program(source)
        after = request.trace(found)  # First, so that a wrong flag is refused at once.
        return plain.trace(found), after
    has_program = not (is_saved(source) and is_saved(other))

    def trace_of(name: str) -> Trace:
        takes_flags = not (is_saved(name) and has_program)
        asked = request if takes_flags else replace(plain, argv=(), include=(), exclude=())
        return asked.trace(name)

    return trace_of(source), trace_of(other)
