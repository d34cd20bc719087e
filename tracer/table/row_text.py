"""A row's steps as one sentence. However long the row, only a bounded number of them are read."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, get_args

from tracer.table.changes import change_words, is_coordination
from tracer.table.columns import Column
from tracer.table.comments import Comments, end_of_statement
from tracer.table.grouping import RowSpan
from tracer.table.name_resolution import NameResolver
from tracer.table.wording import (
    code_at,
    is_start,
    listed,
    step_words,
    task_name,
    wait_words,
    who_at,
)
from tracer.trace import events as ev
from tracer.trace.display import count, safe
from tracer.trace.kinds import is_definition
from tracer.trace.show import show
from tracer.trace.values import TaskRef

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_WINDOW = 200
"""How many steps are read at each end of a long row."""
_MOST_PHRASES = 6
_WIDEST_VALUE = 40
_PRELUDE = (ev.Spawn, ev.Clock)
_CHANGES = get_args(ev.Change)
_MUTE = (ev.Line, ev.Call, ev.New)
_REPEATS = ("silence", "spin", "loop")
_VALUE, _FRAME, _EVENT = range(3)
"""What a phrase tells. A new value is left to its cell, if the row has an event to tell instead."""
_TRAILING_COMMENT = re.compile(r"""\s+#(\s*trace:.*|[^"']*)$""")


class RowText:
    def __init__(
        self, trace: Trace, columns: Sequence[Column], comments: Comments, span: RowSpan
    ) -> None:
        self._trace, self._spots = trace, trace.index.spots
        self._events: Sequence[Any] = trace.events
        self._columns, self._comments = columns, comments
        self._span, self._detail = span, span.detail
        self._steps = self._steps_to_read()
        self.step = self._main_step()
        """The step whose task and line stand for the row."""

    def _is_script_ending(self) -> bool:
        event = self._events[self._span.last]
        return type(event) is ev.End and event.task == ev.SCRIPT

    def who(self) -> str:
        if self._span.fold == "tail" and not self._is_script_ending():
            return "loop"
        if self._span.fold in _REPEATS:
            waits = (s for s in self._steps if type(self._events[s]) is ev.Wait)
            if names := list(dict.fromkeys(who_at(self._trace, step) for step in waits)):
                return ", ".join(names[:2]) + ", …" * (len(names) > 2)
        return who_at(self._trace, self.step)

    def what(self) -> str:
        if self._span.fold in _REPEATS:
            return self._repetition()
        if self._span.fold == "tail":
            return "ends" if self._is_script_ending() else "runs what is left, with no effect"
        phrases = list(self._phrases())
        if len(phrases) > _MOST_PHRASES:
            phrases[_MOST_PHRASES - 2 : -1] = ["…"]
        spot = self._spots[self.step]
        is_call = type(self._events[self.step]) is ev.Call
        if self._detail == "line" and is_call:
            return step_words(self._trace, self.step)
        if self._detail == "line" and spot.line:
            code = code_at(self._trace, spot.file, spot.line)
            code = _TRAILING_COMMENT.sub("", code)
            return f"{code}  ⇒ {'; '.join(phrases)}" if phrases else code
        if not phrases and spot.line:
            return f"runs {code_at(self._trace, spot.file, spot.line)}"
        return "; ".join(phrases) or step_words(self._trace, self.step)

    def _steps_to_read(self) -> Sequence[int]:
        start, end = self._span.start, self._span.end
        if end - start <= 2 * _WINDOW:
            return range(start, end + 1)
        steps = {*range(start, start + _WINDOW), *range(end - _WINDOW, end + 1)}
        for marks in (self._trace.index.outputs, *(column.steps for column in self._columns)):
            low = bisect_left(marks, start)
            steps.update(marks[low : min(low + _MOST_PHRASES, bisect_right(marks, end))])
        return sorted(steps)

    def _main_step(self) -> int:
        """A finding, else a worded line, else the last line of the task that the row is about."""
        spots, span = self._spots, self._span
        if span.fold == "tail":
            return span.last
        task = next(
            (spots[s].task for s in self._steps if type(self._events[s]) not in _PRELUDE), None
        )
        if self._detail == "tick" and type(self._events[span.start]) is ev.Tick:
            task = spots[span.start].task
        own = [step for step in self._steps if spots[step].task == task] or [span.end]
        located = [step for step in own if spots[step].line] or own
        if span.fold in ("spin", "loop"):
            return located[0]
        worded = (step for step in located if step in self._comments)
        found = (f.step for f in self._trace.header.findings if f.step in located)
        return next(chain(found, worded), located[-1])

    def _repetition(self) -> str:
        span, index = self._span, self._trace.index
        ticks = bisect_right(index.ticks, span.end) - bisect_left(index.ticks, span.start)
        if span.fold == "silence":
            return f"only waiting, for {count(ticks, 'tick')}"
        file = self._spots[self.step].file
        lines = [
            e.line for s in self._steps if type(e := self._events[s]) is ev.Line and e.file == file
        ]
        low, high = min(lines, default=0), max(lines, default=0)
        where = "itself" if not low else f"line {low}" if low == high else f"lines {low}-{high}"
        if span.inner:
            return f"repeats {where} ({count(len(span.inner), 'row')} folded)"
        amount = count(ticks, "tick") if ticks > 1 else count(span.end - span.start + 1, "step")
        return f"repeats {where} for ever (stopped after {amount})"

    def _phrases(self) -> Iterator[str]:
        """The phrases of another task than the row's begin with its name."""
        subject = self._spots[self.step].task
        told = list(self._told())
        is_plain = not any(rank == _EVENT for _, _, rank in told)
        previous = None
        for step, words, rank in told:
            if (rank == _VALUE and not is_plain) or words == previous:
                continue
            previous, task = words, self._spots[step].task
            if task != subject and task is not None:
                words = f"{task_name(self._trace, task)} {words}"
            subject = task if task is not None else subject
            yield words

    def _told(self) -> Iterator[tuple[int, str, int]]:
        trace, events, spots = self._trace, self._events, self._spots
        is_story = self._detail == "story"
        steps = [s for s in self._steps if type(events[s]) not in _MUTE or s in self._comments]
        created = [s for s in steps if type(events[s]) is ev.Spawn and trace.index.is_creation(s)]
        timers = [s for s in steps if type(events[s]) is ev.Enqueue and _is_timer(events[s])]
        cancels = [s for s in steps if type(events[s]) is ev.Cancel]
        worded = {id(spots[step]) for step in steps if step in self._comments}
        for step in steps:
            event, spot = events[step], spots[step]
            is_worded = id(spot) in worded
            if step in self._comments:
                yield step, self._filled(step), _EVENT
            if type(event) in _CHANGES:
                yield from () if is_worded else self._change(event, step)
                continue
            match event:
                case ev.Return(_, value) if self._detail == "line" and value is not None:
                    yield step, step_words(trace, step), _FRAME
                case ev.Tick() | ev.Run():
                    if spot.task == ev.SCRIPT and created:
                        pass
                    elif spot.task is not None and self._starts(spot.task, step):
                        yield step, "starts", _EVENT
                    elif type(event) is ev.Tick and (
                        self._detail == "line" or not is_story and spot.task is None
                    ):
                        yield step, step_words(trace, step), _FRAME
                case ev.Wait(_, "loop", ()):
                    pass
                case ev.Wait():
                    yield step, self._wait(event, step, created), _FRAME
                case ev.End(ev.SCRIPT, "returned") if is_story:
                    pass
                case ev.End():
                    yield step, step_words(trace, step), _FRAME
                case ev.Spawn() if created[:1] == [step]:
                    names = [task_name(trace, events[s].task) for s in created[:3]]
                    yield step, f"creates {listed(names, self._spawns(created))}", _EVENT
                case ev.Cancel() if cancels[0] == step:
                    words = step_words(trace, step)
                    if len(cancels) > 1:
                        names = [task_name(trace, events[s].task) for s in cancels]
                        words = words.replace(names[0], listed(names), 1)
                    yield step, words, _EVENT
                case ev.Enqueue() if timers[:1] == [step] and not is_worded:
                    many = f"sets {len(timers)} timers"
                    yield step, many if len(timers) > 1 else step_words(trace, step), _FRAME
                case ev.Enqueue(label="") if not is_story and event.task != spot.task:
                    if not created or event.task not in {events[s].task for s in created}:
                        yield step, step_words(trace, step), _FRAME
                case ev.Output(_, stderr) if not is_worded:
                    yield step, "prints to stderr" if stderr else "prints", _FRAME

    def _wait(self, wait: ev.Wait, step: int, created: list[int]) -> str:
        times = self._span.times if step == self._span.end else 1
        if times == 1 and wait.reason in ("task", "gather", "group", "loop") and created:
            new = tuple(TaskRef(self._events[spawn].task) for spawn in created)
            if wait.on[: len(new)] == new and len(wait.on) == self._spawns(created):
                verb = "runs" if wait.reason == "loop" else "waits for"
                return f"{verb} {'it' if len(wait.on) == 1 else 'them'}"
        return wait_words(self._trace, wait, step, times)

    def _change(self, change: ev.Change, step: int) -> Iterator[tuple[int, str, int]]:
        column = next((column for column in self._columns if step in column.holders), None)
        if self._detail == "line":
            is_noise = isinstance(change, ev.Set) and is_definition(self._trace, change.value)
            if column is None and not is_noise:
                yield step, change_words(self._trace, change, step), _EVENT
            return
        if column is None:
            if is_coordination(self._trace, change, step):
                yield step, change_words(self._trace, change, step), _FRAME
            return
        is_binding = column.holders[step] == change.target
        words = change_words(self._trace, change, step, None if is_binding else column.name)
        yield step, words, _VALUE if is_binding else _EVENT

    def _starts(self, task: int, step: int) -> bool:
        """A task that is cancelled before its first tick runs none of its code."""
        life = self._trace.index.lives[task]
        never_runs = life.scope is None and life.statuses[2:4] == ["cancelled"]
        return is_start(self._trace, task, step) and not never_runs

    def _spawns(self, created: list[int]) -> int:
        """Tasks are numbered in order, so those in the unread middle of a long row count too."""
        if len(self._steps) > self._span.end - self._span.start:
            return len(created)
        return int(self._events[created[-1]].task - self._events[created[0]].task + 1)

    def _filled(self, worded: int) -> str:
        step = end_of_statement(self._trace, worded, self._span.end)
        resolver = NameResolver(self._trace, step)

        def read(name: str) -> str | None:
            if (found := resolver.find(name)) is None:
                return None
            value = resolver.fields(found[0])[found[1]]
            if isinstance(value, str) and value:
                return value[:_WIDEST_VALUE]
            return show(self._trace, value, step, _WIDEST_VALUE, bare=True)

        return safe(self._comments[worded].fill(read))


def _is_timer(job: ev.Enqueue) -> bool:
    """A task's own timer is told as its sleep."""
    return job.due is not None and job.task is None
