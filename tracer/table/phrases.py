"""Turns the steps of one row into phrases. A function for each kind of step tells it, or not."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from tracer.table.callbacks import uses_asyncio
from tracer.table.changes import coordination_words, edit_words, is_implicit
from tracer.table.comments import filled_comment
from tracer.table.decisions import catch_words, catches, caught_binding
from tracer.table.grouping import RowSpan
from tracer.table.job_phrases import RECEIVES, WAKES, tell_drop, tell_enqueue, tell_run
from tracer.table.plumbing import is_hosted
from tracer.table.sentence import DECISIVE, DETAIL, EVENT, VALUE, Phrase, RowContext, Sentence
from tracer.table.step_text import (
    cancel_pattern,
    end_words,
    is_cancelled_unstarted,
    is_start,
    step_words,
)
from tracer.table.wording import MOST_NAMES, RESULT_OF, task_name, wait_words
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.kinds import is_definition
from tracer.trace.settlement import returns_promise
from tracer.trace.show import show
from tracer.trace.values import TaskRef

_CREATES = "creates {}"
_CONTEXT_METHODS = ("__aenter__", "__aexit__")


def phrases_of(context: RowContext, span: RowSpan, steps: Sequence[int]) -> list[Phrase]:
    """The phrases for these steps of a row, which may be only those at its ends."""
    row, trace, binding = Sentence(context, span), context.trace, None
    events, is_computation = trace.events, span.fold == "computation"
    comments = {} if is_computation else context.comments
    caught = {} if is_computation else catches(trace.index)
    overwrites = context.overwrites
    if comments:
        row.worded = {id(trace.index.spots[step]) for step in steps if step in comments}
    for step in steps:
        if step in comments:
            row.say(step, filled_comment(trace, comments[step], step, span.end), EVENT)
        elif step in caught:
            binding = caught_binding(trace.index, step)
            _tell_catch(row, step)
        if (tell := _TELLERS.get(type(event := events[step]))) and step != binding:
            tell(row, event, step)
        if step in overwrites and not row.is_worded(step):
            again = overwrites[step]
            value = show(trace, again.value, step, 40)
            row.say(step, f"sets {again.target} to {value} again", DECISIVE)
    if row.created and len(steps) <= span.last - span.start:
        # Tasks are numbered in order, so those in the unread middle of a long row count too.
        row.groups[_CREATES].total = max(row.created[-1] - row.created[0] + 1, len(row.created))
    if not row.has_values:
        return row.phrases
    if EVENT in [phrase.rank for phrase in row.phrases]:
        return [phrase for phrase in row.phrases if phrase.rank != VALUE]
    for phrase in row.phrases:
        if phrase.rank == VALUE:
            phrase.words = edit_words(trace, cast(ev.Change, events[phrase.step]), phrase.step)
    return row.phrases


# Code


def _tell_call(row: Sentence, call: ev.Call, step: int) -> None:
    if row.span.detail == "line":
        return
    name = row.index.header.functions[call.function].name.rpartition(".")[2]
    spot = row.index.spots[step]
    if name in _CONTEXT_METHODS:
        row.say(step, f"runs {name}")
    elif spot.task and spot.caller and not spot.caller.line and name[:1] not in "<_":
        # A library's task, such as a request's, enters the program's code.
        is_unasked = row.index.lives[spot.task].spawned in row.hidden.steps
        is_entered = is_unasked or not is_start(row.trace, spot.task, step - 1)
        if is_entered and task_name(row.trace, spot.task).partition("#")[0] != name:
            row.say(step, f"runs {safe(name)}")


def _tell_return(row: Sentence, event: ev.Return, step: int) -> None:
    if row.span.detail == "line":
        row.say(step, None if event.value is None else step_words(row.trace, step))
        return
    spot = row.index.spots[step]
    if spot.caller is None or spot.caller.line or event.scope in row.index.modules:
        return
    # The outermost call returns. If its task ends with it, the end says how.
    if spot.task is None:
        if event.raised or returns_promise(row.index, step):
            row.say(step, step_words(row.trace, step), DECISIVE)
    elif type(row.trace.events[row.span.end]) is ev.Wait and _is_last_line(row, step):
        has_result = event.raised or event.value is not None
        name = safe(row.index.function_of(event.scope).name.rpartition(".")[2])
        row.say(step, step_words(row.trace, step) if has_result else f"leaves {name}")


def _tell_yield(row: Sentence, _: ev.Yield, step: int) -> None:
    if not uses_asyncio(row.index) and _is_last_line(row, step):
        row.say(step, "yields")


def _is_last_line(row: Sentence, step: int) -> bool:
    spots = row.index.spots
    return not any(spots[later].line for later in range(step + 1, row.span.end + 1))


def _tell_catch(row: Sentence, step: int) -> None:
    words = catch_words(row.trace, step)
    is_told = row.last_words == RECEIVES and words.removesuffix("()") == "catches CancelledError"
    row.say(step, "catches it" if is_told else words, DECISIVE)


def _tell_output(row: Sentence, output: ev.Output, step: int) -> None:
    if not row.is_worded(step):
        row.say(step, "prints to stderr" if output.stderr else "prints")


def _tell_change(row: Sentence, change: ev.Change, step: int) -> None:
    trace = row.trace
    if (row.worded and row.is_worded(step)) or row.span.fold == "computation":
        return
    column = None
    for each in row.columns:
        if step in each.holders:
            column = each
            break
    is_variable = type(row.index.birth(change.target)) is ev.Call
    if is_variable and column is None and row.span.detail != "line":
        return
    if type(change) is ev.Delete and is_implicit(row.index, change, step):
        return
    name = column.name if column else None
    words = None if is_variable else coordination_words(trace, change, step, name)
    if words is not None:
        # A future is recorded as settled only after it has woken its waiters.
        is_late = row.last_words == WAKES and words.startswith(("resolves ", "fails "))
        row.say(step, words, EVENT if column else DETAIL)
        if is_late:
            row.phrases[-2:] = reversed(row.phrases[-2:])
    elif row.span.detail == "line":
        is_noise = isinstance(change, ev.Set) and is_definition(trace, change.value)
        if column is None and not is_noise:
            row.say(step, edit_words(trace, change, step), EVENT)
    elif column and column.holders[step] == change.target:
        row.phrases.append(Phrase(step, "", VALUE))  # Most are left out, and so never worded.
        row.has_values = True
    elif column:
        row.say(step, edit_words(trace, change, step, column.name), EVENT)


# Tasks


def _tell_spawn(row: Sentence, spawn: ev.Spawn, step: int) -> None:
    row.accounted.add(spawn.task)
    if step in row.hidden.steps or not row.index.is_creation(step):
        return
    row.created.append(spawn.task)
    row.add_name(step, _CREATES, lambda: task_name(row.trace, spawn.task), EVENT)
    if row.phrases[0].words == "starts" and row.index.spots[step].task == ev.SCRIPT:
        del row.phrases[0]


def _tell_wait(row: Sentence, wait: ev.Wait, step: int) -> None:
    times, created = row.span.times if step == row.span.end else 1, row.created
    if wait.reason in ("loop", ev.PREEMPTED) and not wait.on:
        return
    if created and times == 1 and wait.reason in ("task", "gather", "group", "loop"):
        first = tuple(map(TaskRef, created[:MOST_NAMES]))
        if wait.on[: len(first)] == first and wait.on[-1] == TaskRef(created[-1]):
            verb = "runs" if wait.reason == "loop" else "waits for"
            row.say(step, f"{verb} {'it' if len(wait.on) == 1 else 'them'}")
            return
    is_in_library = not row.index.spots[step].line and is_hosted(row.index, wait.task)
    if is_in_library and row.phrases and row.span.detail == "story":
        return
    words = wait_words(row.trace, wait, step, times)
    if words.startswith(RESULT_OF) and not uses_asyncio(row.index):
        status = row.trace.state_at(row.span.last).task(wait.task).status
        if status == "ready":
            row.say(step, f"awaits {words.removeprefix(RESULT_OF)}, which has already settled")
            words = "queues itself in microtasks"
    row.say(step, words)


def _tell_cancel(row: Sentence, cancel: ev.Cancel, step: int) -> None:
    if step not in row.hidden.steps:
        row.accounted.add(cancel.task)
        name = task_name(row.trace, cancel.task)
        row.add_name(step, cancel_pattern(cancel), lambda: name, DECISIVE)


def _tell_end(row: Sentence, end: ev.End, step: int) -> None:
    if row.span.detail == "story" and end.task == ev.SCRIPT and end.outcome == "returned":
        return
    words = end_words(row.trace, end, step)
    if is_cancelled_unstarted(row.index, end.task):
        words += " before it starts"
    elif end.outcome == "raised":
        verb, _, error = words.partition(" ")
        if any(phrase.words == f"catches {error}" for phrase in row.phrases):
            words = f"{verb} it again"
    row.say(step, words)


_TELLERS: dict[type, Callable[[Sentence, Any, int], None]] = {
    **dict.fromkeys(ev.CHANGES, _tell_change),
    ev.Call: _tell_call,
    ev.Return: _tell_return,
    ev.Yield: _tell_yield,
    ev.Output: _tell_output,
    ev.Enqueue: tell_enqueue,
    ev.Drop: tell_drop,
    ev.Tick: tell_run,
    ev.Run: tell_run,
    ev.Spawn: _tell_spawn,
    ev.Wait: _tell_wait,
    ev.Cancel: _tell_cancel,
    ev.End: _tell_end,
}
