"""Keeps the recorder's frames out of the program's tracebacks."""

TRACEBACK = vars(BaseException)["__traceback__"]
"""Reads and writes an exception's traceback, whatever its class overrides."""


def hide_frame(error: BaseException) -> None:
    """Take the catching frame out of a traceback. A bare `raise` does not put it back."""
    TRACEBACK.__set__(error, TRACEBACK.__get__(error).tb_next)
