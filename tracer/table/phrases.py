"""Turns the steps of one row into phrases. Steps that do the same, such as wake-ups, share one."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, get_args

from msgspec import Struct

from tracer.table.callbacks import TURN, callback_name, is_own, uses_asyncio
from tracer.table.changes import change_words, coordination_words, is_implicit
from tracer.table.columns import Column
from tracer.table.comments import Comments, filled_comment
from tracer.table.decisions import (
    cancellation_arrivals,
    catch_words,
    catches,
    caught_binding,
    race_words,
)
from tracer.table.grouping import RowSpan
from tracer.table.plumbing import Plumbing, is_hosted
from tracer.table.step_text import cancel_pattern, is_start, step_words
from tracer.table.wording import MOST_NAMES, RESULT_OF, listed, task_name, wait_words
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.kinds import is_definition
from tracer.trace.model import Trace
from tracer.trace.settlement import ADOPT, returns_promise, tick_of
from tracer.trace.values import TaskRef

VALUE, DETAIL, EVENT, DECISIVE = range(4)
"""A phrase's rank. A new value is left to its cell if the row has an event to tell instead, and
a decisive phrase is never left out."""

_WAKES = "wakes {}"
_RECEIVES = "receives CancelledError"
_CONTEXT_METHODS = ("__aenter__", "__aexit__")


class Phrase(Struct, gc=False):
    """Words about a step. With `names`, the first few of `total`, they have a `{}` for those."""

    step: int
    words: str
    rank: int
    names: list[str] | None = None
    total: int = 0

    @property
    def text(self) -> str:
        return (
            self.words.replace("{}", listed(self.names, self.total), 1)
            if self.names
            else self.words
        )


class Subject(Struct, frozen=True):
    """What a table tells of. `hidden` is what it leaves out."""

    trace: Trace
    columns: Sequence[Column]
    comments: Comments
    hidden: Plumbing


class Phrases:
    """Each `_on_…` method tells one kind of step, or leaves it out."""

    def __init__(self, subject: Subject, span: RowSpan, steps: Sequence[int]) -> None:
        self._trace, self._index = subject.trace, subject.trace.index
        self._columns, self._hidden, self._span = subject.columns, subject.hidden, span
        self._is_story = span.detail == "story"
        self._is_whole = len(steps) > span.last - span.start
        self.phrases: list[Phrase] = []
        self._groups: dict[str, Phrase] = {}
        self._created: list[int] = []
        self._accounted: set[int] = set()
        """The tasks whose wake-up goes without saying, as the row creates or cancels them."""
        self._sleep: int | None = None
        self._binding: int | None = None

        events, spots = self._trace.events, self._index.spots
        is_computation = span.fold == "computation"
        comments = {} if is_computation else subject.comments
        caught = {} if is_computation else catches(self._index)
        self._worded = {id(spots[step]) for step in steps if step in comments} if comments else ()
        for step in steps:
            if step in comments:
                self._say(step, filled_comment(self._trace, comments[step], step, span.end), EVENT)
            elif step in caught:
                self._binding = caught_binding(self._index, step)
                self._on_catch(step)
            if tell := _TELLERS.get(type(event := events[step])):
                tell(self, event, step)

    def _say(self, step: int, words: str | None, rank: int = DETAIL) -> None:
        if words:
            self.phrases.append(Phrase(step, words, rank))

    def _list(self, step: int, words: str, name: Callable[[], str], rank: int = DETAIL) -> Phrase:
        """Add a name to the row's one phrase with these words."""
        if (phrase := self._groups.get(words)) is None:
            phrase = self._groups[words] = Phrase(step, words, rank, [])
            self.phrases.append(phrase)
        if phrase.names is not None and len(phrase.names) < MOST_NAMES:
            phrase.names.append(name())
        phrase.total += 1
        return phrase

    def _is_worded(self, step: int) -> bool:
        """Whether a comment speaks for the statement that a step is in."""
        return id(self._index.spots[step]) in self._worded

    def _watches(self, queue: str) -> bool:
        return any(column.queue == queue for column in self._columns)

    # Code

    def _on_call(self, call: ev.Call, step: int) -> None:
        name = self._index.header.functions[call.function].name
        name, spot = name.rpartition(".")[2], self._index.spots[step]
        if self._span.detail == "line":
            return
        if name in _CONTEXT_METHODS:
            self._say(step, f"runs {safe(name)}")
        elif spot.task and spot.caller and not spot.caller.line and name[:1] not in "<_":
            # A library's task, such as a request's, enters the program's code.
            spawned = self._index.lives[spot.task].spawned
            is_late = not is_start(self._trace, spot.task, step - 1)
            is_named_so = task_name(self._trace, spot.task).partition("#")[0] == name
            if (is_late or spawned in self._hidden.steps) and not is_named_so:
                self._say(step, f"runs {safe(name)}")

    def _on_catch(self, step: int) -> None:
        words = catch_words(self._trace, step)
        if self.phrases and words.removesuffix("()") == "catches CancelledError":
            words = "catches it" if self.phrases[-1].words == _RECEIVES else words
        self._say(step, words, DECISIVE)

    def _on_return(self, event: ev.Return, step: int) -> None:
        if self._span.detail == "line":
            self._say(step, None if event.value is None else step_words(self._trace, step))
            return
        spot = self._index.spots[step]
        if spot.caller is None or spot.caller.line or event.scope in self._index.modules:
            return
        # The outermost call returns. If its task ends with it, the end says how.
        if spot.task is None:
            if event.raised or returns_promise(self._index, step):
                self._say(step, step_words(self._trace, step), DECISIVE)
        elif type(self._trace.events[self._span.end]) is ev.Wait and self._is_last_line(step):
            is_told = event.raised or event.value is not None
            name = self._index.function_of(event.scope).name.rpartition(".")[2]
            self._say(step, step_words(self._trace, step) if is_told else f"leaves {name}")

    def _on_yield(self, _: ev.Yield, step: int) -> None:
        if not uses_asyncio(self._index) and self._is_last_line(step):
            self._say(step, "yields")

    def _is_last_line(self, step: int) -> bool:
        return not any(spot.line for spot in self._index.spots[step + 1 : self._span.end + 1])

    def _on_output(self, output: ev.Output, step: int) -> None:
        if not self._is_worded(step):
            self._say(step, "prints to stderr" if output.stderr else "prints")

    def _on_change(self, change: ev.Change, step: int) -> None:
        trace = self._trace
        if step == self._binding or self._is_worded(step) or self._span.fold == "computation":
            return
        if type(change) is ev.Delete and is_implicit(self._index, change, step):
            return
        column = next((column for column in self._columns if step in column.holders), None)
        words = coordination_words(trace, change, step, column.name if column else None)
        if words is not None:
            self._say(step, words, EVENT if column else DETAIL)
            is_future = words.startswith(("resolves ", "fails "))
            # A future is recorded as settled only after it has woken its waiters.
            if len(self.phrases) > 1 and self.phrases[-2].words == _WAKES and is_future:
                self.phrases[-2:] = reversed(self.phrases[-2:])
        elif self._span.detail == "line":
            is_noise = isinstance(change, ev.Set) and is_definition(trace, change.value)
            if column is None and not is_noise:
                self._say(step, change_words(trace, change, step), EVENT)
        elif column and column.holders[step] == change.target:
            self._say(step, change_words(trace, change, step), VALUE)
        elif column:
            self._say(step, change_words(trace, change, step, column.name), EVENT)

    # The scheduler

    def _on_enqueue(self, job: ev.Enqueue, step: int) -> None:
        index = self._index
        if not job.label:
            self._on_wake_up(job, step)
        elif self._is_worded(step) or job.label in (TURN, "sleep", "timeout"):
            return
        elif step > self._span.end and tick_of(index, step) == step + 1 and not self._is_shown(job):
            return  # A task's end queues it, and the next row shows it running.
        elif is_own(index, step) or (job.queue == "microtasks" and self._is_shown(job)):
            if job.due is None:
                self._list(step, f"queues {{}} in {job.queue}", lambda: callback_name(index, step))
            elif job.task is None or not self._is_slept_on(job, step):
                words = step_words(self._trace, step)
                phrase = self._groups.setdefault("timers", Phrase(step, words, DETAIL))
                phrase.total += 1
                if phrase.total == 1:
                    self.phrases.append(phrase)
                else:
                    phrase.words = f"sets {phrase.total:,} timers"

    def _is_shown(self, job: ev.Enqueue) -> bool:
        return not self._is_story or self._watches(job.queue)

    def _is_slept_on(self, timer: ev.Enqueue, step: int) -> bool:
        """Whether the next wait of a timer's task is the sleep that the timer ends."""
        steps = self._index.lives[timer.task or ev.SCRIPT].steps
        wait = self._trace.events[steps[min(bisect_right(steps, step), len(steps) - 1)]]
        delay = (timer.due or 0) - self._trace.state_at(step).nanoseconds
        if type(wait) is not ev.Wait or wait.reason != "timer":
            return False
        return bool(self._trace.header.schedule) or wait.on == (delay,)

    def _on_wake_up(self, job: ev.Enqueue, step: int) -> None:
        task, spot, before = job.task, self._index.spots[step], self._trace.events[step - 1]
        if (
            task is None
            or task == spot.task
            or task in self._accounted
            or task in self._hidden.tasks
        ):
            return
        if type(before) is ev.Wait and before.task == task:
            if self.phrases and self.phrases[-1].words.startswith(RESULT_OF):
                awaited = self.phrases.pop().words.removeprefix(RESULT_OF)
                self._say(step - 1, f"awaits {awaited}, which has already settled")
                self._say(step, f"queues itself in {job.queue}")
            return
        last = self.phrases[-1] if self.phrases else None
        if last and last.words.startswith("releases ") and last.step >= step - 2:
            last.words += f" to {task_name(self._trace, task)}"
            return
        # That a task's end wakes whoever waits for it is plain from the next row.
        is_by_end = type(self._trace.events[self._span.end]) is ev.End and not spot.line
        if is_by_end and self._is_story and step < self._span.end:
            return
        if self._is_shown(job) or not (is_by_end or self._is_worded(step)):
            self._list(step, _WAKES, lambda: task_name(self._trace, task))

    def _on_drop(self, drop: ev.Drop, step: int) -> None:
        queued = self._index.enqueued.get(drop.job)
        if queued is not None and is_own(self._index, queued) and not self._is_worded(step):
            self._say(step, step_words(self._trace, step), DECISIVE)

    def _on_tick(self, event: ev.Tick | ev.Run, step: int) -> None:
        trace, task = self._trace, self._index.spots[step].task
        if task is not None and is_start(trace, task, step):
            life = self._index.lives[task]
            if life.scope is not None or life.statuses[2:4] != ["cancelled"]:
                self._say(step, "starts", EVENT)
        elif step in cancellation_arrivals(self._index):
            self._say(step, None if step in self._hidden.steps else _RECEIVES, DECISIVE)
        elif type(event) is ev.Run:
            return
        elif task is not None:
            self._say(step, "resumes" if self._span.detail == "line" else None)
        elif words := race_words(trace, step):
            self._say(step, words, DECISIVE)
        else:
            runs_code = any(spot.line for spot in self._index.spots[step + 1 : step + 2])
            is_plain = is_own(self._index, self._index.queued_for(step)) or runs_code
            is_adoption = self._index.job(self._index.queued_for(step)).label == ADOPT
            if is_adoption or not self._is_story or not is_plain and self._passes_on(step):
                self._say(step, step_words(trace, step), DECISIVE if is_adoption else DETAIL)

    def _passes_on(self, tick: int) -> bool:
        return self._index.job(self._index.queued_for(tick)).queue == "microtasks"

    # Tasks

    def _on_spawn(self, spawn: ev.Spawn, step: int) -> None:
        self._accounted.add(spawn.task)
        if step in self._hidden.steps or not self._index.is_creation(step):
            return
        self._created.append(spawn.task)
        phrase = self._list(step, "creates {}", lambda: task_name(self._trace, spawn.task), EVENT)
        if not self._is_whole:  # Tasks are numbered in order, so the unread ones can be counted.
            phrase.total = spawn.task - self._created[0] + 1
        if self.phrases[0].words == "starts" and self._index.spots[step].task == ev.SCRIPT:
            del self.phrases[0]

    def _on_wait(self, wait: ev.Wait, step: int) -> None:
        times = self._span.times if step == self._span.end else 1
        if wait.reason in ("loop", ev.PREEMPTED) and not wait.on:
            return
        if times == 1 and wait.reason in ("task", "gather", "group", "loop") and self._created:
            new = tuple(map(TaskRef, self._created[:MOST_NAMES]))
            if wait.on[: len(new)] == new and len(wait.on) == self._groups["creates {}"].total:
                verb = "runs" if wait.reason == "loop" else "waits for"
                self._say(step, f"{verb} {'it' if len(wait.on) == 1 else 'them'}")
                return
        is_outside_own_code = not self._index.spots[step].line
        if not (self._is_story and is_outside_own_code and self._has_left_own_code(wait)):
            self._say(step, wait_words(self._trace, wait, step, times))

    def _has_left_own_code(self, wait: ev.Wait) -> bool:
        return bool(self.phrases) and is_hosted(self._index, wait.task)

    def _on_cancel(self, cancel: ev.Cancel, step: int) -> None:
        self._accounted.add(cancel.task)
        if step not in self._hidden.steps:
            name = task_name(self._trace, cancel.task)
            self._list(step, cancel_pattern(cancel), lambda: name, DECISIVE)

    def _on_end(self, end: ev.End, step: int) -> None:
        if not (self._is_story and end.task == ev.SCRIPT and end.outcome == "returned"):
            words = step_words(self._trace, step)
            caught = f"catches {words.partition(' ')[2]}" if end.outcome == "raised" else None
            is_again = any(phrase.words == caught for phrase in self.phrases)
            self._say(step, f"{words.partition(' ')[0]} it again" if is_again else words)


_TELLERS: dict[type, Callable[[Phrases, Any, int], None]] = {
    **dict.fromkeys(get_args(ev.Change), Phrases._on_change),
    ev.Call: Phrases._on_call,
    ev.Return: Phrases._on_return,
    ev.Yield: Phrases._on_yield,
    ev.Output: Phrases._on_output,
    ev.Enqueue: Phrases._on_enqueue,
    ev.Drop: Phrases._on_drop,
    ev.Tick: Phrases._on_tick,
    ev.Run: Phrases._on_tick,
    ev.Spawn: Phrases._on_spawn,
    ev.Wait: Phrases._on_wait,
    ev.Cancel: Phrases._on_cancel,
    ev.End: Phrases._on_end,
}
