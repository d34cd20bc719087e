"""A run that was stopped before its end."""

from __future__ import annotations

import sys
import traceback
from typing import TYPE_CHECKING

from tracer.trace.header import Finding

if TYPE_CHECKING:
    from tracer.recording.session import Session


def limit_finding(session: Session, message: str) -> Finding:
    places = (
        (session.sources[session.files[frame.f_code.co_filename]].path, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_code.co_filename in session.files
    )
    file, line = next(places, (session.sources[0].path, 1))
    return Finding("limit", file, line, message, (), session.journal.step)
