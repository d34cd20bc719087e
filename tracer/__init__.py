"""A step-through dry-run tracer for async programs, with a deterministic scheduler."""

TYPE_CHECKING = False  # The command starts Python twice, and `typing` is slow to import.
if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from tracer.exploration.program import explore as explore
    from tracer.loop.event_loop import new_event_loop as new_event_loop
    from tracer.recording.limits import Limits as Limits
    from tracer.sessions import record as record
    from tracer.trace.errors import TracerError as TracerError
    from tracer.trace.file import load as load
    from tracer.trace.model import Trace as Trace

__version__ = "0.3.1"

# Imported on first use: pytest loads this package in every suite, and each command needs a part.
_HOMES = {
    "Limits": "tracer.recording.limits",
    "Trace": "tracer.trace.model",
    "TracerError": "tracer.trace.errors",
    "explore": "tracer.exploration.program",
    "load": "tracer.trace.file",
    "new_event_loop": "tracer.loop.event_loop",
    "record": "tracer.sessions",
}
__all__ = list(_HOMES)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Add the `%%tracer` cell magic. IPython calls this for `%load_ext tracer`."""
    from importlib import import_module

    shell.register_magic_function(
        import_module("tracer.notebook.magic").tracer_magic, "cell", "tracer"
    )


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'tracer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
