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
    "wrong-loop",
    "swallowed-cancel",
    "limit",
]
Language: TypeAlias = Literal["python", "javascript"]
BLOCK = "<block>"
"""The name of the function that stands for a scope that is no call of its own.

That is a block of JavaScript, or in Python a lambda's body or one pass of a comprehension.
"""
MODULE = "<module>"
"""The name of the function that stands for a module's top level."""


class Source(Struct, frozen=True):
    """One of the user's files. `path` is relative to the program's folder."""

    path: str
    text: str

    @property
    def lines(self) -> list[str]:
        """The lines, split as Python counts them. The list is shared, and not to be changed."""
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
    """A constant of the program, or a literal argument. Both values are Python source."""

    name: str
    default: str
    value: str
    line: int = 0
    """The line of a literal argument. A constant has 0."""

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
    """Something beyond the scheduler, and the line at which a run met it: 0 for the start."""

    file: str
    line: int
    what: str

    def __str__(self) -> str:
        return f"{self.what} at {self.file}:{self.line}" if self.line else self.what


class Header(Struct, frozen=True):
    """The facts about a whole run. `program` names an example or a file, held in `sources[0]`."""

    program: str
    sources: tuple[Source, ...]
    functions: tuple[Function, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    argv: tuple[str, ...] = ()
    schedule: str | None = None
    findings: tuple[Finding, ...] = ()
    outside: Outside | None = None
    """The first thread, socket, subprocess or signal that the run waited for in real time."""
    exit_status: int | None = None
    missing: int = 0
    """How many steps at the end were lost, because the file was cut short."""
    live: Outside | None = None
    """The first contact, from which the run was on the real clock."""
    unseen: Outside | None = None
    """The first event loop that ran without the scheduler."""
    dropped: int = 0
    """How many steps at the start of a long run were not kept."""
    checkpoint: int = 0
    """How many of the first steps stand in for those, and lead to the state that they left."""
    only_launched: bool = False
    """Whether the only traced file is a launcher, such as a console script."""
    language: Language = "python"
    """TypeScript counts as JavaScript."""

    @property
    def caveats(self) -> list[str]:
        """What limits the claims of this run, in sentences."""
        caveats = []
        if self.live:
            caveats.append(f"This run was live from {self.live}: it may not repeat.")
        elif self.outside:
            caveats.append(f"This run waited for {self.outside}: it may not repeat.")
        if self.dropped:
            caveats.append(f"The first {self.dropped:,} steps of this run were dropped (--last).")
        if self.unseen:
            caveats.append(f"tracer did not see the tasks of {self.unseen}.")
        if self.only_launched:
            caveats.append(
                "None of your code ran traced. If it is installed, add --include PACKAGE."
                " Other processes, such as a reloader's, are never traced."
            )
        return caveats
