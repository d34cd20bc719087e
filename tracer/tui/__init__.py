"""The stepper. Textual is slow to import, so it is loaded only when a screen opens."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracer import progress

if TYPE_CHECKING:
    from pathlib import Path

    from tracer.table import Detail
    from tracer.trace.model import Trace
    from tracer.tui.what_if import Rerun


def step(
    trace: Trace,
    rerun: Rerun | None = None,
    *,
    folders: Sequence[Path] = (),
    predict: bool = False,
    detail: Detail = "story",
    watch: Sequence[str] = (),
) -> None:
    """Open a trace in the stepper. Without `rerun`, as for a saved trace, no code ever runs.

    The stepper watches the trace's source files for edits, and looks for them in `folders`.
    """
    # What is made while the trace opens lives to the end, so collecting among it is time lost.
    gc.disable()
    try:
        from tracer.tui.app import Stepper

        with progress.shown():  # To predict, the whole trace is read before the screen opens.
            app = Stepper(
                trace, rerun, folders=folders, predict=predict, detail=detail, watch=watch
            )
        app.once_open = _collect_from_now_on
        app.run()
    finally:
        gc.unfreeze()
        gc.enable()
    if app.failure:
        raise app.failure
    if app.return_code:
        raise SystemExit(app.return_code)


def _collect_from_now_on() -> None:
    gc.freeze()
    gc.enable()


def choose_example(examples: Sequence[tuple[str, str]]) -> str | None:
    """List the examples' names and descriptions, and return the name that the user picks."""
    from tracer.tui.example_picker import ExamplePicker

    return ExamplePicker(examples).run()
