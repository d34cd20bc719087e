"""The program's parameters, to change."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label

from tracer.trace.display import safe
from tracer.trace.header import Parameter


class Parameters(ModalScreen[dict[str, str]]):
    """Gives the values that differ from the file's, as they would be typed after a flag."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape,ctrl+c", "dismiss", id="close", priority=True),
        Binding("down", "app.focus_next", id="next-field", priority=True),
        Binding("up", "app.focus_previous", id="previous-field", priority=True),
    ]

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        super().__init__()
        self._parameters = parameters

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title, dialog.border_subtitle = (
                "What if",
                "↑↓ pick  enter run  esc cancel",
            )
            for parameter in self._parameters:
                name = safe(parameter.name)
                yield Label(name, markup=False)
                yield Input(parameter.written_value, compact=True)
                yield Label(f"file: {safe(parameter.written_default)}", markup=False, classes="was")

    def on_input_submitted(self) -> None:
        typed = zip(self._parameters, self.query(Input), strict=True)
        self.dismiss(
            {p.name: field.value for p, field in typed if field.value != p.written_default}
        )
