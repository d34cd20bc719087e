"""`never-awaited`: a coroutine was made, and dropped before it had started."""

from __future__ import annotations

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import CORO_CREATED, getcoroutinestate
from threading import get_ident
from types import CoroutineType
from typing import Any

from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet

_SHOW = "_showwarnmsg_impl"
"""The function of `warnings` that `catch_warnings(record=True)` replaces."""
_LONG_RUN = 10_000
"""Steps after which it pays to read the source."""


class NeverAwaited(Detector):
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._dropped_ones: list[Deferred] = []
        self._warn = getattr(warnings, table.NEVER_AWAITED.names)
        self._show = getattr(warnings, _SHOW)
        self._filters = list(warnings.filters)
        self._has_read_source = False
        self._untracked_thread: int | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        depth = sys.get_coroutine_origin_tracking_depth()
        sys.set_coroutine_origin_tracking_depth(1)
        try:
            with PatchSet(table.NEVER_AWAITED.using(lambda _: self._dropped)):
                yield
        finally:
            sys.set_coroutine_origin_tracking_depth(depth)

    def check(self) -> Results:
        self._stop_needless_tracking()
        return self._collect()

    def program_ended(self) -> Results:
        self._sweep()
        return self._collect()

    run_ended = program_ended

    def _collect(self) -> Results:
        found, self._dropped_ones = self._dropped_ones, []
        return found

    def _stop_needless_tracking(self) -> None:
        """Switch off origin tracking, which costs several per cent, if it is not needed."""
        run = self._run
        if self._has_read_source or run.step < _LONG_RUN or not run.tasks:
            return
        from tracer.findings.coroutine_escape import may_escape
        from tracer.findings.source import code_of

        self._has_read_source = True
        is_ours = sys.get_coroutine_origin_tracking_depth() == 1  # Debug mode asks for more.
        # A name from another of the program's files may be an async function's.
        if is_ours and len(run.sources) == 1 and not may_escape(code_of(run.sources).files[0]):
            self._untracked_thread = get_ident()
            sys.set_coroutine_origin_tracking_depth(0)

    def _dropped(self, coroutine: Any) -> None:
        run = self._run
        if not run.is_over and self._program_handles_warning():
            self._warn(coroutine)
        elif run.is_over or run.error or (run.tasks and run.tasks.has_failed):
            pass  # It might have been awaited, had the program gone on.
        elif not (self._report(coroutine) and run.replaces_logs):
            self._warn(coroutine)

    def _program_handles_warning(self) -> bool:
        """Whether the program itself records, ignores or raises this warning."""
        older = set(map(id, self._filters))
        return getattr(warnings, _SHOW) is not self._show or any(
            action in ("ignore", "error")
            and issubclass(RuntimeWarning, category)
            and (text is None or text.match("coroutine 'name' was never awaited"))
            for action, text, category, *_ in (f for f in warnings.filters if id(f) not in older)
        )

    def _report(self, coroutine: Any) -> bool:
        places = self._run.places
        made = (places.at(*origin) for origin in coroutine.cr_origin or ())
        call, definition = next(filter(None, made), None), places.of_code(coroutine.cr_code)
        if not coroutine.cr_origin and get_ident() == self._untracked_thread:
            call = places.here()
        if not (place := call or definition):
            return False
        name = coroutine.__qualname__.rpartition("<locals>.")[2]
        cause = f"{call}: {call.code}" if call else "it was called as a plain callback"
        lines = [f"{name}() was called but never awaited, so its body never ran", cause]
        self._dropped_ones.append(Deferred("never-awaited", place, self._run.step, lambda _: lines))
        return True

    def _sweep(self) -> None:
        """Close the unstarted coroutines of a run that was cut short, or Python warns later."""
        run = self._run
        if not (run.error or run.findings):
            return
        # As in "'coroutine' object is not subscriptable".
        blamed = any(f.kind == "error" and "coroutine" in f.message for f in run.findings)
        for obj in gc.get_objects():  # All that is older than the run is frozen, and not listed.
            if type(obj) is CoroutineType and obj.cr_origin and _is_unstarted(obj):
                if blamed:
                    self._report(obj)
                obj.close()


def _is_unstarted(coroutine: Any) -> bool:
    return bool(getcoroutinestate(coroutine) == CORO_CREATED)
