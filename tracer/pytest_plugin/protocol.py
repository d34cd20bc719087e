"""Takes a test through pytest's phases: once, again to record a failure, or for a whole search.

The reports are held back until the last run, since a finding may come as late as the teardown.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from traceback import walk_tb
from typing import Any, Literal

import pytest
from _pytest.runner import check_interactive_exception, get_reraise_exceptions

from tracer.pytest_plugin.attempt import ATTEMPT, Attempt
from tracer.pytest_plugin.traced_test import TracedTest
from tracer.pytest_plugin.verdict import conclude, fail, has_failed
from tracer.runner.base_session import Plugin
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace

Phase = Literal["setup", "call", "teardown"]


def run_test(test: TracedTest, nextitem: pytest.Item | None) -> None:
    item = test.item
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    try:
        _Protocol(test, nextitem).run()
    finally:
        vars(item).update(_request=False, funcargs=None)  # As pytest does, to free the fixtures.
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


class _NotRun(Exception):
    """The test was skipped or refused, so that there is nothing to search."""


class _Protocol:
    def __init__(self, test: TracedTest, nextitem: pytest.Item | None) -> None:
        self._test, self._item, self._nextitem = test, test.item, nextitem
        self._last: Attempt | None = None
        self._errors: dict[tuple[Attempt, str], pytest.CallInfo[None]] = {}
        self._owes_teardown = False
        """Whether fixtures of a wider scope have been kept beyond their time, for a repeat."""

    def run(self) -> None:
        options = self._test.options
        try:
            judged = self._search() if options.explore and not options.schedule else self._once()
        except (TracerError, _NotRun) as error:
            judged = self._last or self._without_test()
            if isinstance(error, TracerError):
                fail(judged, "call" if "call" in judged.reports else "setup", str(error))
            else:
                conclude(judged, judged)
        if self._owes_teardown:
            self._tear_down_wide_fixtures(judged)
        hook = self._item.ihook
        for phase, report in judged.reports.items():
            hook.pytest_runtest_logreport(report=report)
            if call := self._errors.get((judged, phase)):
                self._interact(call, report)
        self._errors.clear()

    def _once(self) -> Attempt:
        test, plugins = self._test, []
        if token := test.options.schedule:
            from tracer.exploration.plugin import following

            plugins.append(following(token))
        first = shown = self._attempt(*plugins, record=test.always_records)
        if has_failed(first) and not test.always_records and self._may_repeat(first):
            if first.session and not first.session.live:
                test.note_changes()
            shown = self._attempt(*plugins, record=True)
        conclude(first, shown)
        return first

    def _search(self) -> Attempt:
        from tracer.exploration.plugin import in_sessions
        from tracer.exploration.search import search

        failures: list[tuple[Trace, Attempt]] = []

        def run(plugin: Plugin, record: bool) -> Trace:
            attempt = self._attempt(plugin, record=record)
            is_skipped = any(report.skipped for report in attempt.reports.values())
            if is_skipped or attempt.refusal or not attempt.session:
                raise _NotRun
            if (trace := attempt.trace(self._test.options.allow)).findings:
                failures.append((trace, attempt))
            return trace

        options = self._test.options
        found = search(
            in_sessions(run),
            runs=options.runs,
            slack=options.slack,
            seed=options.seed,
            ties=options.ties,
            io=options.io,
        )
        if found.failure is None and self._item.config.option.tracer_save is not None:
            self._attempt(record=True)
        # A run in real time may pass when it is repeated, so the last need not be the one to show.
        last = next((each for trace, each in failures if trace is found.failure), self._last)
        assert last
        has_passed = found.failure is None
        conclude(last, last, notes=found.warnings if has_passed else found.notes)
        verdict = str(found) if has_passed else found.summary
        for report in last.reports.values():
            if report.when != "setup":
                report.sections.append(("Captured tracer call", verdict))
        return last

    def _attempt(self, *plugins: Plugin, record: bool) -> Attempt:
        item, is_repeat = self._item, self._last is not None
        attempt = Attempt(self._test, *plugins, record=record, is_ours=True)
        self._last = item.stash[ATTEMPT] = attempt
        if self._test.options.explore:
            self._errors.clear()
        if not (is_repeat or item._request):  # Another plugin has run the whole protocol before.
            item._initrequest()
        with self._repeating() if is_repeat else nullcontext():
            if self._phase(attempt, "setup").passed:
                self._phase(attempt, "call")
            # pytest tears down whatever the next test does not share, and a repeat shares all.
            may_repeat = is_repeat or self._test.is_marked or attempt.has_failed
            shared = self._nextitem.listchain() if self._nextitem else []
            self._owes_teardown = may_repeat and item.parent not in shared
            nextitem = item.parent if self._owes_teardown else self._nextitem
            self._phase(attempt, "teardown", nextitem=nextitem)
        return attempt

    def _phase(self, attempt: Attempt, phase: Phase, **arguments: object) -> pytest.TestReport:
        item, hooks = self._item, self._item.ihook
        hook = partial(getattr(hooks, f"pytest_runtest_{phase}"), item=item, **arguments)
        call = pytest.CallInfo.from_call(hook, phase, get_reraise_exceptions(item.config))
        report: pytest.TestReport = hooks.pytest_runtest_makereport(item=item, call=call)
        if report.failed and item.config.getoption("usepdb", False):
            if not self._test.options.explore:
                self._interact(call, report)  # The debugger wants the fixtures as they are now.
        elif report.failed:
            self._errors[attempt, phase] = call  # Not yet, as pytest-timeout would stop its timer.
        return report

    def _interact(self, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        if check_interactive_exception(call, report):
            self._item.ihook.pytest_exception_interact(node=self._item, call=call, report=report)

    def _may_repeat(self, first: Attempt) -> bool:
        """A test that has used up its pytest-timeout would have nothing to stop it again."""
        frames = (
            f for call in self._errors.values() if call.excinfo for f in walk_tb(call.excinfo.tb)
        )
        timed_out = any(frame.f_code.co_name == "timeout_sigalrm" for frame, _ in frames)
        return first.session is not None and not (timed_out or first.untraced or first.refusal)

    def _tear_down_wide_fixtures(self, judged: Attempt) -> None:
        """Their errors and output go on the report of the test's own teardown."""
        report, own = self._without_test().reports["teardown"], judged.reports["teardown"]
        own.sections += [section for section in report.sections if section not in own.sections]
        own.duration += report.duration
        if report.failed and not own.failed:
            own.outcome, own.longrepr = report.outcome, report.longrepr

    def _without_test(self) -> Attempt:
        """Go through set-up and teardown with no fixture to set up. Plugins expect the pair."""
        item = self._item
        attempt = item.stash[ATTEMPT] = Attempt(self._test, is_ours=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(vars(item), "setup", lambda: None)
            patch.setitem(vars(item), "teardown", lambda: None)
            item._report_sections.clear()
            self._phase(attempt, "setup")
            self._phase(attempt, "teardown", nextitem=self._nextitem)
        self._owes_teardown = False
        return attempt

    @contextmanager
    def _repeating(self) -> Iterator[None]:
        """Make the test new. pytest has no public way to run one twice."""
        item = self._item
        item._initrequest()
        item._report_sections.clear()
        item.user_properties.clear()
        # Hypothesis refuses a method that is called with a second `self`.
        if item.cls and not hasattr(item.obj, "hypothesis"):
            item._obj = None
            with suppress(AttributeError):
                del item._instance
        hooks_for = item.session.gethookproxy
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True):
            patch.setitem(vars(item.session), "gethookproxy", lambda at: _Quiet(hooks_for(at)))
            with _subtests_uncounted(item.config):
                yield


@contextmanager
def _subtests_uncounted(config: pytest.Config) -> Iterator[None]:
    """pytest counts a test's failed subtests, to say how many there were."""
    subtests = sys.modules.get("_pytest.subtests")
    key = getattr(subtests, "failed_subtests_key", pytest.StashKey[object]())
    counts, config.stash[key] = config.stash.get(key, None), Counter()
    try:
        yield
    finally:
        config.stash[key] = counts


class _Quiet:
    """pytest's hooks, without those by which a repeat's subtests would be reported again."""

    def __init__(self, hooks: object) -> None:
        self._hooks = hooks

    def __getattr__(self, name: str) -> Any:
        if name in ("pytest_runtest_logreport", "pytest_exception_interact"):
            return lambda **_: None
        return getattr(self._hooks, name)
