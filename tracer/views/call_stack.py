"""Names the calls on the call stack, alike for the stepper and the page."""

from tracer.table import Moment
from tracer.trace.header import BLOCK

CALL_STACK = "call stack"


def call_names(moment: Moment) -> list[str]:
    """List the running calls, outermost first. A task's first call goes by the task's name."""
    names, below = [], None
    for frame in moment.call_stack:
        if frame.function == BLOCK:
            continue  # A block of JavaScript has a scope, but is no call.
        task, is_first = frame.task, frame.task != below
        names.append(moment.task(task).name if task is not None and is_first else frame.function)
        below = task
    return names
