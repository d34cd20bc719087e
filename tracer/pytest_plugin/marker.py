"""Runs a test that is marked `tracer`: once, or once for each timing that a search tries."""

import asyncio
import inspect
import logging
from collections.abc import Container, Coroutine
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import pytest

from tracer.exploration import SLACK
from tracer.exploration.plugin import following, in_sessions
from tracer.exploration.search import search
from tracer.exploration.story import story
from tracer.loop.conditions import ClockMode, Conditions
from tracer.loop.observer import Halt
from tracer.pytest_plugin import failures
from tracer.pytest_plugin.fixtures import Fixtures
from tracer.pytest_plugin.modules import functions_of, reached_from
from tracer.pytest_plugin.session import LiveSession
from tracer.pytest_plugin.state import ModuleState
from tracer.recording.limits import Limits
from tracer.runner.contacts import checked_conditions
from tracer.runner.session import Plugin
from tracer.trace.display import safe
from tracer.trace.errors import TracerError
from tracer.trace.masking import masked
from tracer.trace.model import Trace

_VERDICTS = (pytest.skip.Exception, pytest.xfail.Exception, pytest.exit.Exception, SystemExit)
_READERS_OF_OUTPUT = {"capsys", "capsysbinary", "capfd", "capfdbinary", "capteesys"}


@dataclass(frozen=True, kw_only=True)
class Options:
    explore: bool = False
    runs: int | None = None
    slack: float = SLACK
    ties: bool = False
    clock: ClockMode = "auto"
    epoch: float | None = None
    seed: int | None = 0
    schedule: str | None = None
    max_steps: int = Limits.steps


def take_over(item: pytest.Function, mark: pytest.Mark) -> None:
    """The item's class may be pytest-asyncio's, which would bring a loop of its own."""
    known = [field.name for field in fields(Options)]
    if mark.args or not set(mark.kwargs).issubset(known):
        pytest.fail(f"mark.tracer takes only the keywords {', '.join(known)}", pytrace=False)
    if item.cls and hasattr(item, "_testcase"):
        pytest.fail("mark.tracer cannot run the methods of a unittest.TestCase", pytrace=False)
    fixtures, options = Fixtures(item), Options(**mark.kwargs)

    def runtest() -> None:
        # pytest complains when every frame is hidden, even of a failure that shows none.
        __tracebackhide__ = lambda failure: getattr(failure.value, "pytrace", True)  # noqa: E731
        _MarkedTest(item, fixtures, options).check()

    vars(item).update(setup=fixtures.set_up_shared, runtest=runtest)


class _MarkedTest:
    def __init__(self, item: pytest.Function, fixtures: Fixtures, options: Options) -> None:
        self._item, self._fixtures, self._options = item, fixtures, options
        names = [item.module.__name__, item.function.__module__, *fixtures.homes]
        self._modules = reached_from(names, (item.config.rootpath, item.path.parent))
        self._functions = functions_of(self._modules)
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        self._state = ModuleState(self._modules, parameters) if options.explore else None
        self._logging = logging.root.handlers, logging.root.level
        self._runs = 0
        self._error: BaseException | None = None

    def check(self) -> None:
        __tracebackhide__ = True
        try:
            trace = self._failure()
        except TracerError as refusal:
            raise pytest.fail.Exception(str(refusal), pytrace=False) from None
        if trace is None:
            return
        path, trace = failures.keep(self._item, trace), masked(trace)
        error = self._error
        findings = [f for f in trace.findings if error is None or f.kind != "error"]
        advice = [safe(line) for finding in findings for line in str(finding).splitlines()]
        advice += map(safe, trace.header.caveats)
        if error is None:
            error, advice = pytest.fail.Exception("\n".join(advice), pytrace=False), []
        if token := trace.header.schedule:
            advice = [*advice, *story(trace), f'To replay it: mark.tracer(schedule="{token}")']
        command = failures.command(self._item, "step", path)
        failures.advise(self._item, *advice, "To step through the run:", command)
        raise error

    @cached_property
    def _conditions(self) -> Conditions:
        options, config = self._options, self._item.config
        # pytest gives its temporary folder only to fixtures, and this is asked outside any.
        folders = getattr(config, "_tmp_path_factory", None)
        scratch = (str(folders.getbasetemp()),) if folders else ()
        return checked_conditions(
            clock=options.clock, epoch=options.epoch, seed=options.seed, scratch=scratch
        ).holding_date()

    def _failure(self) -> Trace | None:
        options = self._options
        if options.explore and not options.schedule:
            found = search(
                in_sessions(self._run),
                runs=options.runs,
                slack=options.slack,
                seed=options.seed,
                ties=options.ties,
            )
            self._item.add_report_section("call", "tracer", found.summary)
            return found.failure
        part = following(options.schedule) if options.schedule else nullcontext
        trace = self._run(part, True)
        return trace if trace.findings or self._error is not None else None

    def _run(self, part: Plugin, record: bool) -> Trace:
        __tracebackhide__ = True
        if self._runs:
            self._error = None
            self._fixtures.renew()
        if self._state:
            self._state.restore()
        self._runs += 1
        session = LiveSession(
            self._item,
            self._body,
            self._modules,
            self._functions,
            limits=Limits(steps=self._options.max_steps),
            conditions=self._conditions,
            record=record,
            echo=record or not _READERS_OF_OUTPUT.isdisjoint(self._item.fixturenames),
        )
        trace = session.run(part)
        if session.error is not None:
            self._error = _from_users_code(session.error, session.files)
        if isinstance(session.error, _VERDICTS):
            raise session.error
        return trace

    def _body(self, session: LiveSession) -> None:
        """A session starts with no log handlers, and `caplog` needs pytest's."""
        __tracebackhide__ = True
        logging.root.handlers = list(self._logging[0])
        logging.root.setLevel(self._logging[1])
        runner = asyncio.Runner()

        def finish(coroutine: Coroutine[Any, Any, object]) -> object:
            __tracebackhide__ = True
            if session.journal.closed:
                return coroutine.close()
            try:
                return runner.run(coroutine)
            except Halt:
                session.stop_recording()
                # pytest unwinds its fixtures properly only for an ordinary exception.
                raise RuntimeError("the run was stopped") from None

        try:
            arguments = self._fixtures.set_up(finish)
            with self._state.watched() if self._state else nullcontext():
                if inspect.iscoroutine(started := self._item.obj(**arguments)):
                    finish(started)
        except Halt:
            session.stop_recording()
            raise
        finally:
            try:
                self._fixtures.tear_down()
            finally:
                runner.close()


def _from_users_code(error: BaseException, files: Container[str]) -> BaseException:
    """The session's and the loop's frames only hide where a failure is."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename not in files:
        traceback = traceback.tb_next
    return error.with_traceback(traceback or error.__traceback__)
