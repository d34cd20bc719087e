"""Which tests pytest has collected and which have passed. Snapshots are deleted only by this."""

from collections import defaultdict
from pathlib import Path

import pytest

from tracer.pytest_plugin.summary import add_advice


class Collection:
    def __init__(self) -> None:
        self.tests: defaultdict[Path, list[pytest.Item]] = defaultdict(list)
        """Each module's tests, the deselected ones too."""
        self.modules_are_whole = False
        """Whether `tests` has every test of the modules in it."""
        self.passed: set[pytest.Item] = set()
        self.advice: defaultdict[pytest.Item, list[str]] = defaultdict(list)
        """The lines to show under a test's next report, if that is a failure."""

    def finish(self, session: pytest.Session) -> None:
        config = session.config
        by_name = any("::" in argument for argument in config.args)
        self.modules_are_whole = not (
            by_name or config.getoption("lf", False) or session.testsfailed
        )

    def note(self, item: pytest.Item, report: pytest.TestReport) -> None:
        if not report.passed:
            self.passed.discard(item)
        elif report.when == "call":
            self.passed.add(item)
        if (advice := self.advice.pop(item, None)) and report.failed:
            add_advice(report, advice)


COLLECTION = pytest.StashKey[Collection]()
