"""Questions about what comes next, with answers and reasons that are read from the trace."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import cast

from msgspec import Struct

from tracer.navigation import causes
from tracer.table.wording import code_at, wait_words
from tracer.trace import events as ev
from tracer.trace.display import count
from tracer.trace.kinds import is_definition
from tracer.trace.model import Trace
from tracer.trace.show import show

MOST_CHOICES = 4
_LATER_OUTPUTS = 20
_LONGEST_CHOICE = 200
_VALUE_WIDTH = 30


class Question(Struct, frozen=True):
    """The answer, a position in `choices`, comes true at `step`."""

    step: int
    text: str
    choices: list[str]
    answer: int
    reason: str


def question_between(trace: Trace, seen: int, until: int) -> Question | None:
    """The first thing worth predicting after step `seen`, if it happens by step `until`."""
    questions = (_next_task(trace, seen, until), _next_output(trace, seen, until))
    return min(filter(None, questions), key=lambda question: question.step, default=None)


def _next_task(trace: Trace, seen: int, until: int) -> Question | None:
    ticks, spots = trace.index.ticks, trace.index.spots
    ahead = ticks[bisect_right(ticks, seen) : bisect_right(ticks, until)]
    step = next((tick for tick in ahead if spots[tick].task is not None), None)
    if step is None:
        return None
    task, state = cast(int, spots[step].task), trace.state_at(seen)
    live = [other for other in state.task_ids if other != ev.SCRIPT]
    # A task that is yet to be created, or that starts at its call, makes the question unfair.
    started = any(isinstance(trace.events[at], ev.Run) for at in range(seen + 1, step))
    if task not in live or len(live) < 2 or started:
        return None
    others = [other for other in live if other != task]
    queued = {job.task for jobs in state.queues.values() for job in jobs}
    rivals = sorted(others, key=lambda other: (other not in queued, -other))[: MOST_CHOICES - 1]
    choices = sorted([task, *rivals])
    reason = [_why_first(trace, task, seen, step), *_why_not(trace, rivals, step)]
    names = [trace.task_names[choice] for choice in choices]
    return Question(step, "Which task runs next?", names, choices.index(task), " ".join(reason))


def _why_first(trace: Trace, task: int, seen: int, step: int) -> str:
    job = trace.index.job(trace.index.queued_for(step))
    cause = causes.cause_of_run(trace, task, step).reason
    ticks = trace.index.ticks
    # The queue on the screen is the one before these ticks, where it may not have been first.
    between = bisect_left(ticks, step) - bisect_right(ticks, seen)
    when = f"After {count(between, 'tick')} in which no task ran, it" if between else "It"
    return f"{cause} {when} was first in the {job.queue} queue."


def _why_not(trace: Trace, rivals: list[int], step: int) -> Iterator[str]:
    for rival in map(trace.state_at(step).task, rivals):
        if rival.status == "ready":
            yield f"{rival.name} is queued behind it."
        elif rival.status == "waiting" and rival.wait:
            yield f"{rival.name} still {wait_words(trace, rival.wait, step)}."


def _next_output(trace: Trace, seen: int, until: int) -> Question | None:
    printed = _printed_after(trace, seen)
    step, text = next(printed, (until + 1, ""))
    if step > until:
        return None
    later = list(islice(printed, _LATER_OUTPUTS))
    spots = trace.index.spots
    # What the same task prints from its next lines is no rival: the source gives that order away.
    rivals = [
        other
        for at, other in later
        if spots[at].task != spots[step].task or spots[at].line == spots[step].line
    ]
    wrong = [other for other in dict.fromkeys([*rivals[:2], *_variants(text)]) if other != text]
    if not wrong:
        return None
    choices = [text, *wrong[: MOST_CHOICES - 1]]
    Random(step).shuffle(choices)
    reason = _why_printed(trace, step)
    return Question(step, "What is printed next?", choices, choices.index(text), reason)


def _printed_after(trace: Trace, step: int) -> Iterator[tuple[int, str]]:
    """Each later write that shows anything, with the start of its first line."""
    outputs = trace.index.outputs
    for position in range(bisect_right(outputs, step), len(outputs)):
        if text := cast(ev.Output, trace.events[outputs[position]]).text.strip():
            yield outputs[position], text.partition("\n")[0][:_LONGEST_CHOICE]


def _variants(text: str) -> Iterator[str]:
    """The line as it would read had things gone a little differently."""
    if listed := re.search(r"['\w]+(?:(, ?)['\w]+)+", text):
        items = re.split(", ?", listed[0])
        for order in (sorted(items), items[1:] + items[:1], items[::-1], items[-1:] + items[:-1]):
            yield text[: listed.start()] + listed[1].join(order) + text[listed.end() :]
    if numbers := list(re.finditer(r"(?<!\d)\d{1,9}(?!\d)", text)):
        last = numbers[-1]
        for number in (int(last[0]) + 1, abs(int(last[0]) - 1), int(last[0]) + 2):
            yield f"{text[: last.start()]}{number}{text[last.end() :]}"


def _why_printed(trace: Trace, step: int) -> str:
    state = trace.state_at(step)
    spot, who = state.spot, causes.actor(trace, step)
    if not spot.line:
        return f"{who} prints it."
    named = set(re.findall(r"\w+", code_at(trace, spot.file, spot.line)))
    values = {
        name: show(trace, value, step, _VALUE_WIDTH)
        for frame in reversed([*state.visible_scopes(spot), *state.globals[::-1]])
        for name, value in frame.variables.items()
        if name in named and not is_definition(trace, value)
    }
    where = ", ".join(f"{name} = {value}" for name, value in values.items())
    return f"{who} prints it at line {spot.line}{f', where {where}' if where else ''}."
