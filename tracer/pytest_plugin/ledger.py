"""What the plugin remembers of a pytest session."""

from collections import defaultdict
from pathlib import Path

import pytest


class Ledger:
    def __init__(self) -> None:
        self.collected: defaultdict[Path, list[pytest.Item]] = defaultdict(list)
        """Each module's tests, the deselected ones too."""
        self.modules_are_whole = False
        """Whether `collected` has every test of the modules in it."""
        self.passed: set[pytest.Item] = set()
        self.advice: defaultdict[pytest.Item, list[str]] = defaultdict(list)
        """Lines to show under a test's failure, where pytest does not shorten them."""

    def end_collection(self, session: pytest.Session) -> None:
        config = session.config
        by_name = any("::" in argument for argument in config.args)
        self.modules_are_whole = not (
            by_name or config.getoption("lf", False) or session.testsfailed
        )

    def enter(self, item: pytest.Item, report: pytest.TestReport) -> None:
        if not report.passed:
            self.passed.discard(item)
        elif report.when == "call":
            self.passed.add(item)
        if (advice := self.advice.pop(item, None)) and report.failed:
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section("tracer", "\n".join(advice))
            else:
                report.sections.append(("tracer", "\n".join(advice)))


LEDGER = pytest.StashKey[Ledger]()
