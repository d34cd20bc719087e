"""`tracer explore`"""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from tracer import progress
from tracer.cli import terminal
from tracer.cli.destination import checked_destination
from tracer.cli.options import limit_flag, program_command
from tracer.cli.request import Request
from tracer.cli.terminal import Status
from tracer.exploration import LIVE_SECONDS, RUNS, SLACK
from tracer.exploration.outputs import output_lines
from tracer.recording.limits import Limits
from tracer.trace.display import count, safe


@program_command(
    "tracer explore pool_timers",
    "tracer explore my_script.py --runs 100000 --jobs 8 -o race.trace.jsonl",
    replays=False,
)
@click.argument("program")
@click.option("-o", "--output", metavar="FILE", help="Save the trace of the failure.")
@click.option(
    "--runs",
    type=int,
    metavar="N",
    help=f"Timings to try at most.  [default: {RUNS:,}, or {LIVE_SECONDS} s of real-time runs]",
)
@click.option(
    "--slack",
    type=float,
    default=SLACK,
    show_default=True,
    metavar="FACTOR",
    help="How many times as long a wait may take.",
)
@click.option(
    "--io",
    multiple=True,
    metavar="NAME",
    help="An awaited call that stands for I/O though it never yields, such as a mock.",
)
@click.option("--ties", is_flag=True, help="Also make timers fire at the same instant.")
@click.option(
    "--allow-effects",
    is_flag=True,
    help="Let every run write files, and use databases and the network.",
)
@click.option("--jobs", default=1, show_default=True, metavar="N", help="Processes to search in.")
@click.option("--cluster", metavar="ADDRESS", help="Search on the Dask cluster at this address.")
def explore(
    request: Request,
    program: str,
    output: str | None,
    runs: int | None,
    slack: float,
    io: tuple[str, ...],
    ties: bool,
    allow_effects: bool,
    jobs: int,
    cluster: str | None,
) -> None:
    """Search for a timing that makes a program fail.

    Each sleep may take longer than written, and each reply from a socket, a thread or a process
    may come later. Timeouts keep their time. A failure is shrunk and told step by step, and makes
    the exit status 1.
    """
    from tracer.exploration.program import explore
    from tracer.exploration.story import story
    from tracer.trace.masking import masked

    found = request.program(program)
    destination = None if output is None else checked_destination(output, str(found.path))
    with terminal.stdout_reserved(), _counting(runs or RUNS) as count_runs:
        result = explore(
            found,
            request.params(found),
            runs=runs,
            slack=slack,
            seed=request.conditions.seed,
            clock=request.conditions.clock,
            epoch=request.conditions.epoch,
            allow_effects=allow_effects,
            io=io,
            ties=ties,
            jobs=jobs,
            cluster=cluster,
            argv=request.argv,
            limits=request.limits,
            progress=count_runs,
        )
    if (failure := result.failure) is None:
        _show(str(result), *output_lines(result.outputs))
        if different := result.different:
            lines = story(masked(different), next(iter(result.outputs)))
            command = _replay_command(request, program, different.header.schedule)
            _show("", "How a run comes to print something else:", "", *lines, "", command)
        if destination:
            terminal.say(f"tracer: no run failed, so {output} was not written")
        return
    result.failure = masked(failure)
    _show(str(result), "", _replay_command(request, program, failure.header.schedule))
    if destination:
        failure.save(destination)
    sys.exit(Status.FINDING)


@contextmanager
def _counting(most: int) -> Iterator[Callable[[int], None]]:
    passed = 0

    def note(runs: int) -> None:
        nonlocal passed
        passed = runs
        progress.show(f"exploring: {runs:,} of at most {most:,} runs")

    try:
        with progress.shown():
            yield note
    except KeyboardInterrupt:
        terminal.say(f"tracer: stopped after {count(passed, 'passing run')}")
        raise


def _show(*texts: str) -> None:
    print(*map(safe, "\n".join(texts).split("\n")), sep="\n")


def _replay_command(request: Request, program: str, token: str | None) -> str:
    words = ["tracer", "step", *request.naming(program)]
    for name, value in request.settings.items():
        words += ["--set", f"{name}={value}"]
    for flag, given in request.flags.items():
        words.append(flag if given is None else f"{flag}={given}")
    for name, limit in vars(request.limits).items():
        if limit != getattr(Limits(), name):
            words += [limit_flag(name), str(limit)]
    conditions = request.conditions
    words += ["--clock", conditions.clock] if conditions.clock != "auto" else []
    words += ["--epoch", f"{conditions.epoch:.15g}"] if conditions.epoch is not None else []
    words += ["--seed", str(conditions.seed)] if conditions.keeps_seed else []
    words += ["--schedule", token] if token else []
    return shlex.join([*words, "--", *request.argv] if request.argv else words)
