"""One run of a program, from its source to its trace."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import lru_cache, reduce
from types import CodeType, CoroutineType
from typing import TYPE_CHECKING, NoReturn

from tracer.findings.collection import Collection
from tracer.findings.error import error_finding, report_exit_handler
from tracer.findings.external_activity import Company
from tracer.findings.limit import INTERRUPTED, limit_finding
from tracer.findings.spins.watcher import spins
from tracer.loop.conditions import ClockMode, Conditions
from tracer.loop.observer import Halt
from tracer.loop.scheduler import Scheduler
from tracer.recording.heap.constants import encodable
from tracer.recording.heap.heap import Heap
from tracer.recording.hooks.objects import Hooks
from tracer.recording.hooks.switch import Idle, OtherThread, Outlived, Switch
from tracer.recording.jobs import JobRecorder
from tracer.recording.journal import Journal
from tracer.recording.js_adapter import javascript
from tracer.recording.limits import Limits
from tracer.recording.output import Capture
from tracer.recording.places import Places
from tracer.runner import parameters
from tracer.runner.asyncio_plugin import asyncio_loop
from tracer.runner.contacts import checked_conditions, to_terminal
from tracer.runner.exclusive import exclusive
from tracer.runner.finalization import finalize_modules
from tracer.runner.importer import Importer
from tracer.runner.internal_errors import internal_error
from tracer.runner.module_shadowing import namesakes
from tracer.runner.process import Process
from tracer.runner.program import Program, ProgramLike, find_program
from tracer.runner.stopping import stopping
from tracer.trace.errors import TracerError
from tracer.trace.events import SCRIPT, End, Run, Spawn
from tracer.trace.header import Header, Outside, Parameter
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

Part = Callable[["Session"], AbstractContextManager[object]]
"""Entered before the program starts, and left after the journal has closed."""

PARTS: list[Part] = [namesakes, asyncio_loop, javascript, spins, stopping]
"""What every run has."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `trace` holds what had been recorded."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace


def record(
    program: ProgramLike,
    params: Mapping[str, object] | None = None,
    *,
    argv: Sequence[str] = (),
    limits: Limits | None = None,
    clock: ClockMode = "auto",
    epoch: float | None = None,
    seed: int | None = 0,
) -> Trace:
    """Run an example, a script or a module-level async function, and give its trace.

    `params` replace the program's upper-case constants, and `argv` are the script's arguments.
    `epoch` pins what `time.time()` starts at, and `seed` is for `random`.
    """
    conditions = checked_conditions(clock=clock, epoch=epoch, seed=seed)
    return Session(program, params, argv=argv, limits=limits, conditions=conditions).run()


class Session:
    """With `echo`, the program's output also goes where it would have gone.

    Unless `record`, the trace has the scheduler's steps, the output and the findings, but no
    lines or variables. `arguments` go to the program's entry function.
    """

    importer = Importer
    is_whole_program = True
    """Whether the run has modules of its own, which end with it. A test has not."""

    def __init__(
        self,
        program: ProgramLike,
        params: Mapping[str, object] | None = None,
        *,
        argv: Sequence[str] = (),
        limits: Limits | None = None,
        conditions: Conditions | None = None,
        echo: bool = False,
        record: bool = True,
        arguments: Mapping[str, object] | None = None,
    ) -> None:
        if isinstance(argv, str):
            raise TracerError(f"argv takes a list of words, such as {argv.split()}")
        self.limits = limits or Limits()
        self.program = find_program(program, self.limits)
        self.parameters = parameters.choose(_parameters_of(self.program), params or {})
        self.argv = tuple(map(str, argv))
        self.conditions = conditions or Conditions()
        self.echo, self.recording = echo, record
        self._arguments = arguments or {}
        self._importer = self.importer(
            self.program,
            self.parameters,
            self.limits,
            lambda code: code.link(self._switch, self.heap),
            record=record,
        )
        self.sources, self.files = self._importer.sources, self._importer.files
        self.places = Places(self.sources, self.files)
        self.collection = Collection(self)
        """The findings that do not end the run."""
        self.tasks: Tasks | None = None
        """asyncio's, once the program has imported it."""
        self.journal = Journal()
        self.heap = Heap(self.journal, self.limits, self._importer.modules)
        self.hooks = Hooks(self.journal, self.heap)
        self.jobs = JobRecorder(self.journal, self.heap, self.hooks)
        self.scheduler = Scheduler(self.jobs)
        self.other_thread = OtherThread(self.hooks, self.heap, self.journal)
        self._switch = Switch(self.other_thread)
        self.hooks.on_other_thread = self._switch.split
        self.company = Company(self)

        self.after_script: list[Callable[[], None]] = []
        """What runs when the top level has ended well, as JavaScript's loop does."""
        self.before_end: list[Callable[[], None]] = []
        """Last looks, once the program is over and before its objects end, unless halted."""
        self.outside: Outside | None = None
        self.live: Outside | None = None
        self.unseen: Outside | None = None
        self.schedule: str | None = None
        self.exit_status: int | None = None
        self.error: BaseException | None = None
        """The exception that ended the program, if one did."""
        self._is_finalized = False

    def run(self, *parts: Part) -> Trace:
        """Run the program once, with these parts besides the usual ones."""
        code = self._importer.compile_program()
        self.journal.watchers.append(self._step_limit)
        self.journal.next_check = min(self.journal.next_check, self.limits.steps)
        environment = dict(os.environ) if self.recording else None
        try:
            self._run(code, parts)
        except Exception as error:
            if failure := internal_error(error, self.files):
                raise failure from error
            raise
        trace = Trace(self._header(), self.journal.events[: self.journal.length], environment)
        self.journal.events.clear()
        if isinstance(self.error, KeyboardInterrupt):
            raise Interrupted(trace) from None
        if isinstance(self.error, TracerError) and not trace.findings:
            raise self.error
        return trace

    def announce(self, message: str) -> None:
        """Tell the user something while the program runs."""
        to_terminal(message)

    def stop(self, message: str) -> NoReturn:
        """End the run here, with a `limit` finding."""
        self.journal.halt(limit_finding(self, message))

    def stop_if_internal(self, error: BaseException | None) -> None:
        """End the run if `error` came from tracer's own code, before the program is blamed."""
        if error is None or self.journal.closed:
            return
        if failure := internal_error(error, self.files):
            self._fail(failure)

    def _fail(self, error: TracerError) -> NoReturn:
        self.error = error
        self.journal.findings.clear()
        self.journal.halt()

    def _run(self, code: CodeType, parts: Sequence[Part]) -> None:
        argv = [self.program.typed or str(self.program.path), *self.argv]
        process = Process(argv, self.files, whole_program=self.is_whole_program)
        capture = Capture(self.journal, self.limits.output, self.stop)
        with ExitStack() as stack:
            stack.enter_context(exclusive(self._release))
            stack.enter_context(capture.installed(echo=self.echo))
            stack.enter_context(process.installed())
            stack.enter_context(self._importer.installed())
            stack.callback(self._finalize)
            stack.callback(self._stop_threads)
            stack.callback(self._release)
            for part in (*PARTS, *parts):
                stack.enter_context(part(self))
            # After the clock's part, which would wrap its callback.
            stack.enter_context(self.hooks.collector.installed())
            stack.callback(self.journal.close)
            self.hooks.on_exception = self.stop_if_internal
            self._switch.use(self.hooks)
            self._attempt(lambda: self._run_script(code))
            # After Ctrl-C Python would wait for the threads too, and need a second one.
            if not isinstance(self.error, KeyboardInterrupt):
                self._attempt(lambda: process.join_threads(self.scheduler.outside.submitted))
            self._attempt(lambda: process.exit(self._exit_handler_failed))
            if not isinstance(self.error, KeyboardInterrupt):
                self._attempt(self._wind_up)

    def _run_script(self, code: CodeType) -> None:
        add = self.journal.add
        add(Spawn(SCRIPT, "script", True))
        add(Run(SCRIPT))
        try:
            self._start(code)
        except BaseException as error:
            if not self.journal.closed:
                outcome = "returned" if isinstance(error, SystemExit) else "raised"
                add(End(SCRIPT, outcome, self.heap.value(error)))  # type: ignore[arg-type]
            raise
        add(End(SCRIPT, "returned", None))
        for work in self.after_script:
            work()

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

    def _attempt(self, work: Callable[[], None]) -> None:
        """Whatever the program raises ends up in the trace."""
        if self.journal.closed:
            return
        try:
            work()
        except BaseException as error:
            if not self.journal.closed:
                self.hooks.catch_up()
                self._switch.use(Idle())  # Describing an exception may run the user's `__str__`.
                with suppress(Halt):
                    self._ended_by(error)
                self._switch.use(self.hooks)

    def _ended_by(self, error: BaseException) -> None:
        self.stop_if_internal(error)
        was_interrupted, self.error = isinstance(self.error, KeyboardInterrupt), error
        if isinstance(error, SystemExit):
            has_message = not (error.code is None or isinstance(error.code, int))
            if has_message:
                with suppress(Exception):
                    print(error.code, file=sys.stderr)
            self.exit_status = 1 if has_message else int(error.code or 0) % 256
        elif isinstance(error, KeyboardInterrupt):
            if not was_interrupted:
                self.journal.report(limit_finding(self, INTERRUPTED))
        elif isinstance(error, TracerError):
            self._fail(error)
        else:
            self.journal.report(error_finding(self, error))

    def _exit_handler_failed(self, error: Exception) -> None:
        self.stop_if_internal(error)
        report_exit_handler(self, error)

    def _wind_up(self) -> None:
        """As at Python's exit, the program's objects end, which may print or lose an exception."""
        self.hooks.catch_up()
        self._switch.use(Idle())
        for work in self.before_end:
            work()
        if self.error is not None and self.is_whole_program:
            self.error = SystemExit(self.exit_status)  # A traceback holds the program's objects.
        self._finalize()

    def _finalize(self) -> None:
        """End the program's objects. Those of a halted run end too, once its trace is closed."""
        if self._is_finalized:
            return
        self._is_finalized = True
        if self.is_whole_program:
            if isinstance(self.error, KeyboardInterrupt):
                self.error = KeyboardInterrupt()
            in_use = bool(self.company.threads_in_program())
            finalize_modules([*self._importer.modules], self.files, in_use=in_use)
        else:
            gc.collect()

    def _stop_threads(self) -> None:
        """Python's exit would stop the threads that are left, and here the process goes on."""
        if self.is_whole_program and (threads := self.company.threads_in_program()):
            self._switch.use(Idle(), Outlived(threads))
            self._switch.split()

    def _release(self) -> None:
        """Code holds its hooks unseen by the collector, so they must not lead back to it."""
        self._switch.use(Idle(), Idle())
        self.heap.close()
        self.hooks.on_exception = lambda _: None
        for held in (self.journal.watchers, self.hooks.active, self.hooks.deferred):
            held.clear()

    def _step_limit(self) -> None:
        if len(self.journal.events) >= (most := self.limits.steps):
            self.stop(f"stopped after {most:,} steps (--max-steps)")
        self.journal.next_check = min(self.journal.next_check, most)

    def _header(self) -> Header:
        return Header(
            encodable(self.program.name),
            tuple(self.sources),
            tuple(self.hooks.functions),
            tuple(self.parameters),
            tuple(map(encodable, self.argv)),
            self.schedule,
            tuple(self.journal.findings),
            self.outside,
            self.exit_status,
            live=self.live,
            unseen=self.unseen,
        )


@lru_cache(maxsize=8)
def _parameters_of(program: Program) -> list[Parameter]:
    return parameters.find_parameters(program.parse())
