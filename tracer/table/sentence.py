"""The phrases of one row while they are being gathered. Steps that do the same share one."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tracer.table.columns import Column
from tracer.table.comments import Comments
from tracer.table.grouping import RowSpan
from tracer.table.overwrites import Overwrite
from tracer.table.plumbing import Plumbing
from tracer.table.wording import MOST_NAMES, listed
from tracer.trace.model import Trace

VALUE, DETAIL, EVENT, DECISIVE = range(4)
"""A phrase's rank. A new value is left to its cell if the row has an event to tell instead, and
a decisive phrase is never left out."""


class Phrase(Struct, gc=False):
    """Words about a step. With `names`, the first few of `total`, they have a `{}` for those."""

    step: int
    words: str
    rank: int
    names: list[str] | None = None
    total: int = 0

    @property
    def text(self) -> str:
        if not self.names:
            return self.words
        return self.words.replace("{}", listed(self.names, self.total), 1)


class RowContext(Struct, frozen=True):
    """What all the rows of a table are worded against. `hidden` is what they leave out."""

    trace: Trace
    columns: Sequence[Column]
    comments: Comments
    hidden: Plumbing
    overwrites: dict[int, Overwrite]


class Sentence:
    """The phrases so far, and what the steps before have settled for those that follow."""

    def __init__(self, context: RowContext, span: RowSpan) -> None:
        self.trace, self.index, self.span = context.trace, context.trace.index, span
        self.columns, self.hidden = context.columns, context.hidden
        self.phrases: list[Phrase] = []
        self.has_values = False
        """Whether any of them has the rank `VALUE`."""
        self.groups: dict[str, Phrase] = {}
        """The phrases that several steps may share, by their words."""
        self.created: list[int] = []
        self.accounted: set[int] = set()
        """The tasks whose wake-up goes without saying, as the row creates or cancels them."""
        self.worded: set[int] = set()
        """The `id` of each spot whose statement a comment speaks for."""

    @property
    def last_words(self) -> str:
        return self.phrases[-1].words if self.phrases else ""

    def say(self, step: int, words: str | None, rank: int = DETAIL) -> None:
        if words:
            self.phrases.append(Phrase(step, words, rank))

    def add_name(self, step: int, words: str, name: Callable[[], str], rank: int = DETAIL) -> None:
        """Add a name to the row's one phrase with these words."""
        if (phrase := self.groups.get(words)) is None:
            phrase = self.groups[words] = Phrase(step, words, rank, [])
            self.phrases.append(phrase)
        if phrase.names is not None and len(phrase.names) < MOST_NAMES:
            phrase.names.append(name())
        phrase.total += 1

    def is_worded(self, step: int) -> bool:
        return bool(self.worded) and id(self.index.spots[step]) in self.worded
