"""Tells a failure of tracer's own code from one of the program's.

The recorder only watches, so it has no exception to give to the program. Where it carries out an
operation in the program's place, it takes its own frame out of the traceback.
"""

from collections.abc import Container
from traceback import walk_tb

from tracer.recording.heap.tracebacks import TRACEBACK
from tracer.trace.errors import TracerError

_WATCHING = (
    "tracer.exploration.",
    "tracer.loop.scheduler",
    "tracer.loop.spins.",
    "tracer.findings.",
    "tracer.recording.",
    "tracer.runner.",
    "tracer.trace.",
)
_STAND_INS = {
    f"tracer.{name}"
    for name in (
        *("findings.lost_thread_exceptions", "findings.never_awaited"),
        *("recording.output", "recording.rewrite.instrument"),
        *("runner.importer", "runner.module_shadowing", "runner.process", "runner.program"),
        *("runner.code_cache", "runner.launchers", "runner.stopping"),
    )
}
"""These replace a part of Python. When the program calls them, they raise what Python would."""
_CALLS_THE_ENTRY = ("tracer.runner.session", "_call"), ("tracer.runner.session", "_start")
_ANYWHERE = (RecursionError, MemoryError, Warning, TracerError)
"""The program brings these about, whichever code then meets them."""


def internal_error(error: BaseException, files: Container[str]) -> TracerError | None:
    """The error to end the run with, if `error` came from tracer. `files` are the program's."""
    if not issubclass(type(error), Exception) or issubclass(type(error), _ANYWHERE):
        return None
    path = [*walk_tb(TRACEBACK.__get__(error))]
    has_passed_the_program = any(frame.f_code.co_filename in files for frame, _ in path)
    for frame, line in reversed(path):
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_filename in files:
            break
        if module.startswith("tracer."):
            is_stand_in = module in _STAND_INS and has_passed_the_program
            is_entry = (module, frame.f_code.co_name) in _CALLS_THE_ENTRY
            if is_stand_in or is_entry or not module.startswith(_WATCHING):
                break
            failure = TracerError(
                f"internal error in {module}, line {line}: {type(error).__name__}: {error}."
                " This is a fault of tracer's, not of the program's"
            )
            failure.__cause__ = error
            return failure
    return None
