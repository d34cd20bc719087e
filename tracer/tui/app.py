"""The stepper's Textual app."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from textual import events
from textual.app import App, SystemCommand
from textual.screen import Screen

from tracer.navigation.cursor import Cursor
from tracer.navigation.predict.quiz import Quiz
from tracer.table import Detail
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace
from tracer.tui.background import in_background
from tracer.tui.keys import ALL_KEYS, keys_of
from tracer.tui.preview import indexed_cursor, preview_cursor
from tracer.tui.screen import StepperScreen
from tracer.tui.what_if import Rerun


class Stepper(App[None]):
    CSS_PATH = "stepper.tcss"

    def __init__(
        self,
        trace: Trace,
        rerun: Rerun | None = None,
        *,
        folders: Sequence[Path] = (),
        predict: bool = False,
        detail: Detail = "story",
        watch: Sequence[str] = (),
    ) -> None:
        # Without colour, use the terminal's own foreground and background, and no shades of grey.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.title = f"tracer step {trace.header.program}"
        self._rerun, self._folders, self._predict = rerun, folders, predict
        # A question must not be asked of a part of the run, whose rows may differ.
        self._cursor = (Cursor if predict else preview_cursor)(trace, detail, watch)
        self._indexed_cursor = partial(indexed_cursor, trace, detail, watch)
        self.is_open = asyncio.Event()
        """This event is set when the whole trace is indexed, or indexing has failed."""
        self.once_open: Callable[[], None] = lambda: None
        self.failure: TracerError | None = None
        if self._cursor.trace is trace:
            self.is_open.set()
        if self.no_color:
            self.theme = "ansi-dark"

    def get_default_screen(self) -> Screen[None]:
        screen = StepperScreen(self._cursor, self._rerun, self._folders)
        if self._predict:
            screen.quiz = Quiz(self._cursor)
        else:
            self._cursor.go_to_first_finding()
        screen.is_indexed = self.is_open.is_set()
        # Not sooner, or the thread would hold up the first frame.
        screen.call_after_refresh(self.run_worker, partial(self._finish_opening, screen))
        return screen

    async def _finish_opening(self, screen: StepperScreen) -> None:
        try:
            if not screen.is_indexed:
                screen.replace_preview(await in_background(self._indexed_cursor))
        except TracerError as error:
            self.failure = error
            self.exit()
        finally:
            self.is_open.set()
            self.once_open()

    async def on_event(self, event: events.Event) -> None:
        """Hold back a key that the preview cannot answer, and later keys, until indexing ends."""
        if isinstance(event, events.Key) and not self._is_answerable(event.key):
            await self.is_open.wait()
        # A dialog that opens while the app is closing never gets its widgets.
        if self.return_code is None or not isinstance(event, events.InputEvent):
            await super().on_event(event)

    def _is_answerable(self, key: str) -> bool:
        if self.is_open.is_set():
            return True
        cursor = self._cursor
        is_far_from_the_cut = cursor.row.position < len(cursor.table) // 2
        return key in keys_of("quit", "previous-row", *["next-row"] * is_far_from_the_cut)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, StepperScreen):
            for key in ALL_KEYS:
                run = partial(screen.call_later, screen.run_action, key.action)
                yield SystemCommand(key.description, f"Key: {key.key_display}", run)
        yield SystemCommand("Choose a theme", "From all of Textual's", self.action_change_theme)
