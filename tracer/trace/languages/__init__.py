"""What differs between the languages of a trace: how values read, and how comments are found."""

from collections.abc import Iterator
from typing import Protocol

from tracer.trace.header import Language, Source
from tracer.trace.languages import javascript, python


class Notation(Protocol):
    """Each language's module is one."""

    RAISES: str
    """The verb for an exception."""
    FIELD: str
    """What stands between a field's name and its value."""

    def constant(self, value: bool | int | None) -> str: ...

    def fraction(self, value: float) -> str: ...

    def is_bare_word(self, text: str) -> bool:
        """Whether a string cannot be taken for anything else without its quotes."""

    def brackets(self, shape: str, kind: str, size: int) -> tuple[str, str]:
        """What goes around the items of a set, a dict or an object of a type."""

    def is_record(self, shape: str, kind: str) -> bool:
        """Whether the keys of such an object are written as names, as in `state.count`."""

    def comments_in(self, source: Source) -> Iterator[tuple[int, str, bool]]:
        """Each `trace:` comment: the first line of its statement, its text, and whether it tells of
        the store or the output that follows an `await`."""


def notation_of(language: Language) -> Notation:
    return javascript if language == "javascript" else python
