"""Recognises a library's thread that waits for work on a `SimpleQueue`, as aiosqlite's does.

That wait is in C, so it is read from the call at which the thread's innermost frame stands.
"""

import dis
from functools import lru_cache
from inspect import getattr_static
from queue import SimpleQueue
from types import CodeType, FrameType


def awaits_simple_queue(top: FrameType) -> bool:
    """Whether a frame is in `queue.get()`, with no timeout, on an empty `SimpleQueue`."""
    if not (path := _receiver_of_get(top.f_code, top.f_lasti)):
        return False
    receiver = top.f_locals.get(path[0])
    for attribute in path[1:]:
        receiver = getattr_static(receiver, attribute, None)
    return type(receiver) is SimpleQueue and receiver.empty()


@lru_cache(maxsize=64)
def _receiver_of_get(code: CodeType, offset: int) -> list[str]:
    """`["self", "jobs"]` if the instruction at `offset` calls `self.jobs.get()`."""
    steps = [each for each in dis.get_instructions(code) if each.offset <= offset]
    if not steps or (steps[-1].opname, steps[-1].arg) not in (("CALL", 0), ("PRECALL", 0)):
        return []
    names: list[str] = []
    for step in reversed(steps[:-1]):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            names.insert(0, step.argval)
        elif names[-1:] == ["get"] and ("LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF"):
            # From Python 3.13 on, one instruction may name two variables.
            return [step.argval[-1] if type(step.argval) is tuple else step.argval, *names[:-1]]
        elif names or step.opname != "PRECALL":
            break
    return []
