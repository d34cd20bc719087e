"""What a whole process costs. Linux counts the parent's memory in a peak, so keep that small."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path
from typing import NamedTuple

TRACER = Path(sys.executable).with_name("tracer")
COLUMNS, LINES = 120, 40
FIRST_FRAME, EVERY_KEY = b"Dry run", b"row 1/"
"""What the stepper draws first, and what it draws once it has read the whole trace."""
# An installed package has its bytecode, so do not time the compiler.
_ENVIRONMENT = {"TERM": "xterm-256color", "PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}


class Cost(NamedTuple):
    seconds: float
    """Processor time, with that of the children."""
    megabytes: float


def until_exit(*command, **variables):
    child = _start(command, variables, stdout=subprocess.DEVNULL)
    cost = _reap(child)
    assert child.returncode == 0, command
    return cost


def until_drawn(sign, *command, **variables):
    """The cost of a process in a terminal, up to the moment at which it has drawn `sign`."""
    terminal, side = pty.openpty()
    termios.tcsetwinsize(side, (LINES, COLUMNS))
    child, drawn = _start(command, variables, stdin=side, stdout=side, stderr=side), b""
    os.close(side)
    try:
        while sign not in drawn:
            if not select.select([terminal], [], [], 120)[0]:
                raise TimeoutError(f"{command} drew nothing")
            drawn += os.read(terminal, 1 << 16)
    finally:
        os.kill(child.pid, signal.SIGKILL)
        cost = _reap(child)
        os.close(terminal)
    return cost


def in_turn(*measurements, rounds=5):
    """The lowest cost of each measurement, over some alternating rounds."""
    results = [[measure() for measure in measurements] for _ in range(rounds)]
    return [min(column) for column in zip(*results, strict=True)]


def _start(command, variables, **streams):
    return subprocess.Popen(command, env=os.environ | _ENVIRONMENT | variables, **streams)


def _reap(child):
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)
