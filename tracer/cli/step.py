"""`tracer step`"""

import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from tracer import progress, tui
from tracer.cli import terminal
from tracer.cli.examples import bundled
from tracer.cli.options import program_command, row_options
from tracer.cli.request import Request, is_saved
from tracer.cli.rerun import keeping_input, rerun
from tracer.runner.program import Program
from tracer.table import Detail


@program_command(
    "tracer step pool_example",
    "tracer step pool_example --limit 1 --ticks 6,1,2,1",
    "tracer step hang.trace.jsonl --watch queue",
    opens_traces=True,
)
@click.argument("source")
@row_options
@click.option("--predict", is_flag=True, help="Guess what runs next before it is shown.")
def step(
    request: Request, source: str, detail: Detail, watch: Sequence[str], predict: bool
) -> None:
    """Walk through a run, forward and backward.

    SOURCE is a program or a saved trace. With no terminal, this prints the table instead.
    """
    program = None if is_saved(source) else request.program(source)
    folders = _folders_of(program) if program else []
    with keeping_input() as typed, progress.shown():
        trace = request.trace(program or source)
    if terminal.is_interactive():
        gc.freeze()  # The steps stay to the end, so the collector need not walk them.
        again = partial(rerun, request, source, typed=typed) if program else None
        tui.step(trace, again, folders=folders, predict=predict, detail=detail, watch=watch)
    else:
        from tracer.cli.table import print_table

        with progress.shown():
            print_table(trace, detail, watch)


def _folders_of(program: Program) -> list[Path]:
    """List the folders from which the paths of a trace's sources may start."""
    projects = program.project.folders
    return [program.root, Path.cwd(), *projects, *(folder / "src" for folder in projects)]


def offer_examples() -> None:
    examples = [(name, program.description) for name, program in bundled().items()]
    examples.sort(key=lambda example: example[0] != "pool_example")  # The one to begin with.
    if name := tui.choose_example(examples):
        tui.step(Request().trace(name), partial(rerun, Request(), name))
