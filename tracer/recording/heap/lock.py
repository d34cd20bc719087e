"""The lock that lets one thread at a time change a shadow and write the step that says so."""

import os
from _thread import RLock

LOCK = RLock()
"""It is never held while the program's own operation runs."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LOCK._at_fork_reinit)  # type: ignore[attr-defined]
