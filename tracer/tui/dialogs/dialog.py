"""The base class of the dialogs."""

from typing import TypeVar

from textual.binding import Binding
from textual.screen import ModalScreen

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer]):
    CSS_PATH = "dialogs.tcss"
    BINDINGS = [Binding("escape,ctrl+c", "close", id="close", priority=True)]

    def action_close(self, answer: Answer | None = None) -> None:
        """Close the dialog only once, although a second Enter or Esc may already be queued."""
        if self.is_active:
            self.dismiss(answer)
