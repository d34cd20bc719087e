"""What the plugin adds to pytest's output: advice under a failure, and a summary of the suite.

A test's part of the summary travels on its report, so that it also arrives from an xdist worker.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict

import pytest


class TestSummary(TypedDict):
    untraced: str | None
    """Why the test ran without the scheduler, if it did."""
    is_live: bool
    findings: list[str]
    """Those that did not fail the test."""
    notes: list[str]
    """What a search that passed has left out, or why the trace was not saved."""


def add_advice(report: pytest.TestReport, lines: Iterable[str]) -> None:
    """Show lines under a failure, where pytest does not shorten them."""
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("tracer", "\n".join(lines))
    else:
        report.sections.append(("tracer", "\n".join(lines)))


def add_summary(report: pytest.TestReport, summary: TestSummary) -> None:
    vars(report)["tracer"] = summary


class Summary:
    """A plugin that collects the tests' summaries, and prints them at the end."""

    def __init__(self) -> None:
        self._tests: dict[str, TestSummary] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if summary := vars(report).get("tracer"):
            self._tests[report.nodeid] = summary

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        option = terminalreporter.config.option
        untraced = Counter(filter(None, (test["untraced"] for test in self._tests.values())))
        notes = [(name, note) for name, test in self._tests.items() for note in test["notes"]]
        if option.collectonly or not (option.tracer or untraced or notes):
            return
        terminalreporter.section("tracer")
        for name, note in sorted(notes):
            terminalreporter.line(name, bold=True)
            terminalreporter.line(note + "\n")
        found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, test in sorted(self._tests.items()):
            for finding in test["findings"]:
                found[finding.partition("\n")[0]].append((name, finding))
        for (name, finding), *others in found.values():
            terminalreporter.line(
                name + (f" and {len(others):,} more" if others else ""), bold=True
            )
            terminalreporter.line(finding + "\n")
        traced = [test for test in self._tests.values() if not test["untraced"]]
        counts = [f"{len(traced):,} {'test' if len(traced) == 1 else 'tests'} traced"]
        if live := sum(test["is_live"] for test in traced):
            counts.append(f"{live:,} of them live")
        if with_findings := sum(bool(test["findings"]) for test in traced):
            counts.append(f"{with_findings:,} with the findings above")
        counts += (f"{count:,} untraced on {reason}" for reason, count in untraced.items())
        terminalreporter.line(", ".join(counts))
