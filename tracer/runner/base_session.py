"""What a program's run and a test's have in common: the recorder, the detectors and the trace."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from tracer.findings.endless import EndlessRun, EndlessTick, InertRun
from tracer.findings.error import error_finding
from tracer.findings.external_activity import ThreadOwners
from tracer.findings.limit import StepLimit, stop_findings
from tracer.findings.never_awaited import NeverAwaited
from tracer.findings.rejections import UnhandledRejections
from tracer.findings.run import RunView
from tracer.findings.spins.watcher import spin_detectors
from tracer.js.realm import Realm
from tracer.loop.conditions import Conditions
from tracer.loop.install import sealed
from tracer.loop.observer import Halt
from tracer.loop.patches.import_hook import once_imported
from tracer.loop.patches.mechanism import PatchSet
from tracer.recording.heap.constants import encodable
from tracer.recording.hooks.switch import Idle
from tracer.recording.js_adapter import recording_js
from tracer.recording.limits import INTERRUPTED, Limits
from tracer.recording.places import Places
from tracer.recording.recorder import Recorder
from tracer.runner import parameters
from tracer.runner.contacts import Contacts, to_terminal
from tracer.runner.detection import Detection
from tracer.runner.importer import Importer, Rewrite
from tracer.runner.internal_errors import internal_error
from tracer.runner.observer import RunObserver
from tracer.runner.program import ProgramLike, find_program
from tracer.runner.stopping import stopping
from tracer.trace.errors import TracerError
from tracer.trace.events import SCRIPT, End, Run, Spawn
from tracer.trace.header import Finding, Header, Outside
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

Plugin = Callable[["BaseSession"], AbstractContextManager[object]]
"""Entered before the program starts, and left after the journal has closed.

A plugin may also have a `rewrite`: a function that changes the syntax tree of each traced file.
"""


def rewrite_of(plugins: Sequence[Plugin]) -> Rewrite | None:
    return next(filter(None, (getattr(plugin, "rewrite", None) for plugin in plugins)), None)


class BaseSession:
    """Schedules and records one thread. A subclass says what that thread runs.

    With `echo`, the program's output also goes where it would have gone.

    Unless `record`, the trace has the scheduler's steps, the output and the findings, but no
    lines or variables. `arguments` go to the program's entry function.
    """

    importer = Importer
    is_whole_program = True
    """Whether the run has modules of its own, which end with it. A test has not."""
    replaces_logs = True
    """Whether a finding takes the place of Python's own log entry or warning about the fault."""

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
        self.limits = limits or Limits()
        self.program = find_program(program, self.limits)
        self.parameters = parameters.choose(parameters.of_program(self.program), params or {})
        self.argv = tuple(map(str, argv))
        self.conditions = conditions or Conditions()
        self.echo, self.recording = echo, record
        self._arguments = arguments or {}
        self._importer = self.importer(
            self.program,
            self.parameters,
            self.limits,
            lambda code: code.link(self.recorder.switch, self.recorder.heap),
            record=record,
        )
        self.sources, self.files = self._importer.sources, self._importer.files
        places, modules = Places(self.sources, self.files), self._importer.modules
        self.recorder = recorder = Recorder(places, modules, self.limits, records_state=record)
        self.journal, self.scheduler = recorder.journal, recorder.scheduler
        self._tasks: Tasks | None = None
        threads = ThreadOwners(recorder, whole_program=self.is_whole_program)
        self.view = RunView(
            recorder,
            lambda: self._tasks,
            threads,
            self.limits,
            self.program.root,
            replaces_logs=self.replaces_logs,
        )
        self.detection = Detection(self.view, self.journal, recorder.switch, self.announce)
        self.contacts = Contacts(self.view, self.journal, self.announce)
        self._observer = RunObserver(recorder, self.view, self.detection, self.contacts.reached)
        self.scheduler.observer = self._observer
        self._schedule: str | None = None
        self._environment: dict[str, str] = {}
        """The variables whose secrets are masked."""
        self._is_finalized = False

    @property
    def error(self) -> BaseException | None:
        """The exception that ended the program, if one did."""
        return self.journal.error

    @property
    def live(self) -> Outside | None:
        """What made the run live, if it is."""
        if self.conditions.clock == "real" and not self.contacts.live:
            return Outside(encodable(self.program.name), 0, "--clock real")
        return self.contacts.live

    def trace(self, findings: Sequence[Finding] | None = None) -> Trace:
        """The run so far, with its own findings or with these."""
        journal = self.journal
        found = journal.findings if findings is None else findings
        placed = tuple(replace(each, step=journal.index(each.step)) for each in found)
        return Trace(self._header(placed), journal.events[: journal.length], self._environment)

    def announce(self, message: str) -> None:
        """Tell the user something while the program runs."""
        to_terminal(message)

    def note_schedule(self, token: str | None) -> None:
        """Put in the header the token of the delays that this run has followed."""
        self._schedule = token

    def stop(self, message: str) -> NoReturn:
        """End the run here, with a `limit` finding unless it is a healthy server's."""
        self.journal.halt(*stop_findings(self.view, message))

    def _stop_if_internal(self, error: BaseException | None) -> None:
        """End the run if `error` came from tracer's own code, before the program is blamed."""
        if error is None or self.journal.closed:
            return
        if failure := internal_error(error, self.files):
            self.journal.refuse(failure)

    def _watch(self, stack: ExitStack, plugins: Sequence[Plugin]) -> Realm:
        """Schedule and record whatever this thread does, until the stack is closed."""
        recorder = self.recorder
        realm = stack.enter_context(self._on_our_loop())
        stack.enter_context(stopping(self.journal))
        for plugin in plugins:
            stack.enter_context(plugin(self))
        # After the clock's patches, which would wrap its callback.
        stack.enter_context(recorder.collector.installed())
        stack.callback(self.journal.close)
        recorder.hooks.on_exception = self._stop_if_internal
        recorder.switch.use(recorder.hooks)
        return realm

    @contextmanager
    def _on_our_loop(self) -> Iterator[Realm]:
        """Put asyncio and `tracer.js` on the scheduler, with the detectors watching."""
        view, detection = self.view, self.detection
        never_awaited, rejections = NeverAwaited(view), UnhandledRejections(view)
        most = self.limits.steps
        endless = EndlessRun(view), InertRun(view), EndlessTick(view)
        limits = [StepLimit(view, most)] if most else endless
        detection.add(*limits, never_awaited, rejections, *spin_detectors(view))
        self.journal.watchers.append(detection.check)
        with never_awaited.watching(), sealed(self.scheduler, self.conditions, self.contacts):
            try:
                with (
                    once_imported("asyncio", self._attach_asyncio),
                    recording_js(self.recorder, self._observer, rejections) as realm,
                ):
                    yield realm
            finally:
                if self._tasks:
                    self._tasks.settle_names()
                detection.finish()

    def _attach_asyncio(self) -> PatchSet:
        # These import asyncio, which a program without it is spared.
        from tracer.recording.asyncio_adapter.tasks import Tasks
        from tracer.runner.asyncio_setup import attach

        self._tasks = Tasks(self.recorder)
        self.recorder.window.before_drop = self._tasks.settle_names
        return PatchSet(
            *attach(self.recorder, self._observer, self._tasks, self.view, self.detection)
        )

    def _script_began(self) -> None:
        self.journal.add(Spawn(SCRIPT, "script", True))
        self.journal.add(Run(SCRIPT))

    def _script_raised(self, error: BaseException) -> None:
        if not self.journal.closed:
            outcome = "returned" if isinstance(error, SystemExit) else "raised"
            value = self.recorder.heap.value(error)
            self.journal.add(End(SCRIPT, outcome, value))  # type: ignore[arg-type]

    def _script_returned(self, realm: Realm) -> None:
        self.journal.add(End(SCRIPT, "returned", None))
        self.detection.ask("tasks_left")
        if self._tasks:
            self._tasks.script_ended()
        realm.run()
        if realm.is_main_line_waiting():
            from tracer.findings.unsettled_calls import promise_deadlock

            if finding := promise_deadlock(self.view, realm):
                self.journal.report(finding)

    def _attempt(self, work: Callable[[], None]) -> None:
        """Whatever the program raises ends up in the trace."""
        if self.journal.closed:
            return
        try:
            work()
        except BaseException as error:
            if not self.journal.closed:
                # Describing an exception may run the user's `__str__`.
                self.recorder.switch.use(Idle())
                with suppress(Halt):
                    self._ended_by(error)
                self.recorder.switch.use(self.recorder.hooks)

    def _ended_by(self, error: BaseException) -> None:
        self._stop_if_internal(error)
        was_interrupted, self.journal.error = isinstance(self.error, KeyboardInterrupt), error
        if isinstance(error, SystemExit):
            has_message = not (error.code is None or isinstance(error.code, int))
            if has_message:
                with suppress(Exception):
                    print(error.code, file=sys.stderr)
            self.journal.exit_status = 1 if has_message else int(error.code or 0) % 256
        elif isinstance(error, KeyboardInterrupt):
            if not was_interrupted:
                self.journal.findings += stop_findings(self.view, INTERRUPTED)
        elif isinstance(error, TracerError):
            self.journal.refuse(error)
        else:
            self.journal.report(error_finding(self.view, error))

    def _wind_up(self) -> None:
        """As at Python's exit, the program's objects end, which may print or lose an exception."""
        self.recorder.switch.use(Idle())
        self.detection.ask("program_ended")
        if self.error is not None and self.is_whole_program:
            # A traceback holds the program's objects.
            self.journal.error = SystemExit(self.journal.exit_status)
        self._finalize()

    def _finalize(self) -> None:
        """End the program's objects. Those of a halted run end too, once its trace is closed."""
        if not self._is_finalized:
            self._is_finalized = True
            self._end_objects()

    def _end_objects(self) -> None:
        gc.collect()

    def _header(self, findings: tuple[Finding, ...]) -> Header:
        return Header(
            encodable(self.program.name),
            tuple(self.sources),
            tuple(self.recorder.hooks.functions),
            tuple(self.parameters),
            tuple(map(encodable, self.argv)),
            self._schedule,
            findings,
            self.contacts.outside,
            self.journal.exit_status,
            live=self.live,
            unseen=self.contacts.unseen,
            dropped=self.journal.dropped,
            checkpoint=self.journal.checkpoint,
            only_launched=self.program.is_launcher and len(self.sources) == 1,
        )
