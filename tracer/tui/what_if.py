"""Running the program again, and comparing the two runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from tracer.trace.errors import TracerError
from tracer.trace.model import Trace
from tracer.tui import Rerun, notes
from tracer.tui.background import in_background
from tracer.tui.navigation.jump import Nowhere
from tracer.tui.navigation.walk import Walk
from tracer.tui.pane_screen import PaneScreen
from tracer.tui.panes.note import Note

if TYPE_CHECKING:
    from tracer.table.diff import Diff


class _Comparison(Struct, frozen=True):
    old: Walk
    new: Walk
    diff: Diff


def _compare(rerun: Rerun, params: Mapping[str, str], old: Walk) -> _Comparison:
    from tracer.table.diff import diff

    new = old.like(rerun(params))
    twin = Trace(old.trace.header, old.trace.events)  # With caches of its own.
    return _Comparison(old, new, diff(twin, new.trace))


class WhatIfScreen(PaneScreen):
    def __init__(self, walk: Walk, rerun: Rerun | None) -> None:
        super().__init__(walk)
        self._rerun = rerun
        self._comparison: _Comparison | None = None
        self._is_rerunning = False

    def action_what_if(self) -> None:
        with self.acting():
            self._check_can_rerun()
            if not self.walk.trace.header.parameters:
                raise Nowhere("No parameters here. Add a constant such as LIMIT = 2, and press r.")
            self._ask_for_parameters(self._changed_parameters)

    def action_rerun(self) -> None:
        self._start(self._changed_parameters)

    @property
    def _changed_parameters(self) -> dict[str, str]:
        parameters = self.walk.trace.header.parameters
        return {p.name: p.written_value for p in parameters if p.is_changed}

    def _ask_for_parameters(self, values: Mapping[str, str], complaint: str = "") -> None:
        from tracer.tui.dialogs.parameters import Parameters

        dialog = Parameters(self.walk.trace.header.parameters, values, complaint)
        self.open(dialog, self._start)

    def action_flip(self) -> None:
        with self.acting():
            runs = self._compared()
            self._turn_to(runs.old if self.walk is runs.new else runs.new)

    def action_parting(self) -> None:
        with self.acting():
            self._show_parting()

    def _check_can_rerun(self) -> Rerun:
        header = self.walk.trace.header
        if self._rerun is None:
            flag = "".join(f" {each.flag} VALUE" for each in header.parameters[:1])
            raise Nowhere(f"A saved trace runs no code. Try: tracer step {header.program}{flag}")
        if self._is_rerunning:
            raise Nowhere("The last run has not finished yet.")
        return self._rerun

    def _start(self, params: Mapping[str, str] | None) -> None:
        if params is None:
            return
        with self.acting():
            work = partial(_compare, self._check_can_rerun(), params, self.walk)
            self.run_worker(self._await_comparison(work, params))
            self._is_rerunning, self.busy = True, "running again…"

    async def _await_comparison(
        self, work: Callable[[], _Comparison], params: Mapping[str, str]
    ) -> None:
        try:
            outcome: _Comparison | TracerError = await in_background(work)
        except TracerError as error:
            outcome = error
        self._is_rerunning, self.busy = False, ""
        with self.acting():
            if isinstance(outcome, TracerError):
                self._tell_of_failure(params, str(outcome))
            else:
                self._comparison = outcome
                self._turn_to(outcome.new)
                self._show_parting()

    def _tell_of_failure(self, params: Mapping[str, str], why: str) -> None:
        """New values go back into their boxes, to be put right."""
        if params != self._changed_parameters and self.is_active:
            self._ask_for_parameters(params, why)
        else:
            self.note = Note("failure", "It did not run", [(line, "") for line in why.split("\n")])

    def _compared(self) -> _Comparison:
        if self._comparison is None:
            raise Nowhere("There is only one run so far. Press w to try other parameters.")
        return self._comparison

    def _turn_to(self, walk: Walk) -> None:
        """Comparing two runs ends any predicting."""
        self.walk.horizon = self.quiz = None
        self.walk = walk
        self.side = "new run" if walk is self._compared().new else "old run"

    def _show_parting(self) -> None:
        runs = self._compared()
        self._turn_to(self.walk)
        steps = (
            runs.diff.divergence.steps if runs.diff.divergence else (runs.old.step, runs.old.step)
        )
        for walk, step in zip((runs.old, runs.new), steps, strict=True):
            walk.go_to_row(walk.table.row_at(min(step, len(walk.trace) - 1)))
        self.note = notes.diff_note(runs.diff, self.size.width - 2)
