"""A schedule is the waits that take longer than written. Its token replays a run.

`t2.L14.30ms-120ms` says that task 2's sleep at line 14 takes 120 ms instead of 30 ms. `L14x3` would
be its third sleep at that line, and `+` joins several delays. I/O has its kind in the place of a
written time: `t2.L14.reply-120ms`, or `t2.L14.@db.get-120ms` for a call that `--io` names.
`t0.L3.turn-1ms` lets the zero timer of line 3 fire before an immediate.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from tracer.exploration.timer_log import REPLY, SLEEP, TURN, Wait, WaitId
from tracer.loop.scheduler import MILLISECOND, SECOND
from tracer.trace.errors import TracerError

_NUMBER = r"[0-9]{1,18}"
_DURATION = rf"{_NUMBER}(?:\.[0-9]{{1,6}})?ms|{_NUMBER}(?:\.[0-9]{{1,9}})?s"
_DELAY = re.compile(
    rf"t({_NUMBER})\.L({_NUMBER})(?:x({_NUMBER}))?"
    rf"\.(?:({_DURATION})|({REPLY}|{TURN}|@\w+(?:\.\w+)*))-({_DURATION})"
)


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
        task, line, occurrence, written, kind, took = match.groups("")
        wait = WaitId(int(task), int(line), int(occurrence or 1), kind)
        delay = Wait(wait, _read_duration(written or "0s"), _read_duration(took))
        if delay.took < delay.written:
            raise TracerError(f"the schedule {word} shortens a sleep, which can only take longer")
        if delays.setdefault(wait, delay) is not delay:
            raise TracerError(
                f"the schedule times one {_noun(wait)} twice, the second time as {word}"
            )
    return list(delays.values())


class Replay:
    """The timing of a token. A wait that is no longer written as the token says is left alone."""

    def __init__(self, token: str) -> None:
        self._wanted = {delay.id: delay for delay in read_token(token)}
        self.io = [*dict.fromkeys(w.kind[1:] for w in self._wanted if w.kind.startswith("@"))]
        """The calls that the token treats as I/O."""

    def __call__(self, wait: WaitId, written: int) -> int:
        delay = self._wanted.get(wait)
        return delay.took if delay and delay.written == written else written

    def check_fit(self, waits: list[Wait]) -> None:
        """Raise an error if a run with these waits had no place for one of the delays."""
        written = {wait.id: wait.written for wait in waits}
        for delay in self._wanted.values():
            if written.get(delay.id) != delay.written:
                raise TracerError(
                    f"the schedule does not fit this program: {_write_delay(delay)} expects"
                    f" {_expected(delay)}, but {_found_instead(delay.id, written)}. If the program"
                    " or its parameters have changed, run `tracer explore` again"
                )


def awaited(kind: str) -> str:
    """Name what a wait for I/O is for: `a reply`, `db.get()`."""
    return {REPLY: "a reply", TURN: "a zero timer against an immediate"}.get(kind, f"{kind[1:]}()")


def _noun(wait: WaitId) -> str:
    return "sleep" if wait.kind == SLEEP else "wait"


def _expected(delay: Wait) -> str:
    task, line, occurrence, kind = delay.id
    act = (
        f"sleep {_write_duration(delay.written)}" if kind == SLEEP else f"wait for {awaited(kind)}"
    )
    again = f" (as its {_noun(delay.id)} number {occurrence} there)" if occurrence > 1 else ""
    return f"task {task} to {act} at line {line}{again}"


def _found_instead(wait: WaitId, written: dict[WaitId, int]) -> str:
    if wait in written:
        return f"that sleep is {_write_duration(written[wait])}"
    verb = "sleeps" if wait.kind == SLEEP else "does so"
    lines = [other.line for other in written if (other.task, other.kind) == (wait.task, wait.kind)]
    if times := lines.count(wait.line):
        return f"it {verb} there {'once' if times == 1 else f'{times} times'}"
    if lines:
        return f"it {verb} only at line " + ", ".join(map(str, sorted(set(lines))))
    return f"no such task {verb}"


def _write_delay(delay: Wait) -> str:
    task, line, occurrence, kind = delay.id
    again = "" if occurrence == 1 else f"x{occurrence}"
    usual = kind or _write_duration(delay.written)
    return f"t{task}.L{line}{again}.{usual}-{_write_duration(delay.took)}"


def _write_duration(nanoseconds: int) -> str:
    unit, name, digits = (SECOND, "s", 9) if nanoseconds >= SECOND else (MILLISECOND, "ms", 6)
    whole, rest = divmod(nanoseconds, unit)
    return f"{whole}.{rest:0{digits}}".rstrip("0").rstrip(".") + name


def _read_duration(text: str) -> int:
    whole, _, fraction = text.rstrip("ms").partition(".")
    return int(whole + fraction.ljust(6 if text.endswith("ms") else 9, "0"))
