"""Runs the event loop after the last line of a script that plain `python` has started."""

import atexit
import os
import sys
from collections.abc import Callable
from opcode import opname
from types import FrameType
from typing import Any, NoReturn

from tracer.js.errors import as_exception
from tracer.js.observer import PromiseObserver


class RejectionPrinter(PromiseObserver):
    def unhandled(self, promise: Any) -> None:
        print("Unhandled promise rejection:", file=sys.stderr)
        _show(as_exception(promise.result))


def run_at_exit(run: Callable[[], None], clean_up: Callable[[], None]) -> None:
    script = sys._getframe()
    while script.f_back:
        script = script.f_back
    atexit.register(_finish, run, clean_up, script)


def _finish(run: Callable[[], None], clean_up: Callable[[], None], script: FrameType) -> None:
    # An uncaught error or `sys.exit` ends the script elsewhere, and Node then runs nothing more.
    reached_its_end = opname[script.f_code.co_code[script.f_lasti]].startswith("RETURN")
    try:
        if reached_its_end:
            run()
    except SystemExit as request:
        if isinstance(request.code, int | None):
            _exit(request.code or 0)
        print(request.code, file=sys.stderr)
        _exit(1)
    except BaseException as error:
        _show(error)
        _exit(1)
    clean_up()


def _show(error: BaseException) -> None:
    """Print a traceback from the user's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in ("tracer.js", "tracer.loop"):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)


def _exit(status: int) -> NoReturn:
    """An exit handler has no gentler way to set the status."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
