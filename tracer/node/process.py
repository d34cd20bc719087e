"""The Node process of one run, and the pipes to the agent in it."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from tracer.loop.conditions import Conditions
from tracer.recording.journal import CHECK_EVERY, Journal
from tracer.recording.limits import Limits
from tracer.runner.program import Program
from tracer.trace.errors import TracerError
from tracer.trace.events import Enqueue, Event

_AGENT = Path(__file__).parent / "agent" / "main.cjs"
_FARTHEST_MOVE = 2_000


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

    def add_steps_to(self, journal: Journal) -> None:
        journal.events += self.steps
        for step, before in self.late_jobs:
            _queue_earlier(journal.events, journal.index(step), before)


def _queue_earlier(events: list[Event], late: int, before: int) -> None:
    """A job that the agent did not foresee has run ahead of the job `before`, so it came first."""
    for at in range(late - 1, max(late - _FARTHEST_MOVE, 0), -1):
        if type(queued := events[at]) is Enqueue and queued.job == before:
            events.insert(at, events.pop(late))
            return


_decode = msgspec.json.Decoder(Message).decode


def find_node(name: str) -> str:
    if sys.platform == "win32":
        raise TracerError(f"{name} cannot be traced on Windows, except under WSL")
    if node := shutil.which("node"):
        return node
    raise TracerError(f"{name} needs Node 20 or later, and there is no `node` on the PATH")


def settings_of(
    program: Program, argv: Sequence[str], limits: Limits, conditions: Conditions
) -> dict[str, object]:
    """What the agent is told at its start."""
    starts_live, project = conditions.clock == "real", program.project
    epoch = conditions.held_date or time.time() if conditions.epoch is None else conditions.epoch
    is_seeded = conditions.seed is not None and (conditions.keeps_seed or not starts_live)
    return {
        "program": str(program.path),
        "project": {
            "main": str(program.path),
            "include": project.include,
            "exclude": project.exclude,
        },
        "argv": argv,
        "limits": {"text": limits.text, "items": limits.items},
        "batch": CHECK_EVERY,
        "epoch": int(epoch * 1000),
        "isDatePinned": conditions.epoch is not None,
        "seed": (conditions.seed or 0) * 0x2545F491 % 2**31 if is_seeded else None,
        "startsLive": starts_live,
    }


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

    def interrupt(self) -> None:
        """Pass Ctrl-C on, unless the terminal has sent it to Node too."""
        if self._has_group and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGINT)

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
