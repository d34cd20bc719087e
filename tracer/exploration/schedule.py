"""A schedule is the sleeps that take longer than written. Its token replays a run.

`t2.L14.30ms-120ms` says that task 2's sleep at line 14 takes 120 ms instead of 30 ms. `L14x3` would
be its third sleep at that line, and `+` joins several delays.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from tracer.exploration.timer_log import Wait, WaitId
from tracer.loop.scheduler import MILLISECOND, SECOND
from tracer.trace.errors import TracerError

_NUMBER = r"[0-9]{1,18}"
_DURATION = rf"{_NUMBER}(?:\.[0-9]{{1,6}})?ms|{_NUMBER}(?:\.[0-9]{{1,9}})?s"
_DELAY = re.compile(rf"t({_NUMBER})\.L({_NUMBER})(?:x({_NUMBER}))?\.({_DURATION})-({_DURATION})")


def write_token(delays: Iterable[Wait]) -> str:
    return "+".join(map(_write_delay, delays))


def read_token(token: str) -> list[Wait]:
    delays: dict[WaitId, Wait] = {}
    for word in token.split("+"):
        if not (match := _DELAY.fullmatch(word)):
            raise TracerError(
                f"{word[:60]!r} is not a schedule. One reads like t2.L14.30ms-120ms,"
                " and `tracer explore` prints it"
            )
        task, line, occurrence, written, took = match.groups("1")
        wait = WaitId(int(task), int(line), int(occurrence))
        delay = Wait(wait, _read_duration(written), _read_duration(took))
        if delay.took < delay.written:
            raise TracerError(f"the schedule {word} shortens a sleep, which can only take longer")
        if delays.setdefault(wait, delay) is not delay:
            raise TracerError(f"the schedule times one sleep twice, the second time as {word}")
    return list(delays.values())


class Replay:
    """The timing of a token. A wait that is no longer written as the token says is left alone."""

    def __init__(self, token: str) -> None:
        self._wanted = {delay.id: delay for delay in read_token(token)}

    def __call__(self, wait: WaitId, written: int) -> int:
        delay = self._wanted.get(wait)
        return delay.took if delay and delay.written == written else written

    def check_fit(self, waits: list[Wait]) -> None:
        """Raise an error if a run with these waits had no place for one of the delays."""
        _check_fit(self._wanted.values(), waits)


def _check_fit(delays: Iterable[Wait], waits: list[Wait]) -> None:
    written = {sleep.id: sleep.written for sleep in waits}
    for delay in delays:
        if written.get(delay.id) != delay.written:
            task, line, occurrence = delay.id
            expected = f"task {task} to sleep {_write_duration(delay.written)} at line {line}"
            if occurrence > 1:
                expected += f" (as its sleep number {occurrence} there)"
            raise TracerError(
                f"the schedule does not fit this program: {_write_delay(delay)} expects {expected},"
                f" but {_found_instead(delay.id, written)}. If the program or its parameters"
                " have changed, run `tracer explore` again"
            )


def _found_instead(wait: WaitId, written: dict[WaitId, int]) -> str:
    if wait in written:
        return f"that sleep is {_write_duration(written[wait])}"
    lines = [other.line for other in written if other.task == wait.task]
    if times := lines.count(wait.line):
        return f"it sleeps there {'once' if times == 1 else f'{times} times'}"
    if lines:
        return "it sleeps only at line " + ", ".join(map(str, sorted(set(lines))))
    return "no such task sleeps"


def _write_delay(delay: Wait) -> str:
    task, line, occurrence = delay.id
    again = "" if occurrence == 1 else f"x{occurrence}"
    return f"t{task}.L{line}{again}.{_write_duration(delay.written)}-{_write_duration(delay.took)}"


def _write_duration(nanoseconds: int) -> str:
    unit, name, digits = (SECOND, "s", 9) if nanoseconds >= SECOND else (MILLISECOND, "ms", 6)
    whole, rest = divmod(nanoseconds, unit)
    return f"{whole}.{rest:0{digits}}".rstrip("0").rstrip(".") + name


def _read_duration(text: str) -> int:
    whole, _, fraction = text.rstrip("ms").partition(".")
    return int(whole + fraction.ljust(6 if text.endswith("ms") else 9, "0"))
