"""The list of examples that `tracer` shows when it has no arguments."""

from collections.abc import Sequence

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList, Static


class ExamplePicker(App[str]):
    CSS_PATH = "stepper.tcss"
    TITLE = "tracer"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [
        Binding("q,escape,ctrl+c", "quit", id="quit"),
        Binding("j", "simulate_key('down')", id="down"),
        Binding("k", "simulate_key('up')", id="up"),
    ]

    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._examples = examples

    def compose(self) -> ComposeResult:
        width = max((len(name) for name, _ in self._examples), default=0)
        yield Static("[b]tracer[/]  Pick an example to step through.", classes="banner")
        yield OptionList(
            *(
                Content.assemble((name.ljust(width + 2), "bold"), description)
                for name, description in self._examples
            ),
            id="examples",
        )
        yield Static(
            "[b]↑↓[/] pick  [b]enter[/] open  [b]q[/] quit    Your own: tracer step FILE.py",
            classes="banner",
        )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.exit(self._examples[event.option_index][0])
