"""Replaces the running command with a new start of the same command."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # The first start is only there to call this, so it imports nothing more.
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import NoReturn


def restart(environment: Mapping[str, str]) -> NoReturn:
    """Start this command again with `environment`, and end with the new start's exit status.

    The standard streams are flushed first. No exit handler or `finally` block runs.
    """
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105
            stream.flush()
        except (AttributeError, OSError, ValueError):  # It may be missing or closed.
            pass
    command = [sys.executable, *sys.orig_argv[1:]]
    if sys.platform != "win32":
        os.execve(sys.executable, command, environment)
    os._exit(_run_child(command, environment))


def _run_child(command: list[str], environment: Mapping[str, str]) -> int:
    """On Windows `execve` ends the parent at once, and the shell would not wait for the child."""
    import subprocess
    from contextlib import suppress

    child = subprocess.Popen(command, env=environment)
    while True:
        with suppress(KeyboardInterrupt):  # The console sends Ctrl-C to the child too.
            return child.wait()
