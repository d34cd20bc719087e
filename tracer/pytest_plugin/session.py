"""A session whose script is one test: the set-up of its fixtures, its call and their teardown."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from tracer.findings.error import error_finding
from tracer.js.realm import Realm
from tracer.loop.conditions import Conditions
from tracer.loop.event_loop import EventLoop
from tracer.pytest_plugin.instrumentation import LoopGuards, Recording
from tracer.pytest_plugin.modules import Module
from tracer.recording.heap.constants import encodable
from tracer.recording.hooks.switch import Idle
from tracer.recording.limits import Limits
from tracer.recording.output import Capture
from tracer.runner.base_session import BaseSession, Plugin
from tracer.runner.exclusive import exclusive
from tracer.runner.program import Program
from tracer.trace.events import Spawn
from tracer.trace.header import Finding, Header, Source
from tracer.trace.model import Trace

_FIRST_CHECK = 40_000
"""Steps before an unrecorded test is searched for spins, which begins by parsing its sources."""


class TestSession(BaseSession):
    """pytest calls the test, so this session is entered instead of run.

    Signals, logging, warnings and output stay pytest's. `modules` start with the test's own.
    """

    is_whole_program = False
    replaces_logs = False

    def __init__(
        self,
        item: pytest.Function,
        modules: list[Module],
        code: LoopGuards | Recording,
        limits: Limits,
        conditions: Conditions,
    ) -> None:
        program = _program_of(item.path, item.module.__name__)
        record = isinstance(code, Recording)
        super().__init__(program, limits=limits, conditions=conditions, record=record)
        self._config, self._code = item.config, code
        self._name = f"{item.path.name}::{item.name}"
        for file, module in enumerate(modules):
            self.sources.append(_source_of(module, item.config.rootpath))
            self.files[str(module.path)] = file
            self._importer.modules.add(module.name)
        if not (record or limits.steps):
            self.journal.check_after(_FIRST_CHECK)
        if not modules:
            self.sources.append(Source(item.path.name, ""))

    @contextmanager
    def entered(self, *plugins: Plugin) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(exclusive(self.recorder.release))
            # The collector then walks only what the test makes, so collecting at its end is quick.
            gc.freeze()
            stack.callback(gc.unfreeze)
            stack.callback(self.recorder.release)
            realm = self._watch(stack, plugins)
            self._script_began()
            stack.enter_context(self._code.installed(self.recorder))
            yield
            self._attempt(partial(self._end_script, realm))
            self._attempt(self._wind_up)
        self.recorder.window.finish()

    def pause(self) -> None:
        """Stop recording while pytest makes a report, which may call the user's `__repr__`."""
        if self.recording:
            self.recorder.switch.use(Idle())
            self.note_environment()

    def resume(self) -> None:
        if self.recording:
            self.recorder.switch.use(self.recorder.hooks)

    def capturing(self) -> AbstractContextManager[None]:
        """Copy what is printed into a recorded run."""
        if not self.recording:
            return nullcontext()
        return Capture(self.recorder, self.limits.output, self.stop).installed(echo=True)

    def name_current_task(self, name: str) -> None:
        """Name a task in the trace only. The program may look at its real name."""
        if self._tasks and (task := self._tasks.current):
            self.journal.rename(task.spawned, Spawn(task.number, encodable(name)))

    def note_environment(self) -> None:
        """A fixture may set a secret for a while."""
        self._environment |= os.environ

    def note_failure(self, error: BaseException) -> None:
        """Add an exception that pytest reports as a failure. The run may be over by then."""
        self.note_environment()
        self.journal.error = self.error or error
        self.journal.findings.append(error_finding(self.view, error))

    def trace(self, findings: Sequence[Finding] | None = None) -> Trace:
        self.note_environment()
        return super().trace(findings)

    def announce(self, message: str) -> None:
        """Print past pytest's capture, which would show the message only after the wait."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        streams = sys.stdout, sys.stderr
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            super().announce(message)
        sys.stdout, sys.stderr = streams

    def _header(self, findings: tuple[Finding, ...]) -> Header:
        return replace(super()._header(findings), program=encodable(self._name))

    def _end_script(self, realm: Realm) -> None:
        # The scheduler runs what `tracer.js` has left, but a loop's jobs are for later tests.
        if isinstance(loop := self.scheduler.outside.loop, EventLoop):
            loop.stand_aside()
        if self.error:
            self._script_raised(self.error)
        else:
            self._script_returned(realm)


@cache
def _program_of(path: Path, module: str) -> Program:
    """It has no text, since a test's constants are no what-if flags."""
    return Program(path.name, path, "", module)


@cache
def _source_of(module: Module, root: Path) -> Source:
    path = module.path
    shown = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    return Source(shown, module.text)
