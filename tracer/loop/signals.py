"""Signal handlers, without the wrappers of `signal`.

Those may take a handler's `repr`. asyncio's holds the main task, and so the program's objects.
"""

from _signal import getsignal as handler_of  # type: ignore[import-not-found]
from _signal import signal as set_handler

__all__ = ["handler_of", "set_handler"]
