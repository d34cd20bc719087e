"""`tracer explore`"""

from __future__ import annotations

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from tracer.cli import terminal
from tracer.cli.destination import checked_destination, save
from tracer.cli.options import program_command
from tracer.cli.request import Request
from tracer.cli.terminal import Status
from tracer.exploration import RUNS, SLACK
from tracer.recording.limits import Limits
from tracer.trace.display import count, safe

_MOST_OUTPUTS = 10
_MOST_LINES = 8


@program_command(
    "tracer explore pool_timers",
    "tracer explore my_script.py --runs 100000 --jobs 8 -o race.trace.jsonl",
    replays=False,
)
@click.argument("program")
@click.option("-o", "--output", metavar="FILE", help="Save the trace of the failure.")
@click.option(
    "--runs", type=int, default=RUNS, show_default=True, metavar="N", help="Timings to try at most."
)
@click.option(
    "--slack",
    type=float,
    default=SLACK,
    show_default=True,
    metavar="FACTOR",
    help="How many times as long a sleep may take.",
)
@click.option("--ties", is_flag=True, help="Also make timers fire at the same instant.")
@click.option("--seed", default=0, show_default=True, metavar="N", help="For the sampled runs.")
@click.option("--jobs", default=1, show_default=True, metavar="N", help="Processes to search in.")
@click.option("--cluster", metavar="ADDRESS", help="Search on the Dask cluster at this address.")
def explore(
    request: Request,
    program: str,
    output: str | None,
    runs: int,
    slack: float,
    ties: bool,
    seed: int,
    jobs: int,
    cluster: str | None,
) -> None:
    """Search for a timing that makes a program fail.

    Each sleep stands for I/O, and may take longer than it is written. Timeouts keep their time. A
    failure is shrunk and told step by step, and makes the exit status 1.
    """
    from tracer.exploration.program import explore
    from tracer.trace.masking import masked

    found = request.program(program)
    destination = None if output is None else checked_destination(output, str(found.path))
    with _progress(runs) as progress:
        result = explore(
            found,
            request.params(found),
            runs=runs,
            slack=slack,
            seed=seed,
            ties=ties,
            jobs=jobs,
            cluster=cluster,
            argv=request.argv,
            limits=request.limits,
            progress=progress,
        )
    if (failure := result.failure) is None:
        _show(result.summary, *_outputs(result.outputs))
        if destination:
            terminal.say(f"tracer: no run failed, so {output} was not written")
        return
    result.failure = masked(failure)
    _show(str(result), "", _replay_command(request, program, failure.header.schedule))
    if destination:
        save(failure, destination)
    sys.exit(Status.FINDING)


@contextmanager
def _progress(most: int) -> Iterator[Callable[[int], None]]:
    passed = 0

    def note(runs: int) -> None:
        nonlocal passed
        passed = runs
        show(f"exploring: {runs:,} of at most {most:,} runs")

    try:
        with terminal.progress() as show:
            yield note
    except KeyboardInterrupt:
        terminal.say(f"tracer: stopped after {count(passed, 'passing run')}")
        raise


def _show(*texts: str) -> None:
    print(*map(safe, "\n".join(texts).split("\n")), sep="\n")


def _outputs(outputs: Counter[str]) -> Iterator[str]:
    """The lines that all runs print, and then what is left of each distinct output."""
    if list(outputs) == [""]:
        return
    counts = [Counter(output.splitlines()) for output in outputs]
    always = {line for line, n in counts[0].items() if all(other[line] == n for other in counts)}
    variants = [[line for line in o.splitlines() if line not in always] for o in outputs]
    if len(set(map(tuple, variants))) < len(outputs):  # It is the order of the lines that varies.
        always = set()
    if always:
        yield "\nEvery run prints:"
        yield from _indented([line for line in next(iter(outputs)).splitlines() if line in always])
    if len(outputs) > 1:
        yield f"\n{len(outputs):,} different outputs:"
        for output, times in outputs.most_common(_MOST_OUTPUTS):
            lines = [line for line in output.splitlines() if line not in always] or ["(nothing)"]
            yield from _indented(
                lines, count(times, "run"), len(count(max(outputs.values()), "run"))
            )
    if len(outputs) > _MOST_OUTPUTS:
        yield f"  and {len(outputs) - _MOST_OUTPUTS:,} more"


def _indented(lines: list[str], label: str = "", width: int = 0) -> Iterator[str]:
    if len(lines) > _MOST_LINES + 1:
        lines = [*lines[:_MOST_LINES], f"({len(lines) - _MOST_LINES:,} more lines)"]
    for number, line in enumerate(lines):
        yield f"  {'' if number else label:<{width}}{'  ' if width else ''}{line}"


def _replay_command(request: Request, program: str, token: str | None) -> str:
    words = ["tracer", "step", program]
    for name, value in request.settings.items():
        words += ["--set", f"{name}={value}"]
    for flag, given in request.flags.items():
        words.append(flag if given is None else f"{flag}={given}")
    for name, limit in vars(request.limits).items():
        if limit != getattr(Limits(), name):
            words += [f"--max-{name}", str(limit)]
    words += ["--schedule", token] if token else []
    return shlex.join([*words, "--", *request.argv] if request.argv else words)
