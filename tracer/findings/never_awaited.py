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
from typing import TYPE_CHECKING, Any

from tracer.findings.collection import Collection

if TYPE_CHECKING:
    from tracer.runner.session import Session

_HOOK = "_warn_unawaited_coroutine"
"""The function of `warnings` that the interpreter calls, whatever the filters say."""
_SHOW = "_showwarnmsg_impl"
"""What `catch_warnings(record=True)` replaces."""
_LONG_RUN = 10_000
"""Steps after which it pays to read the source."""


class Unawaited:
    def __init__(self, session: Session, collection: Collection) -> None:
        self._session = session
        self._collection = collection
        self._warn = getattr(warnings, _HOOK)
        self._show = getattr(warnings, _SHOW)
        self._filters = list(warnings.filters)
        self._has_read_source = False
        self._untracked_thread: int | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        depth = sys.get_coroutine_origin_tracking_depth()
        self._collection.sweeps.append(self._sweep)
        self._session.before_end.append(self._sweep)
        self._session.journal.watchers.append(self._spare_tracking)
        setattr(warnings, _HOOK, self._dropped)
        sys.set_coroutine_origin_tracking_depth(1)
        try:
            yield
        finally:
            sys.set_coroutine_origin_tracking_depth(depth)
            setattr(warnings, _HOOK, self._warn)

    def _spare_tracking(self) -> None:
        """Noting where each coroutine is made takes several per cent of a run."""
        session = self._session
        if self._has_read_source or session.journal.step < _LONG_RUN or not session.tasks:
            return
        from tracer.findings.coroutine_escape import may_stray
        from tracer.findings.source import code_of

        self._has_read_source = True
        is_ours = sys.get_coroutine_origin_tracking_depth() == 1  # Debug mode asks for more.
        # A name from another of the program's files may be an async function's.
        if (
            is_ours
            and len(session.sources) == 1
            and not may_stray(code_of(session.sources).files[0])
        ):
            self._untracked_thread = get_ident()
            sys.set_coroutine_origin_tracking_depth(0)

    def _dropped(self, coroutine: Any) -> None:
        session = self._session
        if not session.journal.closed and self._is_programs_affair():
            self._warn(coroutine)
        elif (
            session.journal.closed or session.error or (session.tasks and session.tasks.has_failed)
        ):
            pass  # It might have been awaited, had the program gone on.
        elif not self._report(coroutine):
            self._warn(coroutine)

    def _is_programs_affair(self) -> bool:
        """Whether the program itself records, ignores or raises this warning."""
        older = set(map(id, self._filters))
        return getattr(warnings, _SHOW) is not self._show or any(
            action in ("ignore", "error")
            and issubclass(RuntimeWarning, category)
            and (text is None or text.match("coroutine 'name' was never awaited"))
            for action, text, category, *_ in (f for f in warnings.filters if id(f) not in older)
        )

    def _report(self, coroutine: Any) -> bool:
        places = self._session.places
        made = (places.at(*origin) for origin in coroutine.cr_origin or ())
        call, definition = next(filter(None, made), None), places.of_code(coroutine.cr_code)
        if not coroutine.cr_origin and get_ident() == self._untracked_thread:
            call = places.here()
        if not (place := call or definition):
            return False
        name = coroutine.__qualname__.rpartition("<locals>.")[2]
        cause = f"{call}: {call.code}" if call else "it was called as a plain callback"
        lines = [f"{name}() was called but never awaited, so its body never ran", cause]
        self._collection.add("never-awaited", place, self._session.journal.step, lambda _: lines)
        return True

    def _sweep(self) -> None:
        """A run that was cut short leaves coroutines that Python would warn of long after."""
        session = self._session
        if not (session.error or session.journal.findings):
            return
        # As in "'coroutine' object is not subscriptable".
        blamed = any(
            f.kind == "error" and "coroutine" in f.message for f in session.journal.findings
        )
        for obj in gc.get_objects():  # All that is older than the run is frozen, and not listed.
            if type(obj) is CoroutineType and obj.cr_origin and _is_unstarted(obj):
                if blamed:
                    self._report(obj)
                obj.close()


def _is_unstarted(coroutine: Any) -> bool:
    return bool(getcoroutinestate(coroutine) == CORO_CREATED)
