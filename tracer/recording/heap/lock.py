"""The lock that lets one thread at a time change a shadow and write the step that says so."""

import os
from _thread import RLock
from collections.abc import Callable

LOCK = RLock()
"""It is never held while the program's own operation runs.

Taking it costs as much as recording a step, so the commonest steps do without until a second
thread has run the user's code: they begin with `if heap.has_threads and not is_locked()`.
"""
is_locked: Callable[[], bool] = LOCK._is_owned  # type: ignore[attr-defined]


def locked(function: Callable[..., object], *args: object) -> None:
    with LOCK:
        function(*args)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LOCK._at_fork_reinit)  # type: ignore[attr-defined]
