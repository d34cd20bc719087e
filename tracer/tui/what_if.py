"""Running the program again, and comparing the two runs."""

from __future__ import annotations

from collections.abc import Mapping
from threading import Thread
from typing import TYPE_CHECKING

from textual.message import Message

from tracer.trace.errors import TracerError
from tracer.tui import Rerun, notes
from tracer.tui.desk import Desk
from tracer.tui.navigation.jump import Nowhere
from tracer.tui.navigation.walk import Walk
from tracer.tui.panes.note import Note

if TYPE_CHECKING:
    from tracer.trace.diff import Diff


class WhatIfDesk(Desk):
    class Reran(Message):
        """From the thread: the old run, the new one and how they differ, or why that failed."""

        def __init__(self, outcome: tuple[Walk, Walk, Diff] | Exception) -> None:
            super().__init__()
            self.outcome = outcome

    def __init__(self, walk: Walk, rerun: Rerun | None) -> None:
        super().__init__(walk)
        self._rerun = rerun
        self._comparison: tuple[Walk, Walk, Diff] | None = None
        self._is_rerunning = False
        self._tried: Mapping[str, str] = {}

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
            old, new, _ = self._compared()
            self._turn_to(old if self.walk is new else new)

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
            # A daemon, unlike one of Textual's workers, is not waited for on quitting.
            arguments = (self._check_can_rerun(), params, self.walk)
            Thread(target=self._record, args=arguments, daemon=True).start()
            self._is_rerunning, self.busy, self._tried = True, "running again…", params

    def _record(self, rerun: Rerun, params: Mapping[str, str], old: Walk) -> None:
        from tracer.trace.diff import diff

        try:
            trace = rerun(params)
            if not trace:
                raise TracerError("that run has no steps")
            # Looking at a trace moves its caches, so this thread compares a twin of the one shown.
            twin = type(trace)(old.trace.header, old.trace.events)
            self.post_message(self.Reran((old, old.like(trace), diff(twin, trace))))
        except Exception as error:
            self.post_message(self.Reran(error))

    def on_what_if_desk_reran(self, event: Reran) -> None:
        self._is_rerunning, self.busy = False, ""
        with self.acting():
            if isinstance(event.outcome, TracerError):
                self._tell_of_failure(str(event.outcome))
            elif isinstance(event.outcome, Exception):
                raise event.outcome
            else:
                self._comparison = event.outcome
                self._turn_to(event.outcome[1])
                self._show_parting()

    def _tell_of_failure(self, why: str) -> None:
        """New values go back into their boxes, to be put right."""
        if self._tried != self._changed_parameters and self.is_active:
            self._ask_for_parameters(self._tried, why)
        else:
            self.note = Note("failure", "It did not run", [(line, "") for line in why.split("\n")])

    def _compared(self) -> tuple[Walk, Walk, Diff]:
        if self._comparison is None:
            raise Nowhere("There is only one run so far. Press w to try other parameters.")
        return self._comparison

    def _turn_to(self, walk: Walk) -> None:
        """Comparing two runs ends any predicting."""
        self.walk.horizon = self.quiz = None
        self.walk = walk
        self.side = "new run" if walk is self._compared()[1] else "old run"

    def _show_parting(self) -> None:
        old, new, difference = self._compared()
        self._turn_to(self.walk)
        steps = difference.parting.steps if difference.parting else (old.step, old.step)
        for walk, step in zip((old, new), steps, strict=True):
            walk.go_to_row(walk.table.row_at(min(step, len(walk.trace) - 1)))
        self.note = notes.diff_note(difference, self.size.width - 2)
