"""The `%%tracer` cell magic. `%load_ext tracer` registers it."""

import sys
from types import TracebackType
from typing import Any

from IPython import get_ipython
from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display

from tracer.loop.conditions import CLOCK_MODES, ClockMode
from tracer.notebook.cell import Cell
from tracer.notebook.display import mime_bundle
from tracer.notebook.session import CellSession
from tracer.runner.stops import Interrupted
from tracer.sessions import checked_conditions
from tracer.table import DETAILS
from tracer.trace.errors import TracerError
from tracer.trace.events import Output
from tracer.trace.model import Trace

_OPTIONS = MagicArgumentParser(prog="%%tracer")
_OPTIONS.add_argument("name", nargs="?")
_OPTIONS.add_argument("--detail", choices=DETAILS, default="story")
_OPTIONS.add_argument("--watch", action="append", default=[])
_OPTIONS.add_argument("--clock", choices=CLOCK_MODES, default="auto")


def tracer_magic(line: str, cell: str) -> object:
    """Record the cell, and show its walkthrough below it.

    %%tracer [NAME] [--detail LEVEL] [--watch VARIABLE] [--clock auto|virtual|real]

    NAME is a variable that gets the Trace.
    """
    shell, options = get_ipython(), _OPTIONS.parse_argstring(line)
    if options.name and not options.name.isidentifier():
        raise UsageError(f"{options.name!r} cannot name a variable for the trace")
    try:
        session = _session(shell, f"# %%tracer {line}".rstrip() + f"\n{cell}", options.clock)
        try:
            trace = session.record()
        except Interrupted as interrupted:
            trace = interrupted.trace
        if options.name:
            shell.user_ns[options.name] = trace
        _print_output(trace)
        display(mime_bundle(trace, options.detail, options.watch), raw=True)
    except SyntaxError as error:
        raise UsageError(f"line {error.lineno} of the cell: {error.msg}") from None
    except TracerError as error:
        raise UsageError(str(error)) from None
    if isinstance(ending := session.error, Exception | KeyboardInterrupt):
        raise ending.with_traceback(_from_file(ending.__traceback__, str(session.program.path)))
    return session.value


def _session(shell: Any, source: str, clock: ClockMode) -> CellSession:
    number = len(shell.history_manager.input_hist_raw) - 1
    cell = Cell(shell.transform_cell(source), shell.user_global_ns)
    filename = shell.compile.cache(cell.text, number)
    conditions = checked_conditions(clock=clock, seed=None)
    return CellSession(cell, f"In [{number}]", filename, shell.user_module, conditions)


def _print_output(trace: Trace) -> None:
    for step in trace.index.outputs:
        if isinstance(output := trace.events[step], Output):
            (sys.stderr if output.stderr else sys.stdout).write(output.text)


def _from_file(traceback: TracebackType | None, filename: str) -> TracebackType | None:
    """Drop the frames of tracer and asyncio that come before the cell's."""
    while traceback and traceback.tb_frame.f_code.co_filename != filename:
        traceback = traceback.tb_next
    return traceback
