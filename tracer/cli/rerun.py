"""Runs a program again for the stepper, in a process of its own.

A run takes over the clock and the standard streams, which the stepper is using. The child reads
its job from a pipe, and ends as soon as that pipe closes, so it never outlives the stepper.
"""

import _thread
import builtins
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import _exit  # The real one, which a run replaces.

import msgspec
from msgspec.structs import replace

from tracer.cli.request import Request
from tracer.cli.second_start import unseeded
from tracer.hash_seed import restore_environment, with_fixed_hashes
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.trace.errors import TracerError
from tracer.trace.events import Event
from tracer.trace.header import Header
from tracer.trace.model import Trace


@contextmanager
def keeping_input() -> Iterator[list[str]]:
    """Collect the answers to `input()` for a rerun, which has no terminal to ask on."""
    typed: list[str] = []
    ask = builtins.input

    def input(prompt: object = "") -> str:
        typed.append(ask(prompt))
        return typed[-1]

    with PatchSet(table.INPUT.using(lambda _: input)):
        yield typed


def rerun(
    request: Request, source: str, params: Mapping[str, str], typed: Sequence[str] = ()
) -> Trace:
    """Record `source` afresh, with `params` in place of the request's what-if flags."""
    request = replace(request, flags={}, settings=dict(params), own_flags={}, may_start_again=False)
    job = request, source, typed
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=with_fixed_hashes(),
        start_new_session=True,  # So that it cannot reach the terminal by /dev/tty either.
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump(job, child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise TracerError(f"the program's process ended with status {child.wait()}") from None
    if answer is None:
        live = replace(request, conditions=unseeded(request.conditions))
        return rerun(live, source, params, typed)
    if isinstance(answer, TracerError):
        raise answer
    return Trace(*msgspec.json.decode(answer, type=tuple[Header, list[Event]]))


def _serve() -> None:
    from tracer.runner.stops import SeedWouldLeak

    restore_environment()
    jobs, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    request, source, typed = pickle.load(jobs)
    if typed:
        sys.stdin = io.StringIO("".join(f"{line}\n" for line in typed))
    # Not by `threading`, where the program would see it.
    _thread.start_new_thread(_exit_at_end_of, (jobs.fileno(),))
    try:
        trace = request.record(request.program(source), strict=False)
        pickle.dump(msgspec.json.encode((trace.header, trace.events)), answers)
    except SeedWouldLeak as stopped:
        stopped.undo_log.undo()
        pickle.dump(None, answers)
    except TracerError as error:
        pickle.dump(error, answers)
    answers.close()


def _exit_at_end_of(pipe: int) -> None:
    os.read(pipe, 1)
    _exit(0)


if __name__ == "__main__":
    _serve()
