"""Checks the file that `-o` names."""

import os
from pathlib import Path

from tracer.runner.program import JAVASCRIPT
from tracer.trace.errors import TracerError


def checked_destination(output: str, source: str) -> Path:
    """Refuse, before any work is done, a file that cannot or must not be written.

    The program's modules are only known after the run, so no Python file is ever a destination.
    """
    if output in ("", "-"):
        raise TracerError("-o takes the name of a file. For standard output, that is /dev/stdout")
    path, real = Path(output).absolute(), Path(os.path.realpath(output))
    if os.path.exists(source) and os.path.exists(path) and path.samefile(source):
        raise TracerError(f"-o {output} would overwrite {source}, which is being read")
    if any(each.suffix.lower() in JAVASCRIPT for each in (path, real)):
        raise TracerError(f"-o {output} names a source file, and tracer never overwrites one")
    if ".py" in (path.suffix.lower(), real.suffix.lower()):
        raise TracerError(f"-o {output} names a Python file, and tracer never overwrites one")
    if os.path.isdir(path) or output.endswith(os.sep):
        raise TracerError(f"-o {output} is a folder. Name a file in it")
    if os.path.exists(path) and not os.path.isfile(path):
        return path
    if not os.path.isdir(real.parent):
        raise TracerError(f"cannot write {output}: there is no folder {Path(output).parent}")
    if not all(os.access(part, os.W_OK) for part in (real.parent, real) if os.path.exists(part)):
        raise TracerError(f"cannot write {output}: Permission denied")
    return path
