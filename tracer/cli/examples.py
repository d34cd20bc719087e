"""`tracer list`"""

import click

from tracer.runner.program import (
    EXAMPLES,
    Program,
    example_names,
    find_program,
    javascript_example_names,
)
from tracer.sessions import parameters_of


def bundled() -> dict[str, Program]:
    return {name: find_program(EXAMPLES / f"{name}.py") for name in example_names()}


@click.command("list", epilog="\b\nExample:\n  tracer list\n  tracer step pool_example --limit 1")
def examples() -> None:
    """List the examples, with their parameters and defaults."""
    programs = bundled()
    width = max(map(len, programs))
    for name, program in programs.items():
        flags = " ".join(f"{p.flag} {p.written_default}" for p in parameters_of(program))
        click.echo(f"{name:{width}}  {program.description}  {flags}".rstrip())
    click.echo(f"\nIn JavaScript, on your own Node: {', '.join(javascript_example_names())}")
