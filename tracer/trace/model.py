"""A recorded run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

from tracer.trace import events as ev
from tracer.trace.header import Finding, Function, Header

if TYPE_CHECKING:
    from tracer.trace.index import Index
    from tracer.trace.state import State


class Trace:
    """A header and a list of steps. Everything else is derived from these two.

    `environment` is the one that the run began with. It only serves to mask, and is never saved.
    """

    def __init__(
        self,
        header: Header,
        events: Sequence[ev.Event],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.header = header
        self.events = events
        self.environment = environment or {}

    def __len__(self) -> int:
        return len(self.events)

    def __repr__(self) -> str:
        return f"<Trace of {self.header.program}: {len(self):,} steps>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        """Show the walkthrough in a notebook. Jupyter looks for this method on the object."""
        # Looked up by name, as a plugin is: the model itself depends on no view.
        return import_module("tracer.notebook.display").mime_bundle(self)

    @property
    def findings(self) -> list[Finding]:
        return list(self.header.findings)

    @cached_property
    def output(self) -> str:
        """All that the program wrote to standard output."""
        return "".join(e.text for e in self.events if type(e) is ev.Output and not e.stderr)

    @cached_property
    def index(self) -> Index:
        from tracer.trace.indexing import index_of

        return index_of(self.header, self.events)

    def state_at(self, step: int) -> State:
        """Variables, tasks, queues, clock and output after a step. Steps count from 0."""
        size = len(self.events)
        if not -size <= step < size:
            raise IndexError(f"there is no step {step}: the trace has {size:,}")
        return self._state_at(step % size)

    @cached_property
    def _state_at(self) -> Callable[[int], State]:
        from tracer.trace.state import State

        return partial(State, self.index)

    def history(self, name: str, task: str | int | None = None) -> list[tuple[int, object]]:
        """Each change to the variables of this name, as `(step, value)`.

        `task`, a name or a number, keeps one task's own variables, and its changes to shared ones.
        """
        from tracer.trace.history import changes_of, scopes_with
        from tracer.trace.plain import plain

        changes = [
            (step, scope, value)
            for scope in scopes_with(self.index, name)
            for step, value in changes_of(self.index, scope, name)
        ]
        if task is not None:
            wanted, spots, births = self._task_id(task), self.index.spots, self.index.births
            own = [change for change in changes if spots[births[change[1]]].task == wanted]
            changes = own or [change for change in changes if spots[change[0]].task == wanted]
        # Variables of one name that share an object change in the same step: that is one change.
        merged = {step: value for step, _, value in changes}
        return [(step, plain(self.index, merged[step], step)) for step in sorted(merged)]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the trace. If that fails, an older file of this name stays whole."""
        from tracer.trace.file import save

        save(self, path)

    def function_of(self, scope: int) -> Function:
        return self.index.function_of(scope)

    def step_of(self, finding: Finding) -> int:
        return min(finding.step, len(self) - 1)

    @property
    def task_names(self) -> dict[int, str]:
        return self.index.task_names

    def _task_id(self, task: str | int) -> int:
        for number, name in self.task_names.items():
            if task in (number, name):
                return number
        some = ", ".join(list(self.task_names.values())[:10])
        raise ValueError(f"no task is called {task!r}; there are {some}")
