"""An exception that ended the program."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING

from tracer.recording.heap.constants import exception_text
from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.session import Session


def error_finding(session: Session, error: BaseException) -> Finding:
    places = [
        (session.sources[session.files[frame.f_code.co_filename]].path, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in session.files
    ]
    file, line = places[-1] if places else (session.sources[0].path, 1)
    evidence = tuple(f"{file}:{line}" for file, line in places)
    return Finding("error", file, line, exception_text(error), evidence, session.journal.step)
