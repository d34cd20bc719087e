"""The help dialog."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from tracer.tui.dialogs.dialog import Dialog
from tracer.tui.keys import KEYS

_COLUMNS = (("Move", "Ask", "What if"), ("In a pane", "View"))
_MARKS = """
[b]▶[/] where you are   [b]· ◂[/] a task waits here   [b]•[/] just changed   [b]▸[/] opens
Lanes: [b]■[/] running   [b]□[/] ready   [b]┄[/] blocked by a task   [b]∘[/] polling in vain
       [b]━[/] in flight: waiting for time, a turn or the outside world"""


class Help(Dialog[None]):
    BINDINGS = [
        Binding("q,question_mark", "close", id="close-help"),
        Binding("j", "app.simulate_key('down')", id="down"),
        Binding("k", "app.simulate_key('up')", id="up"),
    ]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "↑↓ scroll  esc close"
            with Horizontal():
                for titles in _COLUMNS:
                    yield Static(Content("\n\n").join(map(_group, titles)), classes="column")
            yield Static(_MARKS)


def _group(title: str) -> Content:
    lines = [
        Content.assemble((f"{key.key_display:<10}", "bold $text-accent"), key.description)
        for key in KEYS[title]
    ]
    return Content("\n").join([Content.styled(title, "bold"), *lines])
