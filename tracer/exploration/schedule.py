"""A schedule is the sleeps that take longer than written. Its token replays a run.

`t2.L14.30ms-120ms` says that task 2's sleep at line 14 takes 120 ms instead of 30 ms. `L14x3` would
be its third sleep at that line, and `+` joins several delays.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tracer.exploration.timer_log import Place, Sleep, Timekeeper
from tracer.loop.scheduler import MILLISECOND, SECOND
from tracer.trace.errors import TracerError

if TYPE_CHECKING:
    from tracer.runner.session import Plugin, Session

_NUMBER = r"[0-9]{1,18}"
_DURATION = rf"{_NUMBER}(?:\.[0-9]{{1,6}})?ms|{_NUMBER}(?:\.[0-9]{{1,9}})?s"
_DELAY = re.compile(rf"t({_NUMBER})\.L({_NUMBER})(?:x({_NUMBER}))?\.({_DURATION})-({_DURATION})")


def write_token(delays: Iterable[Sleep]) -> str:
    return "+".join(map(_write_delay, delays))


def read_token(token: str) -> list[Sleep]:
    delays: dict[Place, Sleep] = {}
    for word in token.split("+"):
        if not (match := _DELAY.fullmatch(word)):
            raise TracerError(
                f"{word[:60]!r} is not a schedule. One reads like t2.L14.30ms-120ms,"
                " and `tracer explore` prints it"
            )
        task, line, occurrence, written, took = match.groups("1")
        place = Place(int(task), int(line), int(occurrence))
        delay = Sleep(place, _read_duration(written), _read_duration(took))
        if delay.took < delay.written:
            raise TracerError(f"the schedule {word} shortens a sleep, which can only take longer")
        if delays.setdefault(place, delay) is not delay:
            raise TracerError(f"the schedule times one sleep twice, the second time as {word}")
    return list(delays.values())


def following(token: str, *, strict: bool = True) -> Plugin:
    """The part of a session that gives its sleeps the times of a token.

    A delay that does not fit the run is an error at its end; unless `strict`, it is left out.
    """
    wanted = {delay.place: delay for delay in read_token(token)}

    def timing(place: Place, written: int) -> int:
        delay = wanted.get(place)
        return delay.took if delay and delay.written == written else written

    @contextmanager
    def part(session: Session) -> Iterator[None]:
        keeper = Timekeeper(timing)
        with keeper(session):
            yield
        was_stopped = any(finding.kind == "limit" for finding in session.journal.findings)
        if strict and not was_stopped and not isinstance(session.error, TracerError):
            _check_fit(wanted.values(), keeper.course.sleeps)
        session.schedule = write_token(keeper.course.delays) or None

    return part


def _check_fit(delays: Iterable[Sleep], sleeps: list[Sleep]) -> None:
    written = {sleep.place: sleep.written for sleep in sleeps}
    for delay in delays:
        if written.get(delay.place) != delay.written:
            task, line, occurrence = delay.place
            expected = f"task {task} to sleep {_write_duration(delay.written)} at line {line}"
            if occurrence > 1:
                expected += f" (as its sleep number {occurrence} there)"
            raise TracerError(
                f"the schedule does not fit this program: {_write_delay(delay)} expects {expected},"
                f" but {_found_instead(delay.place, written)}. If the program or its parameters"
                " have changed, run `tracer explore` again"
            )


def _found_instead(place: Place, written: dict[Place, int]) -> str:
    if place in written:
        return f"that sleep is {_write_duration(written[place])}"
    lines = [other.line for other in written if other.task == place.task]
    if times := lines.count(place.line):
        return f"it sleeps there {'once' if times == 1 else f'{times} times'}"
    if lines:
        return "it sleeps only at line " + ", ".join(map(str, sorted(set(lines))))
    return "no such task sleeps"


def _write_delay(delay: Sleep) -> str:
    task, line, occurrence = delay.place
    again = "" if occurrence == 1 else f"x{occurrence}"
    return f"t{task}.L{line}{again}.{_write_duration(delay.written)}-{_write_duration(delay.took)}"


def _write_duration(nanoseconds: int) -> str:
    unit, name, digits = (SECOND, "s", 9) if nanoseconds >= SECOND else (MILLISECOND, "ms", 6)
    whole, rest = divmod(nanoseconds, unit)
    return f"{whole}.{rest:0{digits}}".rstrip("0").rstrip(".") + name


def _read_duration(text: str) -> int:
    whole, _, fraction = text.rstrip("ms").partition(".")
    return int(whole + fraction.ljust(6 if text.endswith("ms") else 9, "0"))
