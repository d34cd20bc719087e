"""One line of input."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input


class Prompt(ModalScreen[str]):
    """Gives what was typed, or nothing."""

    BINDINGS = [Binding("escape,ctrl+c", "dismiss", id="close", priority=True)]

    def __init__(self, question: str, suggestions: Sequence[str]) -> None:
        super().__init__()
        self._question, self._suggestions = question, suggestions

    def compose(self) -> ComposeResult:
        suggester = SuggestFromList(self._suggestions)
        field = Input(placeholder=", ".join(self._suggestions[:20]), suggester=suggester)
        field.border_title = self._question
        yield field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
