"""Asks which task or callback runs next.

The question is put only where a textbook rule, applied to the clues beside the choices, picks the
one that did run next over every other. That rule is then the explanation.
"""

from bisect import bisect_right

from tracer.navigation import causes
from tracer.navigation.predict.contenders import (
    Contender,
    callback_contender,
    contenders,
    is_predictable,
    runs_program,
    task_contender,
)
from tracer.navigation.predict.question import MOST_CHOICES, Question, shuffled
from tracer.table import Row, Table
from tracer.trace import events as ev
from tracer.trace.display import count, safe, seconds

_MOST_QUIET_TICKS = 200
_SHORTEST_TIMER = 1_000_000
"""Node makes every timer last a millisecond, and one that short may come before an immediate."""
_RANKS = {"next-tick": 0, "microtasks": 1, "ready": 1, "turns": 2, "immediates": 3, "timers": 4}
_LAST = len(_RANKS)


def run_order_question(table: Table, row: Row) -> Question | None:
    if (tick := _next_run(table, row)) is None or (first := _runner(table, row, tick)) is None:
        return None
    rivals = sorted((each for each in contenders(table, row) if each != first), key=_rank)
    reasons = [_why_before(table, row, first, rival) for rival in rivals]
    if (
        not rivals
        or _is_foregone(first, rivals[0])
        or not all(reasons)
        or str(first) in map(str, rivals)
    ):
        return None
    # The nearest rival of each kind is explained, and the others of its kind go without saying.
    by_kind: dict[str, str] = {}
    for rival, reason in zip(rivals[: MOST_CHOICES - 1], reasons, strict=False):
        by_kind.setdefault(rival.kind, reason)
    told = list(dict.fromkeys(by_kind.values()))
    if first.is_just_woken and (task := table.trace.index.spots[tick].task) is not None:
        told.insert(0, safe(causes.cause_of_run(table.trace, task, tick).reason))
    choices, answer = shuffled(str(first), [*map(str, rivals)], row.last)
    return Question(
        row.last,
        "Which of these is the first to run a line of its own?",
        choices,
        answer,
        " ".join(told[:2]),
        lesson=(first.kind, rivals[0].kind),
        subject=first.name.partition("#")[0],
        hides_queues=True,
    )


def _next_run(table: Table, row: Row) -> int | None:
    """Find the next tick that runs the user's code, if no line runs before it."""
    trace, ticks = table.trace, table.trace.index.ticks
    start = bisect_right(ticks, row.last)
    ahead = ticks[start : start + _MOST_QUIET_TICKS]
    if not ahead or any(type(trace.events[at]) is ev.Line for at in range(row.last + 1, ahead[0])):
        return None
    tick = next((tick for tick in ahead if runs_program(trace, tick)), None)
    return tick if tick is not None and tick <= table[row.position + 1].last else None


def _runner(table: Table, row: Row, tick: int) -> Contender | None:
    """Describe what runs in a tick, if it is already waiting when the row ends."""
    index = table.trace.index
    if (task := index.spots[tick].task) is not None:
        is_known = index.lives[task].spawned <= row.last and is_predictable(table.trace, row, task)
        return task_contender(table, row, task) if is_known else None
    queued = index.queued_for(tick)
    return (
        callback_contender(table, queued) if index.header.checkpoint <= queued <= row.last else None
    )


def _rank(contender: Contender) -> tuple[int, int, int]:
    return _RANKS.get(contender.kind, _LAST), contender.amount, contender.queued or 0


def _is_foregone(first: Contender, nearest: Contender) -> bool:
    """Tell whether the screen already says who is first, so that nothing is left to work out."""
    if first.is_announced:
        return _rank(nearest)[0] >= _RANKS["turns"]
    return _rank(nearest)[0] == _LAST and not first.is_just_woken


def _why_before(table: Table, row: Row, first: Contender, rival: Contender) -> str:
    """State the rule by which `first` runs before `rival`, or "" if the clues do not decide it."""
    mine, theirs = _rank(first), _rank(rival)
    if mine >= theirs or mine[0] == _LAST:
        return ""
    if rival.kind == "blocked":
        return f"{rival.name} is in no queue: it {rival.clue}."
    if rival.kind == "outside":
        is_queued = mine[0] < _RANKS["turns"]
        return f"{first.name} is queued, while {rival.name} {rival.clue}." * is_queued
    if mine[:2] == theirs[:2]:
        rule = f"A queue is first in, first out, and {first.name} joined before {rival.name}."
        return rule * _is_order_shown(table, first, rival)
    match first.kind, rival.kind:
        case "timers", _:
            times = f"{seconds(first.amount)}, and that of {rival.name} at {seconds(rival.amount)}"
            return f"The earliest timer fires first: that of {first.name} is due at {times}."
        case "turns", "turns":
            needs = f"{first.name} needs {first.amount}, and {rival.name} {rival.amount}"
            return f"A turn only sends a task to the back of the queue again. {needs}."
        case _, "turns":
            return (
                f"{first.name} is queued, while {rival.name} needs {count(rival.amount, 'turn')}."
            )
        case "immediates", _:
            is_later = rival.amount > row.nanoseconds + _SHORTEST_TIMER
            return "An immediate runs before a timer that is not yet due." * is_later
        case "next-tick", _:
            # From inside a microtask, the other microtasks come first, and this is not asked.
            return "When the script or a callback ends, next-tick callbacks run before all others."
        case "ready", _:
            return "A timer has to wait for whatever is already in the ready queue."
    return "Every microtask runs before the next timer or immediate, however short its delay."


def _is_order_shown(table: Table, first: Contender, rival: Contender) -> bool:
    """Tell whether a reader can see which of two joined a queue first: by row, or in the source."""
    if first.queued is None or rival.queued is None:
        return False
    if table.row_at(first.queued).last < rival.queued:
        return True
    trace = table.trace
    mine, theirs = trace.index.spots[first.queued], trace.index.spots[rival.queued]
    are_created = all(type(trace.events[at]) is ev.Spawn for at in (first.queued, rival.queued))
    is_above = mine.file == theirs.file and 0 < mine.line < theirs.line
    is_woken = any(each.is_just_woken or each.is_announced for each in (first, rival))
    return not is_woken and (are_created or is_above)
