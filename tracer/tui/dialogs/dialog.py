"""What the dialogs share."""

from typing import TypeVar

from textual.binding import Binding
from textual.screen import ModalScreen

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer]):
    CSS_PATH = "dialogs.tcss"
    BINDINGS = [Binding("escape,ctrl+c", "close", id="close", priority=True)]

    def action_close(self, answer: Answer | None = None) -> None:
        """A second Enter or Esc may be on its way when the first has closed the dialog."""
        if self.is_active:
            self.dismiss(answer)
