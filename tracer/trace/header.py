"""What a trace knows besides its steps."""

import io
import re
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct

from tracer.trace.values import read_literal

FindingKind: TypeAlias = Literal[
    "error",
    "deadlock",
    "starvation",
    "busy-wait",
    "lost-exception",
    "never-awaited",
    "abandoned-task",
    "blocking-call",
    "limit",
]
MODULE = "<module>"
"""The name of the function that stands for a module's top level."""


class Source(Struct, frozen=True):
    """One of the user's files. `path` is relative to the program's folder."""

    path: str
    text: str

    @property
    def lines(self) -> list[str]:
        """As Python counts them. The list is shared, and not to be changed."""
        return _lines_of(self.text)


@lru_cache(maxsize=16)
def _lines_of(text: str) -> list[str]:
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


class Function(Struct, frozen=True):
    """A function that was called. Its `captured` variables outlive a call, in closures."""

    name: str
    file: int
    line: int
    parameters: tuple[str, ...] = ()
    captured: tuple[str, ...] = ()


class Parameter(Struct, frozen=True):
    """An upper-case constant of the program. Both values are Python source."""

    name: str
    default: str
    value: str

    @property
    def flag(self) -> str:
        return "--" + self.name.strip("_").lower().replace("_", "-")

    @property
    def is_changed(self) -> bool:
        return self.value != self.default

    @property
    def written_default(self) -> str:
        return _as_typed(self.default)

    @property
    def written_value(self) -> str:
        return _as_typed(self.value)


def _as_typed(source: str) -> str:
    """A value as it is typed after its flag: `10,1,2,1` for a tuple, a string without quotes."""
    value = read_literal(source)
    if isinstance(value, tuple | list) and value:
        words = [str(item) for item in value if type(item) in (int, float, str)]
        if len(words) == len(value) and all(re.fullmatch(r"[^\s,(\[{]+", word) for word in words):
            return ",".join(words)
    return value if isinstance(value, str) and value.isprintable() else source


class Finding(Struct, frozen=True):
    """A fault that the run shows, at a line of the user's code.

    `step` is where it is best seen. For a spin, the steps from there to the end only repeat.
    """

    kind: FindingKind
    file: str
    line: int
    message: str
    evidence: tuple[str, ...] = ()
    step: int = 0

    @property
    def is_spin(self) -> bool:
        return self.kind in ("starvation", "busy-wait")

    def __str__(self) -> str:
        first = f"{self.file}:{self.line}: {self.kind}: {self.message}"
        return "\n".join([first, *(f"    {line}" for line in self.evidence)])


class Outside(Struct, frozen=True):
    """Where the run first reached a thread, socket, subprocess or signal, so may not repeat."""

    file: str
    line: int
    what: str


class Header(Struct, frozen=True):
    """`program` is an example's name or a file's, and `sources[0]` is its text."""

    program: str
    sources: tuple[Source, ...]
    functions: tuple[Function, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    argv: tuple[str, ...] = ()
    schedule: str | None = None
    findings: tuple[Finding, ...] = ()
    outside: Outside | None = None
    exit_status: int | None = None
    missing: int = 0
    """How many steps at the end were lost, because the file was cut short."""
    live: Outside | None = None
    """The first contact, from which the run was on the real clock."""
    unseen: Outside | None = None
    """The first event loop that ran without the scheduler."""
