"""The hooks that put a test in a session, the same for `--tracer` and for the marker.

pytest and its other plugins still run the test and its fixtures. These hooks only surround them.
"""

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pytest

from tracer.gc_freeze import collect_old_garbage
from tracer.loop.observer import Halt
from tracer.pytest_plugin import anyio_runner, default_runner
from tracer.pytest_plugin.attempt import ATTEMPT, Attempt
from tracer.pytest_plugin.options import is_anyios, is_traced, mark_of, options_of
from tracer.pytest_plugin.protocol import run_test
from tracer.pytest_plugin.suite import Suite
from tracer.pytest_plugin.summary import add_advice
from tracer.pytest_plugin.traced_test import TracedTest
from tracer.pytest_plugin.verdict import conclude, step_advice
from tracer.trace.errors import TracerError

_TEST = pytest.StashKey[TracedTest]()
_BAD_MARKER = pytest.StashKey[TracerError]()


class Hooks:
    def __init__(self, session: pytest.Session) -> None:
        self._suite = Suite(session.config)
        traced = (item for item in session.items if is_traced(item))
        self._scopes = {node for item in traced for node in item.listchain()}
        """The classes, modules and so on that have a traced test, which may use their loops."""

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_protocol")
    def pytest_around_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if not (isinstance(item, pytest.Function) and is_traced(item)):
            return (yield)
        try:
            mark = mark_of(item)
            item.stash[_TEST] = TracedTest(item, self._suite, mark and options_of(mark))
        except TracerError as error:
            item.stash[_BAD_MARKER] = error
            return (yield)
        try:
            return (yield)
        finally:
            del item.stash[_TEST]
            if attempt := item.stash.get(ATTEMPT, None):
                del item.stash[ATTEMPT]
                attempt.abort()
            collect_old_garbage()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        option = item.config.option
        if not (test := item.stash.get(_TEST, None)) or option.setuponly:
            return None
        if not test.options.explore:
            if getattr(option, "setupshow", False):
                return None
            if self._run_by_another_plugin(item, nextitem):
                return True
        run_test(test, nextitem)
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = _shows_frames
        if error := item.stash.get(_BAD_MARKER, None):
            pytest.fail(str(error), pytrace=False)
        if test := item.stash.get(_TEST, None):
            last = item.stash.get(ATTEMPT, None)
            if not (last and last.is_ours):
                # Another plugin is in charge of repeats. If it makes one, that one is recorded.
                item.stash[ATTEMPT] = Attempt(test, record=test.always_records or bool(last))
        with _in_phase(item, "setup"):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = _shows_frames
        with _in_phase(item, "call"), _preparing_function(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = _shows_frames
        with _in_phase(item, "teardown"):
            try:
                return (yield)
            finally:
                if attempt := item.stash.get(ATTEMPT, None):
                    attempt.finish()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: Any
    ) -> Generator[None, object, object]:
        __tracebackhide__ = _shows_frames
        if fixturedef.scope != "function" and request.node in self._scopes:
            with self._suite.loops.for_wide_fixture():
                return (yield)
        if not (attempt := request.node.stash.get(ATTEMPT, None)):
            return (yield)
        test = attempt.test
        try:
            attempt.start()
            if not test.is_marked:
                return (yield)
            with default_runner.running_fixture(test.item, fixturedef):
                return (yield)
        except Halt:
            failure: BaseException = attempt.stop()
        except TracerError as refusal:
            if attempt.session:
                raise
            failure = pytest.fail.Exception(str(refusal), pytrace=False)
        # pytest can tear a fixture down only if it has a result, and has not seen this one.
        fixturedef.cached_result = None, fixturedef.cache_key(request), (failure, None)
        raise failure

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if attempt := item.stash.get(ATTEMPT, None):
            attempt.note(report, call.excinfo.value if call.excinfo else None)
            if attempt.phase and report.failed:  # A subtest's report is shown at once.
                add_advice(report, step_advice(item))
            elif report.when == "teardown" and not attempt.is_ours:
                conclude(attempt, attempt, failing_phase="teardown")
        return report

    def _run_by_another_plugin(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """Offer the test to plugins such as pytest-rerunfailures, which run its phases as well."""
        arguments = {"item": item, "nextitem": nextitem}
        return any(
            hook.function(*(arguments[name] for name in hook.argnames))
            for hook in reversed(item.ihook.pytest_runtest_protocol.get_hookimpls())
            if not (hook.wrapper or hook.hookwrapper)
            and hook.plugin is not self
            and hook.plugin_name != "runner"
        )


def _in_phase(item: pytest.Item, phase: str) -> AbstractContextManager[None]:
    attempt = item.stash.get(ATTEMPT, None)
    return attempt.in_phase(phase) if attempt else nullcontext()


def _preparing_function(item: pytest.Item) -> AbstractContextManager[None]:
    attempt = item.stash.get(ATTEMPT, None)
    if attempt and is_anyios(attempt.test.item):
        return anyio_runner.stoppable_test(attempt)
    if attempt and attempt.test.is_marked:
        return default_runner.running_test(attempt.test.item)
    return nullcontext()


def _shows_frames(failure: pytest.ExceptionInfo[BaseException]) -> bool:
    """pytest complains when every frame is hidden, even of a failure that shows none."""
    return getattr(failure.value, "pytrace", True)
