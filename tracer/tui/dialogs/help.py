"""The help dialog."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from tracer.tui.dialogs.dialog import Dialog
from tracer.tui.keys import KEYS
from tracer.views.glossary import LANE_MARKS, TERMS

_COLUMNS = (("Move", "Ask", "What if"), ("In a pane", "View"))
_MARKS = (
    "[b]▶[/] where you are   [b]· ◂[/] a task waits here   [b]•[/] just changed   [b]▸[/] opens"
)


class Help(Dialog[None]):
    BINDINGS = [
        Binding("q,question_mark", "close", id="close-help"),
        Binding("j", "app.simulate_key('down')", id="down"),
        Binding("k", "app.simulate_key('up')", id="up"),
    ]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Help", "↑↓ scroll  esc close"
            yield Static(_definitions(TERMS.items(), 5), classes="terms")
            with Horizontal():
                for titles in _COLUMNS:
                    yield Static(Content("\n\n").join(map(_group, titles)), classes="column")
            yield Static(f"\n{_MARKS}\n\n[b]In a lane, a task[/]")
            yield Static(_definitions(LANE_MARKS.values(), 2))


def _group(title: str) -> Content:
    keys = ((key.key_display or "", key.description) for key in KEYS[title])
    return Content("\n").join([Content.styled(title, "bold"), _definitions(keys, 10)])


def _definitions(pairs: Iterable[tuple[str, str]], width: int) -> Content:
    return Content("\n").join(
        Content.assemble((term.ljust(width), "bold $text-accent"), text) for term, text in pairs
    )
