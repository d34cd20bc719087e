"""The `atexit` functions and `weakref.finalize` objects that are due when a run ends.

A library stays loaded after the run. So what it registers while it is imported, or for one of its
own globals, is left to the real end of the process. All else is the program's.
"""

from __future__ import annotations

import atexit
import sys
import weakref
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from traceback import walk_stack
from typing import Any, NamedTuple

from tracer.loop.patches import table
from tracer.loop.patches.mechanism import PatchSet
from tracer.recording.heap.tracebacks import hide_frame

_finalize: Any = weakref.finalize

Namespaces = list[dict[str, object]]


_CALLS_UNREGISTERED = sys.version_info >= (3, 14)
"""Whether Python still calls a handler that an earlier one has unregistered."""


class _Handler(NamedTuple):
    call: partial[object]
    libraries: Namespaces
    """The globals of the library code through which the program registered it."""

    @property
    def is_librarys(self) -> bool:
        function = self.call.func
        subjects = self.call.args or (function, getattr(function, "__self__", function))
        return _is_global(subjects, self.libraries)


class ExitHandlers:
    """Unless `whole_program`, the run is one call in a process that goes on, as a cell is."""

    def __init__(self, files: Container[str], *, whole_program: bool) -> None:
        self._files = files
        self._whole_program = whole_program
        self._handlers: dict[object, _Handler] = {}
        self._finalizers: dict[Any, Namespaces] = {}
        self._is_installed = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        register, unregister, start = atexit.register, atexit.unregister, _finalize.__init__

        def __init__(finalizer: object, /, *args: object, **options: object) -> None:
            try:
                start(finalizer, *args, **options)
            except BaseException as error:
                hide_frame(error)
                raise
            self._note_finalizer(finalizer)

        patches = PatchSet(
            table.AT_EXIT.using(lambda _: partial(self._register, register), "register"),
            table.AT_EXIT.using(lambda _: partial(self._unregister, unregister), "unregister"),
            table.FINALIZE.using(lambda _: __init__),
        )
        self._is_installed = True
        try:
            with patches:
                yield
        finally:
            self._is_installed = False
            for call, libraries in self._handlers.values():
                if libraries:
                    register(call.func, *call.args, **call.keywords)
            self._handlers.clear()
            self._finalizers.clear()

    def run(self, failed: Callable[[Exception], None]) -> None:
        """Call them, the newest first. As in Python, one that fails does not stop the others."""
        for function in self._due():
            try:
                function()
            except Exception as error:
                hide_frame(error)
                failed(error)
            except SystemExit as end:
                if type(end) is not SystemExit:  # Python ignores a plain one here.
                    raise

    def _due(self) -> Iterator[Callable[[], object]]:
        handlers = dict(self._handlers)
        for key in reversed(handlers):
            if key is _finalize:
                yield from self._due_finalizers()
            elif (_CALLS_UNREGISTERED or key in self._handlers) and not handlers[key].is_librarys:
                self._handlers.pop(key, None)
                yield handlers[key].call

    def _register(self, real: Any, function: Any, /, *args: object, **options: object) -> object:
        is_plain = callable(function) and sys._getframe(1).f_globals is not vars(weakref)
        if not is_plain or (libraries := self._libraries_between()) is None:
            try:
                return real(function, *args, **options)
            except BaseException as error:
                hide_frame(error)
                raise
        self._handlers[object()] = _Handler(partial(function, *args, **options), libraries)
        return function

    def _unregister(self, real: Callable[[Any], None], function: object) -> None:
        self._handlers = {
            k: each for k, each in self._handlers.items() if each.call.func != function
        }
        real(function)

    def _note_finalizer(self, finalizer: object) -> None:
        if self._whole_program and (libraries := self._libraries_between()) is not None:
            if len(self._finalizers) > 2 * len(_finalize._registry):
                self._finalizers = {f: kept for f, kept in self._finalizers.items() if f.alive}
            self._finalizers[finalizer] = libraries
            # They share one place among the handlers, which the first of them takes.
            self._handlers.setdefault(_finalize, _Handler(partial(_finalize._exitfunc), []))

    def _due_finalizers(self) -> Iterator[Callable[[], object]]:
        while self._finalizers:
            finalizer, libraries = self._finalizers.popitem()
            if finalizer.atexit and not _is_global(finalizer.peek()[:1], libraries):
                yield finalizer

    def _libraries_between(self) -> Namespaces | None:
        """The library code between the program and this registration. None: it is not the run's."""
        libraries: Namespaces = []
        for frame, _ in walk_stack(sys._getframe(2)) if self._is_installed else ():
            if frame.f_code.co_filename in self._files:
                return libraries
            if frame.f_code.co_name == "<module>" or not self._whole_program:
                break
            libraries.append(frame.f_globals)
        return None


def _is_global(subjects: tuple[object, ...], libraries: Namespaces) -> bool:
    addresses = set(map(id, subjects))
    return any(not addresses.isdisjoint(map(id, [*names.values()])) for names in libraries)
