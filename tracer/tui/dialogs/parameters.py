"""The what-if dialog, in which the user edits the program's parameters."""

from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Input, Label

from tracer.trace.display import safe
from tracer.trace.header import Parameter
from tracer.tui.dialogs.dialog import Dialog
from tracer.tui.dialogs.field import Field


class Parameters(Dialog[dict[str, str]]):
    """The dialog returns the values that differ from the file's, as typed after a flag."""

    BINDINGS = [
        Binding("down", "app.focus_next", id="next-field", priority=True),
        Binding("up", "app.focus_previous", id="previous-field", priority=True),
    ]

    def __init__(
        self, parameters: Sequence[Parameter], values: Mapping[str, str], error: str
    ) -> None:
        super().__init__()
        self._parameters, self._values, self._error = parameters, values, error

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title, dialog.border_subtitle = (
                "What if",
                "↑↓ pick  enter run  esc cancel",
            )
            for parameter in self._parameters:
                name = safe(parameter.name)
                yield Label(name, markup=False)
                value = self._values.get(parameter.name, parameter.written_default)
                is_named = f"{parameter.flag} " in self._error
                yield Field(value, compact=True, classes="refused" * is_named)
                yield Label(f"file: {safe(parameter.written_default)}", markup=False, classes="was")
            if self._error:
                text = "\n".join(map(safe, self._error.split("\n")))
                yield Label(text, markup=False, id="error")

    def on_mount(self) -> None:
        self.set_focus((self.query(".refused") or self.query(Field)).first())

    def on_input_submitted(self) -> None:
        typed = zip(self._parameters, self.query(Input), strict=True)
        self.action_close(
            {p.name: field.value for p, field in typed if field.value != p.written_default}
        )
