"""`tracer export`"""

from collections.abc import Sequence

import click

from tracer import progress
from tracer.cli.destination import checked_destination
from tracer.cli.options import program_command, row_options
from tracer.cli.request import Request
from tracer.gc_freeze import gc_frozen
from tracer.table import Detail, Table
from tracer.trace.atomic import write_atomically
from tracer.trace.masking import masked
from tracer.views.html import html_page
from tracer.views.perfetto import perfetto_json


@program_command(
    "tracer export pool_example -o pool.html",
    "tracer export hang.trace.jsonl -o timeline.json --format perfetto",
    opens_traces=True,
)
@click.argument("source")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(["html", "perfetto"]),
    help="[default: perfetto for a .json file, else html]",
)
@row_options
def export(
    request: Request,
    source: str,
    output: str,
    format: str | None,
    detail: Detail,
    watch: Sequence[str],
) -> None:
    """Write a page to share, or a timeline for Perfetto.

    SOURCE is a program or a saved trace. The page is one file, and needs no network.
    """
    destination = checked_destination(output, source)
    is_timeline = format == "perfetto" if format else destination.suffix.lower() == ".json"
    with progress.shown():
        trace = request.trace(source)
        with gc_frozen():
            table = Table(masked(trace), detail, watch)
            content = perfetto_json(table) if is_timeline else [html_page(table)]
            write_atomically(destination, content)
