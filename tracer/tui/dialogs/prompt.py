"""The dialog that asks for one line of text."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.suggester import SuggestFromList
from textual.widgets import Input

from tracer.tui.dialogs.dialog import Dialog
from tracer.tui.dialogs.field import Field


class Prompt(Dialog[str]):
    """The prompt returns the typed text, or None if it was cancelled."""

    def __init__(self, question: str, suggestions: Sequence[str]) -> None:
        super().__init__()
        self._question, self._suggestions = question, suggestions

    def compose(self) -> ComposeResult:
        suggester = SuggestFromList(self._suggestions)
        field = Field(placeholder=", ".join(self._suggestions[:20]), suggester=suggester)
        field.border_title = self._question
        yield field

    def on_mount(self) -> None:
        self.set_focus(self.query_one(Field))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_close(event.value.strip())
