"""One run of a program, from its source to its trace."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce
from types import CodeType, CoroutineType

from tracer.findings.error import exit_handler_finding
from tracer.js.realm import Realm
from tracer.recording.hooks.switch import Idle, Outlived
from tracer.recording.output import Capture
from tracer.runner.base_session import BaseSession, Plugin, rewrite_of
from tracer.runner.exclusive import exclusive
from tracer.runner.finalization import finalize_modules
from tracer.runner.internal_errors import internal_error
from tracer.runner.module_shadowing import shadowing_allowed
from tracer.runner.process import Process
from tracer.runner.stops import Interrupted
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace


class Session(BaseSession):
    """Loads a program, runs it as Python would in a process of its own, and ends it."""

    def run(self, *plugins: Plugin) -> Trace:
        """Run the program once, within these plugins."""
        self._importer.rewrite = rewrite_of(plugins)
        code = self._importer.compile_program()
        if self.recording:
            self._environment |= os.environ
        try:
            self._run(code, plugins)
        except Exception as error:
            if failure := internal_error(error, self.files):
                raise failure from error
            raise
        self.recorder.window.finish()
        trace = self.trace()
        self.journal.events.clear()
        if isinstance(self.error, KeyboardInterrupt):
            raise Interrupted(trace) from None
        if isinstance(self.error, TracerError) and not trace.findings:
            raise self.error
        return trace

    def _run(self, code: CodeType, plugins: Sequence[Plugin]) -> None:
        argv = [self.program.typed or str(self.program.path), *self.argv]
        process = Process(argv, self.files, whole_program=self.is_whole_program)
        capture = Capture(self.recorder, self.limits.output, self.stop)
        recorder = self.recorder
        with ExitStack() as stack:
            stack.enter_context(exclusive(recorder.release))
            stack.enter_context(capture.installed(echo=self.echo))
            stack.enter_context(process.installed())
            stack.enter_context(self._importer.installed())
            stack.callback(self._finalize)
            stack.callback(self._stop_threads)
            stack.callback(recorder.release)
            stack.enter_context(shadowing_allowed(self.program.root, self._importer))
            realm = self._watch(stack, plugins)
            self._attempt(lambda: self._run_script(code, realm))
            # After Ctrl-C Python would wait for the threads too, and need a second one.
            if not isinstance(self.error, KeyboardInterrupt):
                self._attempt(lambda: process.join_threads(self.scheduler.outside.submitted))
            self._attempt(lambda: process.exit(self._exit_handler_failed))
            if not isinstance(self.error, KeyboardInterrupt):
                self._attempt(self._wind_up)

    def _run_script(self, code: CodeType, realm: Realm) -> None:
        self._script_began()
        try:
            self._start(code)
        except BaseException as error:
            self._script_raised(error)
            raise
        self._script_returned(realm)

    def _start(self, code: CodeType) -> None:
        module = self._importer.new_module()
        exec(code, vars(module))
        if self.program.entry:
            self._call(reduce(getattr, self.program.entry.split("."), module))

    def _call(self, entry: object) -> None:
        assert callable(entry)
        if isinstance(started := entry(**self._arguments), CoroutineType):
            import asyncio

            asyncio.run(started)

    def _exit_handler_failed(self, error: Exception) -> None:
        self._stop_if_internal(error)
        self.detection.defer(exit_handler_finding(self.view, error))

    def _end_objects(self) -> None:
        if not self.is_whole_program:
            super()._end_objects()
            return
        if isinstance(self.error, KeyboardInterrupt):
            self.journal.error = KeyboardInterrupt()
        in_use = bool(self.view.threads.threads_in_program())
        finalize_modules([*self._importer.modules], self.files, in_use=in_use)

    def _stop_threads(self) -> None:
        """Python's exit would stop the threads that are left, and here the process goes on."""
        if self.is_whole_program and (threads := self.view.threads.threads_in_program()):
            self.recorder.switch.use(Idle(), Outlived(threads))
            self.recorder.switch.split()
