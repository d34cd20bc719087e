"""In place of the stepper, for a trace with no steps."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from tracer.trace.display import safe
from tracer.trace.model import Trace


class Empty(Screen[None]):
    BINDINGS = [Binding("q,escape,ctrl+c", "app.quit", id="quit")]

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def compose(self) -> ComposeResult:
        lines = [f"The trace of {self._trace.header.program} has no steps. Press q to quit."]
        lines += [line for finding in self._trace.findings for line in str(finding).split("\n")]
        yield Static("\n".join(map(safe, lines)), markup=False, classes="dialog")
