"""What a search found, and its verdict in words."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tracer.exploration.schedule import awaited
from tracer.exploration.timer_log import REPLY, SLEEP, TURN
from tracer.trace.display import count
from tracer.trace.model import Trace

_MOST_LINES = 12


@dataclass
class Exploration:
    """The result of a search. As text it is the whole report."""

    failure: Trace | None = None
    """The recorded run that fails. Its token is `failure.header.schedule`."""
    runs: int = 0
    """How many timings were tried, without those that shrinking took."""
    sampled: int = 0
    """How many of them were random."""
    exhausted: bool = False
    """Whether every order was tried, and passed."""
    caveat: str | None = None
    """Why there is more to this program's timing than the order of its timers."""
    outputs: Counter[str] = field(default_factory=Counter)
    """How many of the passing runs printed each output. The first is the run as written."""
    different: Trace | None = None
    """With no failure, the simplest run found that prints something else than the first."""
    replays: tuple[int, int] | None = None
    """For a failure in real time, how many replays of its token failed too, and of how many."""
    timeout: str | None = None
    """The advice for a failure that is only a timeout."""
    varied: set[tuple[str, str, int]] = field(default_factory=set)
    """The kind, file and line of each wait that was varied."""
    mocks: dict[str, str] = field(default_factory=dict)
    """For each `file:line` that awaited a mock which was not varied, the name for `io`."""

    @property
    def summary(self) -> str:
        if self.failure is not None:
            if self.failure.header.schedule is None:
                return "fails as written, with no delay"
            return f"run {self.runs:,} fails"
        if self.exhausted and self.runs == 1:
            return "nothing to vary: no sleep can change the order, and the one run has no finding"
        if self.exhausted:
            return f"all {self.runs:,} orders pass"
        return (
            f"{self.runs:,} {'runs pass' if self.runs > 1 else 'run passes'}"
            f" ({self.runs - self.sampled:,} in order, {self.sampled:,} sampled). That is not every"
            f" timing: {self.caveat or 'there are more orders than --runs'}"
        )

    @property
    def notes(self) -> list[str]:
        """The sentences that say how far the verdict goes."""
        if self.failure is not None:
            return [note for note in (self.timeout, self._replays()) if note]
        return [*filter(None, [self._varied()]), *self.warnings]

    @property
    def warnings(self) -> list[str]:
        """Those of the notes that point out what a passing search has left out."""
        if not self.mocks:
            return []
        names = list(dict.fromkeys(self.mocks.values()))
        flags = " ".join(f"--io {name}" for name in names)
        return [
            f"Not varied: the mocks awaited at {_some([*self.mocks])}, which never yield."
            f" If they stand for I/O, add {flags}, or io={names} in a test."
        ]

    def __str__(self) -> str:
        from tracer.exploration.story import story

        if self.failure is None:
            return "\n".join([self.summary, *self.notes])
        ending = [*map(str, self.failure.findings), *self.failure.header.caveats, *self.notes]
        parts = [self.summary, "\n".join(story(self.failure)), "\n".join(ending)]
        return "\n\n".join(filter(None, parts))

    def _replays(self) -> str | None:
        if not (self.replays and self.failure is not None):
            return None
        failed, tried = self.replays
        again = "Its token replayed the failure" if self.failure.header.schedule else "It failed"
        return f"{again} in {failed} of {count(tried, 'more run')}."

    def _varied(self) -> str | None:
        if not self.varied:
            return None if self.exhausted else "No wait was varied."
        lines: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for kind, file, line in sorted(self.varied):
            lines[kind][file].append(line)
        nouns = {SLEEP: "sleeps", REPLY: "replies", TURN: "the order of immediates and zero timers"}
        kinds = (
            f"{nouns.get(kind) or awaited(kind)} {' and '.join(_places(files))}"
            for kind, files in lines.items()
        )
        return f"Varied: {'; '.join(kinds)}."


def _places(files: dict[str, list[int]]) -> Iterator[str]:
    for file, lines in files.items():
        numbers = _some([str(line) for line in lines if line])
        if not numbers:
            yield "outside your code"
        else:
            yield f"at {file}:{numbers}" if file else f"at line {numbers}"


def _some(words: list[str]) -> str:
    more = len(words) - _MOST_LINES
    return ", ".join(words[:_MOST_LINES]) + (f" and {more:,} more" if more > 0 else "")
