"""Gets and sets signal handlers without the wrappers of the `signal` module.

Those may take a handler's `repr`, and that of asyncio's handler shows the program's objects.
"""

from _signal import getsignal as handler_of  # type: ignore[import-not-found]
from _signal import signal as set_handler

__all__ = ["handler_of", "set_handler"]
