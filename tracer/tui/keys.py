"""The stepper's key bindings. The help and the command palette are made from this table."""

from textual.binding import Binding


def _key(keys: str, shown: str, id: str, action: str, description: str) -> Binding:
    # With priority, each key is acted on before the next is routed, perhaps to a new dialog.
    return Binding(keys, action, description, key_display=shown, id=id, priority=True)


KEYS: dict[str, list[Binding]] = {
    "Move": [
        _key("right,l", "→ l", "next-row", "row(1)", "Next row"),
        _key("left,h", "← h", "previous-row", "row(-1)", "Previous row"),
        _key("right_square_bracket", "]", "next-tick", "tick(1)", "Next tick"),
        _key("left_square_bracket", "[", "previous-tick", "tick(-1)", "Previous tick"),
        _key("full_stop", ".", "next-line", "line(1)", "Next line"),
        _key("comma", ",", "previous-line", "line(-1)", "Previous line"),
        _key("home,g", "home g", "start", "start", "Go to the start"),
        _key("end,G", "end G", "end", "end", "Go to the end"),
        _key("colon", ":", "go-to", "go_to", "Go to a step or a row"),
        _key("space", "space", "play", "play", "Play or pause"),
        _key("b,backspace", "b", "back", "back", "Return from a jump"),
    ],
    "Ask": [
        _key("y", "y", "why", "why", "Why? Go to the cause"),
        _key("c", "c", "created", "created", "Where a task was created"),
        _key("x", "x", "cancelled", "cancelled", "Where it was cancelled"),
        _key("f", "f", "follow", "follow", "Follow the task, or stop"),
        _key("exclamation_mark", "!", "finding", "finding", "Next finding"),
        _key("slash", "/", "search", "search", "Search"),
        _key("n", "n", "next-match", "match(1)", "Next match"),
        _key("N", "N", "previous-match", "match(-1)", "Previous match"),
    ],
    "What if": [
        _key("w", "w", "what-if", "what_if", "Change a parameter"),
        _key("r", "r", "rerun", "rerun", "Run again after an edit"),
        _key("o", "o", "other-run", "flip", "Flip to the other run"),
        _key("equals_sign", "=", "divergence", "divergence", "Where the runs part"),
        _key("p", "p", "predict", "predict", "Predict, or stop"),
    ],
    "In a pane": [
        _key("tab", "tab", "next-pane", "app.focus_next", "Next pane"),
        _key("shift+tab", "shift+tab", "previous-pane", "app.focus_previous", "Previous pane"),
        _key("S", "S", "source", "enter_pane('source')", "To the source"),
        _key("V", "V", "state", "enter_pane('state')", "To the variables"),
        _key("T", "T", "tasks", "enter_pane('tasks')", "To the tasks"),
        _key("L", "L", "lanes", "enter_pane('lanes')", "To the lanes"),
        _key("O", "O", "output", "enter_pane('output')", "To the output"),
        _key("down,j", "↓ j", "down", "select(1)", "Select the next line"),
        _key("up,k", "↑ k", "up", "select(-1)", "Select the line above"),
        _key("pagedown,ctrl+d", "pgdn", "page-down", "page(1)", "Page down"),
        _key("pageup,ctrl+u", "pgup", "page-up", "page(-1)", "Page up"),
        _key("shift+right", "shift+→", "pan-right", "pan(1)", "Scroll right"),
        _key("shift+left", "shift+←", "pan-left", "pan(-1)", "Scroll left"),
        _key("enter", "enter", "open", "activate", "Unfold, open or go there"),
        _key("greater_than_sign", ">", "next-time", "seek(1)", "Its next run or change"),
        _key("less_than_sign", "<", "previous-time", "seek(-1)", "Its previous run or change"),
        _key("H", "H", "history", "history", "History of the variable"),
        _key("a", "a", "watch", "watch", "Watch a variable, or stop"),
    ],
    "View": [
        _key("d", "d", "detail", "detail", "Detail: story, tick, line"),
        _key("P", "P", "plumbing", "plumbing", "Show libraries' plumbing"),
        _key("u", "u", "fold", "fold", "Undo unfolding"),
        _key("z", "z", "enlarge", "enlarge", "Enlarge the pane, or stop"),
        _key("m", "m", "more", "more", "Read the whole note"),
        _key("plus", "+", "closer", "rescale(1)", "Stretch the lanes"),
        _key("minus", "-", "further", "rescale(-1)", "Shrink the lanes"),
        _key("F", "F", "next-file", "next_file", "Next source file"),
        _key("t", "t", "theme", "app.toggle_dark", "Light or dark"),
        _key("escape", "esc", "close", "close", "Close; back to the table"),
        _key("question_mark", "?", "help", "help", "Help: words, keys, marks"),
        _key("ctrl+p", "ctrl+p", "palette", "app.command_palette", "Command palette"),
        _key("q,ctrl+c", "q", "quit", "app.quit", "Quit"),
    ],
}
ALL_KEYS = [binding for group in KEYS.values() for binding in group]


def keys_of(*ids: str) -> list[str]:
    return [key for binding in ALL_KEYS if binding.id in ids for key in binding.key.split(",")]
