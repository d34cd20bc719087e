"""The pytest plugin: the `trace_snapshot` fixture and the `tracer` marker.

pytest loads this file in every suite, so the rest is imported only once a test needs it.
"""

from __future__ import annotations

import inspect
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from tracer.pytest_plugin.ledger import LEDGER, Ledger

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "trace_snapshot_dir",
        "Folder for trace snapshots, from the rootdir. By default they go with syrupy's others.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tracer(explore=False, runs, slack, ties, seed, schedule, max_steps):"
        " run the test on tracer's virtual clock, and with explore, search its timings",
    )
    config.stash[LEDGER] = Ledger()
    # syrupy's default extension deletes each file under __snapshots__ that it does not know.
    ignored = getattr(config.option, "ignore_file_extensions", None) or []
    config.option.ignore_file_extensions = [*ignored, "jsonl"]


def pytest_itemcollected(item: pytest.Item) -> None:
    item.config.stash[LEDGER].collected[item.path].append(item)


def pytest_collection_finish(session: pytest.Session) -> None:
    session.config.stash[LEDGER].end_collection(session)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    mark = item.get_closest_marker("tracer")
    # A mark on a module or a class is meant for its async tests.
    if (
        mark
        and isinstance(item, pytest.Function)
        and (mark in item.own_markers or inspect.iscoroutinefunction(item.obj))
    ):
        from tracer.pytest_plugin.marker import take_over

        take_over(item, mark)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    item.config.stash[LEDGER].enter(item, report)
    return report


@pytest.fixture
def trace_snapshot(snapshot: SnapshotAssertion) -> SnapshotAssertion:
    """`assert tracer.record(program) == trace_snapshot` compares a run with its saved trace."""
    from tracer.pytest_plugin.snapshots import TraceAssertion

    return TraceAssertion.like(snapshot)
