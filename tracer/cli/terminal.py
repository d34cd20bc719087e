"""Messages, exit statuses and the standard streams, for every command."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum


class Status(IntEnum):
    CLEAN = 0
    FINDING = 1
    USAGE = 2
    INTERRUPTED = 130


def say(message: object) -> None:
    """Print to standard error, escaping control characters, as a message may quote the program."""
    from tracer.trace.display import safe

    print(*map(safe, str(message).split("\n")), sep="\n", file=sys.stderr)


def prepare_streams() -> None:
    """Write UTF-8 whatever the locale says: a table has characters that ASCII and Latin-1 lack."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The shell has closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def is_interactive() -> bool:
    is_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    return is_terminal and os.environ.get("TERM") != "dumb"


def prints_to_file() -> bool:
    """Whether standard output is a plain file. A pipe may well lead back to the terminal."""
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False


@contextmanager
def settings_restored() -> Iterator[None]:
    """Restore the terminal's echo and line editing, which a stopped program may leave off."""
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios

    settings = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):
            if termios.tcgetattr(0) != settings:
                termios.tcsetattr(0, termios.TCSANOW, settings)


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send what a subprocess or a C library prints to standard error, and not into a table."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
