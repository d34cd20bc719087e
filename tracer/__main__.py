"""The `tracer` command. This module runs twice, so it imports next to nothing."""

import os
import sys

_SEED = "PYTHONHASHSEED"
_USERS_SEED = "TRACER_USERS_HASH_SEED"


def with_fixed_hashes() -> dict[str, str]:
    """The environment for a Python in which sets of strings have the same order in every run."""
    return {**os.environ, _SEED: "0", _USERS_SEED: os.environ.get(_SEED, "")}


def restore_environment() -> None:
    """The program, and whatever it starts, sees the environment as the user had it."""
    if seed := os.environ.pop(_USERS_SEED):
        os.environ[_SEED] = seed
    else:
        del os.environ[_SEED]


def main() -> None:
    if _USERS_SEED in os.environ:
        restore_environment()
    elif sys.flags.hash_randomization:
        # The seed is read when Python starts, so start again.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], with_fixed_hashes())
    if not sys.flags.safe_path:
        del sys.path[0]  # Under `python -m`, a queue.py in this folder would be imported for ours.

    from tracer.cli import cli
    from tracer.cli.leaving import leave_soon

    try:
        cli(prog_name="tracer")
    except SystemExit as end:
        leave_soon(int(end.code or 0))
        raise


if __name__ == "__main__":
    main()
