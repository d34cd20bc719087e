"""The stepper's what-if actions: run the program again, and compare the two runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import NavigationError
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace
from tracer.tui import notes
from tracer.tui.background import in_background
from tracer.tui.edits import EditWatcher
from tracer.tui.pane_screen import PaneScreen
from tracer.tui.panes.note import Note

if TYPE_CHECKING:
    from tracer.table.diff import Diff

Rerun: TypeAlias = Callable[[Mapping[str, str]], Trace]
"""A function that records the program again, given the parameters that differ from the file's."""

_SECONDS_BETWEEN_LOOKS = 1.0


class _Comparison(Struct, frozen=True):
    old: Cursor
    new: Cursor
    diff: Diff


def _compare(rerun: Rerun, params: Mapping[str, str], old: Cursor) -> _Comparison:
    from tracer.table.diff import diff

    new = old.for_trace(rerun(params))
    twin = Trace(old.trace.header, old.trace.events)  # With caches of its own.
    return _Comparison(old, new, diff(twin, new.trace))


class WhatIfScreen(PaneScreen):
    def __init__(self, cursor: Cursor, rerun: Rerun | None, folders: Sequence[Path]) -> None:
        super().__init__(cursor)
        self._rerun = rerun
        self._comparison: _Comparison | None = None
        self._is_rerunning = False
        self._edits = EditWatcher(folders)

    def on_mount(self) -> None:
        if self._rerun:
            self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_for_edits)

    def _look_for_edits(self) -> None:
        """Compare the files with the latest run, also while an older one is on the screen."""
        latest = self._comparison.new if self._comparison else self.cursor
        self.edited_file = self._edits.edited_file(latest.trace)
        self.show_bars()

    def action_what_if(self) -> None:
        with self.user_action():
            self._check_can_rerun()
            if not self.cursor.trace.header.parameters:
                raise NavigationError(
                    "No parameters here. Add a constant such as LIMIT = 2, and press r."
                )
            self._ask_for_parameters(self._changed_parameters)

    def action_rerun(self) -> None:
        self._start(self._changed_parameters)

    @property
    def _changed_parameters(self) -> dict[str, str]:
        parameters = self.cursor.trace.header.parameters
        return {p.name: p.written_value for p in parameters if p.is_changed}

    def _ask_for_parameters(self, values: Mapping[str, str], error: str = "") -> None:
        from tracer.tui.dialogs.parameters import Parameters

        dialog = Parameters(self.cursor.trace.header.parameters, values, error)
        self.open(dialog, self._start)

    def action_flip(self) -> None:
        with self.user_action():
            runs = self._compared()
            self._switch_to(runs.old if self.cursor is runs.new else runs.new)

    def action_divergence(self) -> None:
        with self.user_action():
            self._show_divergence()

    def _check_can_rerun(self) -> Rerun:
        header = self.cursor.trace.header
        if self._rerun is None:
            flag = "".join(f" {each.flag} VALUE" for each in header.parameters[:1])
            raise NavigationError(
                f"A saved trace runs no code. Try: tracer step {header.program}{flag}"
            )
        if self._is_rerunning:
            raise NavigationError("The last run has not finished yet.")
        return self._rerun

    def _start(self, params: Mapping[str, str] | None) -> None:
        if params is None:
            return
        with self.user_action():
            work = partial(_compare, self._check_can_rerun(), params, self.cursor)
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
        with self.user_action():
            if isinstance(outcome, TracerError):
                self._report_failure(params, str(outcome))
            else:
                self._comparison = outcome
                self._look_for_edits()
                self._switch_to(outcome.new)
                self._show_divergence()

    def _report_failure(self, params: Mapping[str, str], why: str) -> None:
        """Reopen the dialog if new values may be the cause, or else show the error as a note."""
        if params != self._changed_parameters and self.is_active:
            self._ask_for_parameters(params, why)
        else:
            self.note = Note("failure", "It did not run", [(line, "") for line in why.split("\n")])

    def _compared(self) -> _Comparison:
        if self._comparison is None:
            raise NavigationError("There is only one run so far. Press w to try other parameters.")
        return self._comparison

    def _switch_to(self, cursor: Cursor) -> None:
        """Show one of the two compared runs. This also ends predict mode."""
        self.cursor.show_future()
        self.quiz = None
        self.cursor = cursor
        self.side = "new run" if cursor is self._compared().new else "old run"

    def _show_divergence(self) -> None:
        runs = self._compared()
        self._switch_to(self.cursor)
        steps = (
            runs.diff.divergence.steps if runs.diff.divergence else (runs.old.step, runs.old.step)
        )
        for cursor, step in zip((runs.old, runs.new), steps, strict=True):
            cursor.go_to_row(cursor.table.row_at(min(step, len(cursor.trace) - 1)))
        self.note = notes.diff_note(runs.diff, self.size.width - 2)
