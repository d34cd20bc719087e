"""The `tracer` command. This module runs twice, so it imports next to nothing."""

import sys

from tracer.hash_seed import restore_environment, with_fixed_hashes
from tracer.restart import restart


def main() -> None:
    if not restore_environment() and sys.flags.hash_randomization:
        # The seed is read when Python starts, so start again.
        restart(with_fixed_hashes())
    if not sys.flags.safe_path:
        del sys.path[0]  # Under `python -m`, a queue.py in this folder would be imported for ours.

    from tracer.gc_freeze import gc_frozen

    with gc_frozen():
        from tracer.cli import cli
        from tracer.cli.shutdown import exit_soon

    try:
        cli(prog_name="tracer", obj={"owns_process": True})
    except SystemExit as end:
        exit_soon(int(end.code or 0))
        raise


if __name__ == "__main__":
    main()
