"""`tracer table`"""

import sys
from collections.abc import Sequence

import click

from tracer import progress
from tracer.cli import terminal
from tracer.cli.options import program_command, row_options
from tracer.cli.request import Request
from tracer.gc_freeze import gc_frozen
from tracer.table import Detail, Table
from tracer.trace.masking import masked
from tracer.trace.model import Trace
from tracer.views.table import FORMATS, write_table


@program_command(
    "tracer table pool_example",
    "tracer table pool_example --limit 1 --detail tick --watch running",
    "tracer table hang.trace.jsonl --format markdown",
    opens_traces=True,
)
@click.argument("source")
@row_options
@click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True)
def table(request: Request, source: str, detail: Detail, watch: Sequence[str], format: str) -> None:
    """Print the dry-run table.

    SOURCE is a program or a saved trace.
    """
    with progress.shown():
        print_table(request.trace(source), detail, watch, format)


def print_table(trace: Trace, detail: Detail, watch: Sequence[str], format: str = "text") -> None:
    with gc_frozen():
        rows = Table(masked(trace), detail, watch)
        with progress.shown(terminal.prints_to_file()):  # It must not come between the rows.
            write_table(rows, format, sys.stdout)
