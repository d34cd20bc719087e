"""One run of a test, which begins at its first function-scoped fixture and ends after the last."""

import asyncio
import threading
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import pytest

from tracer.findings.endless import EndlessRun
from tracer.loop.conditions import Conditions
from tracer.loop.environment import Environment, this_thread
from tracer.loop.observer import Halt
from tracer.loop.scheduler import SECOND
from tracer.pytest_plugin.instrumentation import Recording
from tracer.pytest_plugin.session import TestSession
from tracer.pytest_plugin.traced_test import TracedTest
from tracer.recording.limits import Limits
from tracer.runner.base_session import BaseSession, Plugin, rewrite_of
from tracer.trace.display import safe
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding
from tracer.trace.masking import masked
from tracer.trace.model import Trace

_PATIENCE, _LONGEST_TEST = 100_000, 600 * SECOND
"""A test without the marker was written for the real clock. If it has slept this long, and nothing
that it runs can end by itself, it is stopped after these few steps."""


class Stopped(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """A finding has stopped the test. pytest unwinds its fixtures for this, but not for `Halt`."""


class Attempt:
    """Follows pytest through a test's phases. Between them the run stands still.

    When a finding stops the test, a second session takes over, in which the fixtures clean up.
    """

    def __init__(
        self, test: TracedTest, *plugins: Plugin, record: bool = False, is_ours: bool = False
    ) -> None:
        self.test, self.is_recorded = test, record
        self.is_ours = is_ours
        """Whether `protocol.py` calls the phases, and not pytest or another plugin."""
        self.reports: dict[str, pytest.TestReport] = {}
        """By phase."""
        self.session: TestSession | None = None
        """The one that ran the test. None if a skip or a wider fixture's error came first."""
        self.refusal: TracerError | None = None
        """Why tracer could not run the test as asked."""
        self.stopped_in: str | None = None
        self.borrowed_task: asyncio.Task[Any] | None = None
        """A task of the test's runner that the test is running in."""
        self.phase: str | None = None
        self.has_failed = False
        self._plugins = plugins
        self._loops = test.suite.loops
        self._running: TestSession | None = None
        self._env: Environment | None = None
        self._stack = ExitStack()
        self._older_tasks = WeakSet[asyncio.Task[Any]]()
        self._cancelled: list[asyncio.Task[Any]] = []
        self._shares_loop = self._has_raised = False

    @property
    def has_passed(self) -> bool:
        """Whether the test ran and raised nothing, even if it was expected to."""
        return "call" in self.reports and not self._has_raised

    @property
    def untraced(self) -> str | None:
        """The kind of loop that the test ran on, if not ours. One on another thread is no bar."""
        unseen = self.session and not self.session.scheduler.turns and self.session.contacts.unseen
        return unseen.what if unseen and "thread" not in unseen.what else None

    def findings(self, allowed: Container[str] = ()) -> tuple[Finding, ...]:
        """A finding that has stopped the test is never allowed, as the test did not finish."""
        assert self.session
        # Tasks are not cut off on a loop that stays open, and after a failure that is no news.
        excused = {"abandoned-task"} if self._shares_loop or self.has_failed else ()
        return tuple(
            each
            for at, each in enumerate(self.session.view.findings)
            if (self.stopped_in and not at) or not (each.kind in allowed or each.kind in excused)
        )

    def trace(self, allowed: Container[str] = ()) -> Trace:
        assert self.session
        return self.session.trace(self.findings(allowed))

    @contextmanager
    def amending(self) -> Iterator[None]:
        """Inside, a report that pytest makes is not of a phase that has run."""
        del self.test.item.stash[ATTEMPT]
        try:
            yield
        finally:
            self.test.item.stash[ATTEMPT] = self

    @contextmanager
    def in_phase(self, phase: str) -> Iterator[None]:
        __tracebackhide__ = True
        self.phase, self._older_tasks = phase, WeakSet(self._loops.tasks())
        if self._running:
            this_thread.env = self._env
            self._running.resume()
        try:
            with self._calling() if phase == "call" else nullcontext():
                yield
        except Halt:
            raise self.stop() from None
        finally:
            self.phase = None
            if self._running:
                self._running.pause()
                this_thread.env = None

    def start(self) -> None:
        """Begin the run, unless it has begun."""
        if self.session:
            return
        test = self.test
        test.reset()
        self.session = self._enter(test.conditions, *self._plugins, record=self.is_recorded)
        # Finalizers run in reverse, so this one comes after every function-scoped fixture's.
        test.item.addfinalizer(self.finish)

    def finish(self) -> None:
        """End the run, unless it has ended."""
        # The second round is for tasks that were closed because they went on after the first.
        for _ in range(2):
            with suppress(Stopped):
                self._unwind_cancelled()
        self._cancelled.clear()
        self._shares_loop |= bool(self._running) and self._loops.are_shared
        self._leave()

    def abort(self) -> None:
        """End the run at once, as after Ctrl-C."""
        self._cancelled.clear()
        self._leave()

    def note(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """Take a phase's report, or during a phase a subtest's."""
        if not self.phase:
            self.reports[report.when] = report
            self._has_raised |= error is not None
        if report.failed and error:
            self.has_failed = True
            if self.session and not self.stopped_in:
                self.session.note_failure(error)

    def stop(self) -> Stopped:
        """Recover from a finding that has stopped the run, and give the test's failure."""
        assert self._running
        stopped, self.stopped_in = self._running, self.stopped_in or self.phase
        stopped.note_environment()
        self._leave()
        # Those that outlived one cancellation would hold up every later step of the teardown.
        for task in self._cancelled:
            with suppress(BaseException):
                task.get_coro().close()
        self._enter(replace(stopped.conditions, uptime_ns=self._loops.uptime()), record=False)
        self._cancelled += (task for task in self._loops.tasks() if task not in self._older_tasks)
        for task in dict.fromkeys(filter(None, [*self._cancelled, self.borrowed_task])):
            task.cancel()
        return Stopped(_why_stopped(stopped), pytrace=False)

    def _unwind_cancelled(self) -> None:
        """A loop that stays open must not leave a stopped test's tasks to the next test."""
        for loop in {task.get_loop() for task in self._cancelled}:
            if not loop.is_closed():
                tasks = (task for task in self._cancelled if task.get_loop() is loop)
                loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            self.start()
        except TracerError as refusal:
            raise pytest.fail.Exception(str(refusal), pytrace=False) from None
        assert self._running
        with self._running.capturing(), self.test.watching_call():
            yield

    def _enter(self, conditions: Conditions, *plugins: Plugin, record: bool) -> TestSession:
        test, suite = self.test, self.test.suite
        modules = suite.modules_of(test.item)
        config, rewrite = test.item.config, rewrite_of(plugins)
        code = Recording(modules, config, rewrite) if record else suite.guards_for(modules, rewrite)
        if not test.is_isolated:
            conditions = replace(conditions, uptime_ns=self._loops.uptime())
        limits = Limits(steps=test.options.max_steps)
        session = TestSession(test.item, modules, code, limits, conditions)
        self._stack.enter_context(session.entered(self._joining_suite, *plugins))
        self._running, self._env = session, this_thread.env
        return session

    def _leave(self) -> None:
        if running := self._running:
            this_thread.env, self._running = self._env, None
            try:
                self._stack.close()
            except TracerError as refusal:
                self.refusal = refusal
            if isinstance(running.error, TracerError) and not running.view.findings:
                self.refusal = running.error

    @contextmanager
    def _joining_suite(self, session: BaseSession) -> Iterator[None]:
        """The plugin that gives a session the loops and the threads that are already there."""
        assert (env := this_thread.env)
        is_isolated = self.test.is_isolated
        if not is_isolated and threading.active_count() > 1:
            # A fixture may have started one of these, and the test may wait for it.
            for thread in {*threading.enumerate()} - {*session.view.threads.hosts_threads()}:
                if thread is not threading.current_thread():
                    env.outside.expect_thread(thread)
        if not self.test.is_marked:
            session.detection.add(EndlessRun(session.view, _PATIENCE, _LONGEST_TEST))
        self._loops.on_halt = self.stop
        with self._loops.lent_to(env, keeps_time=not is_isolated):
            yield


ATTEMPT = pytest.StashKey[Attempt]()


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    lines = (line for finding in findings for line in str(finding).splitlines())
    return [safe(line).replace("(--max-steps)", "(max_steps= on the marker)") for line in lines]


def _why_stopped(session: TestSession) -> str:
    if findings := masked(session.trace(tuple(session.view.findings))).findings:
        return "\n".join(finding_lines(findings))
    if isinstance(session.error, SystemExit):
        return f"the test called os._exit({session.error.code})"
    return str(session.error or "the run was stopped")
