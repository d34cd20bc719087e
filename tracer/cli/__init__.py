"""The commands. Each has a module of its own, which is imported when it is used."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from tracer import __version__
from tracer.cli import terminal
from tracer.cli.terminal import Status
from tracer.gc_freeze import gc_frozen
from tracer.trace.errors import TracerError, closest

_COMMANDS = ["list", "step", "run", "table", "diff", "explore", "export"]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            close = closest(cmd_name, _COMMANDS)
            hint = f"Did you mean {close}?" if close else f"Try `tracer step {cmd_name}`"
            hint = "Try `tracer --help`" if cmd_name in ("help", "version") else hint
            raise TracerError(f"there is no command {cmd_name!r}. {hint}")
        module = "examples" if cmd_name == "list" else cmd_name
        with gc_frozen():
            command: click.Command = getattr(import_module(f"tracer.cli.{module}"), module)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and turn any failure into a one-line message and an exit status."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except TracerError as error:
            terminal.say(f"tracer: {error}")
            ctx.exit(Status.USAGE)
        except KeyboardInterrupt:
            ctx.exit(Status.INTERRUPTED)
        except OSError as error:
            # Python flushes once more at exit, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(Status.CLEAN)
            terminal.say(f"tracer: {error}")
            ctx.exit(Status.USAGE)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  tracer step pool_example             walk through a run, forward and backward
  tracer diff pool_example --limit 1   what changes if the limit is 1?
  tracer run my_script.py              why does it hang?
  tracer explore my_script.py          does it fail under other timings?""",
)
@click.version_option(__version__, message="tracer %(version)s")
@click.pass_context
def cli(context: click.Context) -> None:
    """Run an async program on a deterministic scheduler, and see every step of it."""
    terminal.prepare_streams()
    if context.invoked_subcommand:
        return
    if not terminal.is_interactive():
        click.echo(context.get_help())
        return

    from tracer.cli.step import offer_examples

    offer_examples()
