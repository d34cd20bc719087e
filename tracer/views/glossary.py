"""The definitions and lane marks that the stepper's help and the page's key both show."""

from tracer.navigation.lanes import Activity

TERMS = {
    "tick": "The event loop runs one callback, until it ends or its task awaits.",
    "turn": "One trip through the queue: a task joins the back, and gets to run.",
    "step": "One recorded happening in a tick: a line, a changed value, a print.",
    "row": "Steps that the table tells as one. All panes show the state after it.",
}

LANE_MARKS: dict[Activity, tuple[str, str]] = {
    "running": ("■", "runs"),
    "ready": ("□", "is ready, and waits in a queue"),
    "in-flight": ("━", "is in flight: it waits for time, a turn or the outside world"),
    "blocked": ("┄", "is blocked by another task, a lock or a queue"),
    "polling": ("∘", "polls: it runs again and again, and changes nothing"),
}
"""Each activity of a task has a character for the terminal, and a meaning."""
