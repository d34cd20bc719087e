"""Under plain `python script.py`, the loop runs once the script's last line has."""

import atexit
import os
import sys
from opcode import opname
from types import FrameType
from typing import Any, NoReturn

from tracer.js.errors import as_exception
from tracer.js.observer import PromiseObserver
from tracer.js.promise import Promise
from tracer.js.realm import Realm
from tracer.loop.scheduler import Scheduler


class _Warnings(PromiseObserver):
    def unhandled(self, promise: Promise[Any]) -> None:
        print("Unhandled promise rejection:", file=sys.stderr)
        _show(as_exception(promise.result))


def realm_that_runs_at_exit() -> Realm:
    realm, script = Realm(Scheduler(), _Warnings()), sys._getframe()
    while script.f_back:
        script = script.f_back
    atexit.register(_finish, realm, script)
    return realm


def _finish(realm: Realm, script: FrameType) -> None:
    # An uncaught error or `sys.exit` ends the script elsewhere, and Node then runs nothing more.
    reached_its_end = opname[script.f_code.co_code[script.f_lasti]].startswith("RETURN")
    try:
        if reached_its_end:
            realm.run()
    except SystemExit as request:
        if isinstance(request.code, int | None):
            _exit(request.code or 0)
        print(request.code, file=sys.stderr)
        _exit(1)
    except BaseException as error:
        _show(error)
        _exit(1)
    realm.abandon_calls()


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
