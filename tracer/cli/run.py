"""`tracer run`"""

import sys
from contextlib import nullcontext
from functools import partial

import click

from tracer import progress
from tracer.cli.destination import checked_destination
from tracer.cli.options import program_command
from tracer.cli.request import Request, report
from tracer.cli.shutdown import Termination
from tracer.cli.snapshot_signal import saving_on_signal
from tracer.cli.terminal import Status


@program_command(
    "tracer run pool_example --limit 1",
    "tracer run my_script.py -o hang.trace.jsonl -- input.txt",
    "tracer run -m uvicorn -- shop.api:app",
)
@click.argument("program")
@click.option("-o", "--output", metavar="FILE", help="Save the trace; .gz compresses it.")
def run(request: Request, program: str, output: str | None) -> None:
    """Run a program, and say what went wrong in it.

    Standard output is the program's own. Findings go to standard error, and make the exit status 1.
    """
    from tracer.runner.stops import Interrupted
    from tracer.sessions import Plugin

    found = request.program(program)
    destination = None if output is None else checked_destination(output, str(found.path))
    termination = Termination()
    plugins: list[Plugin] = [termination.plugin]
    if destination:
        plugins.append(partial(saving_on_signal, destination))
    record = bool(destination or request.limits.steps)  # Most steps are lines and variables.
    with termination.deferred() if destination else nullcontext():
        try:
            trace, status = request.record(found, *plugins, echo=True, record=record), 0
        except Interrupted as interrupted:
            trace, status = interrupted.trace, Status.INTERRUPTED
        verdict = report(trace, is_kept=bool(destination))
        if destination:
            with progress.shown():
                trace.save(destination)
    sys.exit(status or termination.status or verdict)
