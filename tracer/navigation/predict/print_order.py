"""Asks what is printed next, where code that runs at once overtakes code that is queued.

Every choice is a line that the program does print and that stands in the source as it is printed,
so only the order has to be worked out.
"""

from bisect import bisect_right
from typing import cast

from tracer.navigation import causes
from tracer.navigation.predict.question import Question, shuffled
from tracer.table import Row, Table
from tracer.table.wording import code_at
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.model import Trace

_LATER_OUTPUTS = 20


def print_order_question(table: Table, row: Row) -> Question | None:
    trace, index = table.trace, table.trace.index
    start = bisect_right(index.outputs, row.last)
    step, *later = index.outputs[start : start + _LATER_OUTPUTS] or [len(trace)]
    if step > table[row.position + 1].last or not (text := _literal(trace, step)):
        return None
    if bisect_right(index.ticks, row.last) != bisect_right(index.ticks, step):
        return None
    who, spot = causes.actor(trace, step), index.spots[step]
    others = [at for at in later if _literal(trace, at) not in ("", text)]
    others.sort(key=lambda at: causes.actor(trace, at) == who)
    if not others or causes.actor(trace, others[0]) == who:
        return None
    if starts := spot.task is not None and index.lives[spot.task].spawned >= row.last:
        reason = f"{safe(who)} starts at its call, and runs at once up to its first await."
    elif any(queue.size for queue in row.moment.queues(0)):
        reason = f"Nothing that is queued can run before {safe(who)} stops."
    else:
        return None
    choices, answer = shuffled(text, [_literal(trace, at) for at in others], row.last)
    reason += f" It prints this at line {spot.line}."
    lesson, subject = ("print", starts), who.partition("#")[0]
    return Question(row.last, "What is printed next?", choices, answer, reason, lesson, subject)


def _literal(trace: Trace, step: int) -> str:
    """Give the text that a step prints, if its line of source has that very text."""
    text, spot = safe(cast(ev.Output, trace.events[step]).text.strip()), trace.index.spots[step]
    return text if text in code_at(trace, spot.file, spot.line) else ""
