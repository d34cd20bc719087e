"""A row's steps as one sentence. However long the row, only a bounded number of them are read."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from tracer.table.callbacks import site_of
from tracer.table.decisions import open_order_words
from tracer.table.grouping import RowSpan
from tracer.table.phrases import phrases_of
from tracer.table.sentence import DECISIVE, DETAIL, EVENT, Phrase, RowContext
from tracer.table.step_text import step_words
from tracer.table.wording import code_at, task_name, who_at
from tracer.trace import events as ev
from tracer.trace.caching import lazy
from tracer.trace.display import count
from tracer.trace.index import Spot

_WINDOW = 200
"""How many steps are read at each end of a long row."""
_MOST_PHRASES = 7
_PRELUDE = (ev.Spawn, ev.Clock)
_REPEATS = ("silence", "spin", "loop")
_WORDLESS = (*_REPEATS, "tail", "dropped")
_TRAILING_COMMENT = re.compile(r"""\s+(?:#|//(?=\s*trace:))(\s*trace:.*|[^"']*)$""")


class RowText:
    """Works out who acts in a row, what they do, and at which line."""

    def __init__(self, context: RowContext, span: RowSpan) -> None:
        self._context, self._span = context, span
        self._trace, self._index = context.trace, context.trace.index
        self._spots = self._index.spots
        self._events: Sequence[Any] = context.trace.events
        is_short = span.last - span.start <= 2 * _WINDOW
        self._steps = range(span.start, span.last + 1) if is_short else self._steps_to_read()
        self._subject, has_steps = self._find_subject()
        self.task = self._subject if has_steps else self._spots[span.end].task
        """The task that the row is about, or None for a callback."""
        self._told: list[Phrase] | None = None

    @property
    def anchor(self) -> int:
        """The step from which the row's task looks at variables."""
        if self._span.fold in ("spin", "loop"):
            return self._own[0]
        for step in reversed(self._steps):
            if (spot := self._spots[step]).line and spot.task == self._subject:
                return step
        return self._own[-1]

    @lazy
    def step(self) -> int:
        """The step to point at: that of a finding, a comment, the output, or the last phrase."""
        own, span = self._own, self._span
        if span.fold in ("spin", "loop") or len(own) == 1:
            return own[0]
        for finding in self._trace.header.findings:
            if finding.step in own:
                return finding.step
        if span.fold != "computation":
            for step in own:
                if step in self._context.comments:
                    return step
        told = [phrase.step for phrase in self._phrases()]
        # A task's end has no line of its own, and so stands at the last line that it ran.
        if not told or any(type(self._events[step]) is ev.End for step in told):
            told.append(own[-1])
        told = [step for step in told if step in own] or own
        return next((step for step in told if type(self._events[step]) is ev.Output), told[-1])

    def spot(self) -> Spot:
        """The line to mark. A row that runs none has the line that created its task or callback."""
        spot, index = self._spots[self.step], self._index
        if spot.line or self._span.fold == "tail":
            return spot
        if self.task is not None:
            near = self._spots[index.lives[self.task].spawned]
        elif (queued := index.queued_at(self.step)) is not None:
            near = site_of(index, queued)
        else:
            return spot
        return Spot(spot.task, None, near.file, near.line, None)

    def who(self) -> str:
        if self.task is not None and self._span.fold in ("", "waits"):
            return task_name(self._trace, self.task)
        if self._span.fold == "dropped":
            return "…"
        if self._span.fold == "tail" and self.task is None:
            return "loop"
        if self._span.fold in _REPEATS:
            waits = (s for s in self._steps if type(self._events[s]) is ev.Wait)
            if names := list(dict.fromkeys(who_at(self._trace, step) for step in waits)):
                return ", ".join(names[:2]) + ", …" * (len(names) > 2)
        return who_at(self._trace, self.anchor)

    def what(self) -> str:
        span, trace = self._span, self._trace
        if span.fold == "dropped":
            return f"the state after {count(trace.header.dropped, 'dropped step')}"
        if span.fold in _REPEATS:
            return self._repetition()
        if span.fold == "tail":
            ticks = count(self._ticks(), "last tick")
            return f"runs {ticks}, with nothing to show" if self.task is None else "ends"
        words = self._sentence()
        if span.detail == "line" and type(self._events[self.anchor]) is ev.Call:
            words = step_words(trace, self.anchor)
        elif span.detail == "line" and (spot := self._spots[self.step]).line:
            code = _TRAILING_COMMENT.sub("", code_at(trace, spot.file, spot.line))
            words = f"{code}  ⇒ {words}" if words else code
        elif not words:
            is_callback = type(self._events[span.start]) is ev.Tick and self.task is None
            if not is_callback and (spot := self._spots[self.step]).line:
                words = f"runs {code_at(trace, spot.file, spot.line)}"
            else:
                words = step_words(trace, span.start if is_callback else self.step)
        if self.task is None and type(self._events[span.start]) is ev.Tick:
            warning = open_order_words(trace, span.start)
            words += f" ({warning})" if warning else ""
        return words

    def _steps_to_read(self) -> Sequence[int]:
        """Of a long row: its two ends, and its first outputs and changes."""
        start, end = self._span.start, self._span.last
        steps = {*range(start, start + _WINDOW), *range(end - _WINDOW, end + 1)}
        for marks in (self._index.outputs, *(column.steps for column in self._context.columns)):
            low = bisect_left(marks, start)
            steps.update(marks[low : min(low + _MOST_PHRASES, bisect_right(marks, end))])
        return sorted(steps)

    def _find_subject(self) -> tuple[int | None, bool]:
        """The task whose steps count as the row's own, and whether the row has any of them."""
        spots, span, events = self._spots, self._span, self._events
        task = None
        if span.fold == "tail":
            script = self._index.lives.get(ev.SCRIPT)
            ended = script.steps[-1] if script else 0
            task = ev.SCRIPT if ended >= span.start and type(events[ended]) is ev.End else None
        else:
            for step in self._steps:
                if type(events[step]) not in _PRELUDE:
                    return spots[step].task, True
        return task, any(spots[step].task == task for step in self._steps)

    @lazy
    def _own(self) -> list[int]:
        """The steps of the task that the row is about: those at a line, if it has any."""
        spots = self._spots
        own = [step for step in self._steps if spots[step].task == self._subject]
        return [step for step in own if spots[step].line] or own or [self._span.end]

    def _phrases(self) -> list[Phrase]:
        span = self._span
        if span.fold in _WORDLESS or self._told is not None:
            return self._told or []
        phrases = self._told = phrases_of(self._context, span, self._steps)
        if span.fold == "computation":
            amount = count(span.last - span.start + 1, "step")
            words = f"computes in {self._lines()} ({amount} folded)"
            position = sum(phrase.step == span.start for phrase in phrases)
            phrases.insert(position, Phrase(self._own[len(self._own) // 2], words, EVENT))
        return phrases

    def _sentence(self) -> str:
        """The phrases in order. Those of another task than the one before begin with its name."""
        subject, previous, texts = self.task, None, []
        phrases = self._phrases()
        for phrase in phrases if len(phrases) <= _MOST_PHRASES else _abridged(phrases):
            if (words := phrase.text if phrase.names else phrase.words) == previous:
                continue
            previous, task = words, self._spots[phrase.step].task
            is_other = task != subject and phrase.step <= self._span.end and words != "…"
            if is_other and task is not None:
                subject, words = task, f"{task_name(self._trace, task)} {words}"
            texts.append(words)
        return "; ".join(texts)

    def _repetition(self) -> str:
        span, ticks = self._span, self._ticks()
        if span.fold == "silence":
            return f"only waiting, for {count(ticks, 'tick')}"
        if span.inner:
            return f"repeats {self._lines()} ({count(len(span.inner), 'row')} folded)"
        amount = count(ticks, "tick") if ticks > 1 else count(span.end - span.start + 1, "step")
        return f"repeats {self._lines()} for ever (stopped after {amount})"

    def _ticks(self) -> int:
        ticks = self._index.ticks
        return bisect_right(ticks, self._span.end) - bisect_left(ticks, self._span.start)

    def _lines(self) -> str:
        file = self._spots[self.anchor].file
        events = map(self._events.__getitem__, self._steps)
        lines = [event.line for event in events if type(event) is ev.Line and event.file == file]
        low, high = min(lines, default=0), max(lines, default=0)
        return "itself" if not low else f"line {low}" if low == high else f"lines {low}-{high}"


def _abridged(phrases: list[Phrase]) -> list[Phrase]:
    """The first phrases of a long row, the first decisive ones after those, and the last."""
    head, middle = phrases[: _MOST_PHRASES - 3], phrases[_MOST_PHRASES - 3 : -1]
    decisive = [phrase for phrase in middle if phrase.rank == DECISIVE][:_MOST_PHRASES]
    gap = [Phrase(middle[0].step, "…", DETAIL)] * (len(decisive) < len(middle))
    return [*head, *gap, *decisive, phrases[-1]]
