"""The Node process of one run, and the pipes to the agent in it."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from tracer.trace.errors import TracerError
from tracer.trace.events import Event

_AGENT = Path(__file__).parent / "agent" / "main.cjs"


class Message(msgspec.Struct, array_like=True):
    """What has happened since the last message, and a request with its arguments."""

    steps: list[Event]
    timers: list[list[Any]]
    late_jobs: list[tuple[int, int]]
    """For each job that was queued too late, that step and the job that it has to precede."""
    unseen: int
    """Counts what the program has learned or changed that no step shows."""
    waits: bool
    request: list[Any]


_decode = msgspec.json.Decoder(Message).decode


def find_node(name: str) -> str:
    if sys.platform == "win32":
        raise TracerError(f"{name} cannot be traced on Windows, except under WSL")
    if node := shutil.which("node"):
        return node
    raise TracerError(f"{name} needs Node 20 or later, and there is no `node` on the PATH")


class Agent:
    def __init__(self, node: str, settings: Mapping[str, object], *, echo: bool) -> None:
        (requests, their_requests), (their_answers, self._answers) = os.pipe(), os.pipe()
        self._requests = open(requests, "rb", 1 << 16)  # noqa: SIM115
        given = {"requests": their_requests, "answers": their_answers, "parent": os.getpid()}
        # Only the terminal's own process group may read from it. There, Ctrl-C reaches all.
        self._has_group = not os.isatty(0)
        try:
            self._process = subprocess.Popen(
                [node, "--expose-internals", _AGENT, msgspec.json.encode({**settings, **given})],
                stdout=None if echo else subprocess.DEVNULL,
                stderr=None if echo else subprocess.DEVNULL,
                pass_fds=(their_requests, their_answers),
                process_group=0 if self._has_group else None,
            )
        except OSError as error:
            self._close()
            raise TracerError(f"cannot start {node}: {error.strerror}") from None
        finally:
            os.close(their_requests)
            os.close(their_answers)

    def messages(self) -> Iterator[Message]:
        """They end when Node does. A message that its death cut short is dropped."""
        for line in self._requests:
            if line.endswith(b"\n"):
                yield _decode(line)

    def answer(self, answer: object) -> None:
        data = memoryview(msgspec.json.encode(answer) + b"\n")
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._answers, data) :]

    def kill(self) -> None:
        """End Node, and the processes that it has started."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                if self._has_group and sys.platform != "win32":
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()

    def wait(self) -> int:
        """Node's exit status, or the negative number of the signal that ended it."""
        return self._process.wait()

    def _close(self) -> None:
        self._requests.close()
        os.close(self._answers)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.kill()
            self._close()
            self._process.wait()
