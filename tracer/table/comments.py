"""The `# trace:` comments with which a program words its own rows."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from tracer.table.name_resolution import NameResolver
from tracer.table.source import steps_at_lines
from tracer.trace import events as ev
from tracer.trace.display import safe
from tracer.trace.languages import notation_of
from tracer.trace.show import show

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_NAME = re.compile(r"\{([^\W\d]\w*(?:\.#?[^\W\d]\w*)*)\}")
_LONGEST_STATEMENT = 200
_WIDEST_VALUE = 40


class Comment(Struct, frozen=True):
    """A comment's text. One that `is_late` trails `x = await f()`, and words the assignment."""

    text: str
    is_late: bool

    @property
    def names(self) -> list[str]:
        return _NAME.findall(self.text)

    def fill(self, read: Callable[[str], str | None]) -> str:
        """Put in the value of each `{name}`. Other braces, and unknown names, stay as written."""
        return _NAME.sub(lambda name: read(name[1]) or name[0], self.text)


Comments = dict[int, Comment]
"""Comments, by the steps that they word."""


def find_comments(trace: Trace) -> Comments:
    by_line = {
        (file, line): Comment(text, is_late)
        for file, source in enumerate(trace.header.sources)
        if "trace:" in source.text
        for line, text, is_late in notation_of(trace.header.language).comments_in(source)
    }
    if not by_line:
        return {}
    events, spots = trace.events, trace.index.spots
    return {
        step: comment
        for step in steps_at_lines(spots, by_line)
        if (comment := by_line.get((spots[step].file, spots[step].line)))
        if (_completes(trace, step) if comment.is_late else type(events[step]) is ev.Line)
    }


def end_of_statement(trace: Trace, step: int, last: int) -> int:
    """Where a comment's names are read: after what its statement does, but not beyond `last`."""
    spots = trace.index.spots
    steps = range(step, min(step + _LONGEST_STATEMENT, last) + 1)
    return max(later for later in steps if spots[later] is spots[step])


def filled_comment(trace: Trace, comment: Comment, worded: int, last: int) -> str:
    """A comment with the values that its names have after the statement at step `worded`."""
    step = end_of_statement(trace, worded, max(last, worded))
    resolver = NameResolver(trace, step)

    def read(name: str) -> str | None:
        if (found := resolver.find(name)) is None:
            return None
        value = resolver.fields(found[0])[found[1]]
        if isinstance(value, str) and value:
            return value[:_WIDEST_VALUE]
        return show(trace, value, step, _WIDEST_VALUE, bare=True)

    return safe(comment.fill(read))


def _completes(trace: Trace, step: int) -> bool:
    """Whether a step is the store or the output that ends its statement."""
    events = trace.events
    return isinstance(events[step], ev.Change | ev.Output) and (
        step + 1 == len(events) or isinstance(events[step + 1], ev.Line | ev.Return)
    )
