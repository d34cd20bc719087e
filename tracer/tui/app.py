"""The stepper's Textual app."""

import os
from collections.abc import Iterable, Sequence
from functools import partial

from textual.app import App, SystemCommand
from textual.screen import Screen

from tracer.trace.model import Trace
from tracer.trace.rows import Detail
from tracer.tui import Rerun
from tracer.tui.keys import ALL_KEYS
from tracer.tui.navigation.quiz import Quiz
from tracer.tui.navigation.walk import Walk
from tracer.tui.screen import StepperScreen


class Stepper(App[None]):
    CSS_PATH = "stepper.tcss"

    def __init__(
        self,
        trace: Trace,
        rerun: Rerun | None = None,
        *,
        predict: bool = False,
        detail: Detail = "story",
        watch: Sequence[str] = (),
    ) -> None:
        # Without colour, use the terminal's own foreground and background, and no shades of grey.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.title = f"tracer step {trace.header.program}"
        self._walk, self._rerun, self._predict = Walk(trace, detail, watch), rerun, predict
        if self.no_color:
            self.theme = "ansi-dark"

    def get_default_screen(self) -> Screen[None]:
        walk = self._walk
        if not walk.trace:
            from tracer.tui.dialogs.empty import Empty

            return Empty(walk.trace)
        screen = StepperScreen(walk, self._rerun)
        if self._predict:
            screen.quiz = Quiz(walk)
        else:
            walk.go_to_first_finding()
        return screen

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, StepperScreen):
            for key in ALL_KEYS:
                run = partial(screen.call_later, screen.run_action, key.action)
                yield SystemCommand(key.description, f"Key: {key.key_display}", run)
        yield SystemCommand("Choose a theme", "From all of Textual's", self.action_change_theme)
