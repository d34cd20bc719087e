"""The dialogs' text field."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input

_ACTIONS = {key.key: key.action for key in Binding.make_bindings(Input.BINDINGS)}


class Field(Input):
    """A text field that handles keys in the order in which they were typed.

    An `Input` inserts a character at once, but acts on Backspace or an arrow only when the key has
    risen to the app, so keys that arrive together, as over a slow link, overtake each other.
    """

    async def on_key(self, event: events.Key) -> None:
        if event.key in _ACTIONS:
            event.stop()
            await self.run_action(_ACTIONS[event.key])
