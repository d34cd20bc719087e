"""What the command line asks for, and the trace that this gives."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from tracer import progress
from tracer.cli import terminal
from tracer.cli.second_start import FirstStart
from tracer.cli.terminal import Status
from tracer.cli.what_if import read_flag, suggestion
from tracer.gc_freeze import gc_frozen
from tracer.loop.conditions import Conditions
from tracer.recording.limits import READER_LEFT, Limits
from tracer.runner.launchers import find_module
from tracer.runner.parameters import lookup
from tracer.runner.program import JAVASCRIPT, MODULE_PREFIX, Program, find_program
from tracer.sessions import AnySession, new_session, parameters_of
from tracer.trace.errors import TracerError
from tracer.trace.file_limits import FileLimits

if TYPE_CHECKING:
    from tracer.runner.base_session import Plugin
    from tracer.trace.model import Trace

_TRACE_SUFFIXES = (".jsonl", ".json", ".gz", ".trace")
_TRACE_OPENINGS = (b"{", b"\x1f\x8b", b"\xef\xbb\xbf{")


class Request(Struct, frozen=True):
    flags: Mapping[str, str | None] = {}
    """The what-if flags as they were typed. One that stood alone has None."""
    settings: Mapping[str, str] = {}
    argv: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    schedule: str | None = None
    conditions: Conditions = Conditions()
    may_start_again: bool = False
    """Whether the process is the command's own, so that it can be replaced."""
    limits: Limits = Limits()
    file_limits: FileLimits = FileLimits()
    own_flags: Mapping[str, bool] = {}
    """The command's options, each with whether it was used."""

    @property
    def is_what_if(self) -> bool:
        return bool(self.flags or self.settings or self.schedule)

    def program(self, name: str) -> Program:
        if is_saved(name) and os.path.exists(name):
            raise TracerError(
                f"{name} is not a program. If it is a saved trace, `tracer step` opens it"
            )
        program = find_program(name, self.limits, include=self.include, exclude=self.exclude)
        for package in () if program.is_javascript else (*self.include, *self.exclude):
            if not find_module(package, program.root):  # No error: the program may extend sys.path.
                terminal.say(f"tracer: cannot find {package}. Give the name that is imported")
        return program

    def naming(self, program: str) -> list[str]:
        """The words of a command line that name a program, and what is traced of it."""
        words = program.split(" ", 1) if program.startswith(MODULE_PREFIX) else [program]
        for flag, names in ("--include", self.include), ("--exclude", self.exclude):
            words += [word for name in names for word in (flag, name)]
        return words

    def params(self, program: Program) -> dict[str, str]:
        """The what-if flags and `--set`, by the names of the program's parameters."""
        parameters = parameters_of(program)
        for parameter in parameters:
            if self.own_flags.get(parameter.flag):
                terminal.say(
                    f"tracer: {parameter.flag} is read as tracer's own option."
                    f" For the program's parameter, use --set {parameter.name}=VALUE"
                )
        chosen = dict(read_flag(parameters, *flag, self.own_flags) for flag in self.flags.items())
        return chosen | {lookup(parameters, name).name: v for name, v in self.settings.items()}

    def trace(self, source: str | Program) -> Trace:
        """A saved trace, or that of a new run. After Ctrl-C, that of the run so far."""
        with gc_frozen():
            if isinstance(source, str) and is_saved(source):
                return self._load(source)
            from tracer.runner.stops import Interrupted

        try:
            return self.record(self.program(source) if isinstance(source, str) else source)
        except Interrupted as interrupted:
            return interrupted.trace

    def record(
        self,
        program: Program,
        *plugins: Plugin,
        echo: bool = False,
        strict: bool = True,
        record: bool = True,
    ) -> Trace:
        """Run a program and give its trace. Ctrl-C stops the run, and raises `Interrupted`.

        Unless `strict`, a schedule that no longer fits is followed as far as it does.
        """
        from tracer.runner.stops import SeedWouldLeak

        session = new_session(
            program,
            self.params(program),
            argv=self.argv,
            limits=self.limits,
            conditions=self.conditions,
            echo=echo,
            record=record,
        )
        if not self.may_start_again:
            return self._run(session, plugins, strict)
        first = FirstStart()
        try:
            with first.keeping_input(lambda: not session.live):
                return self._run(session, plugins, strict)
        except SeedWouldLeak as stopped:
            first.start_again(stopped, has_printed=echo)

    def _run(self, session: AnySession, plugins: tuple[Plugin, ...], strict: bool) -> Trace:
        echo = session.echo
        if self.schedule is not None:
            from tracer.exploration.plugin import following

            plugins += (following(self.schedule, strict=strict),)
        process = os.getpid()
        with (
            terminal.settings_restored(),
            nullcontext() if echo else terminal.stdout_reserved(),
            progress.shown(not echo),
        ):
            if not echo:
                journal = session.journal
                journal.watchers.append(
                    lambda: progress.show(f"recording: {journal.step:,} steps (Ctrl-C keeps them)")
                )
            trace = session.run(*plugins)
            if os.getpid() != process:  # The program forked, and the trace is the parent's to give.
                sys.exit(report(trace))
        return trace

    def _load(self, path: str) -> Trace:
        from tracer.trace.file import load

        if self.is_what_if or self.argv or self.include or self.exclude:
            what = next(iter(self.flags), "--set, --schedule, --include, --exclude or --")
            raise TracerError(
                f"{path} is a saved trace, which never runs again, so it takes no {what}"
                + suggestion(what, self.own_flags)
            )
        with warnings.catch_warnings(record=True, action="always") as notes:
            trace = load(path, self.file_limits)
        for note in notes:
            terminal.say(f"tracer: {note.message}")
        return trace


def report(trace: Trace, *, is_kept: bool = False) -> int:
    """Print the findings, but for that of a closed pipe, and give the exit status.

    The run's caveats follow if there is a finding, the trace is kept, or code ran unseen.
    """
    findings = [f for f in trace.findings if not f.message.startswith(READER_LEFT)]
    with suppress(OSError):
        for finding in findings:
            terminal.say(finding)
        if findings or is_kept or trace.header.unseen or trace.header.only_launched:
            header = trace.header if is_kept else replace(trace.header, dropped=0)
            for caveat in header.caveats:
                terminal.say(caveat)
    return trace.header.exit_status or (Status.FINDING if findings else Status.CLEAN)


def is_saved(source: str) -> bool:
    """Whether SOURCE is a saved trace rather than a program: by its name, or else by its start."""
    if source.endswith((".py", *JAVASCRIPT)) or source.startswith(MODULE_PREFIX):
        return False
    if source.lower().endswith(_TRACE_SUFFIXES):
        return True
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return False
    with open(source, "rb") as file:
        return file.read(100).lstrip().startswith(_TRACE_OPENINGS)
