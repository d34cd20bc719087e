"""The pytest plugin: `--tracer`, the `tracer` marker and the `trace_snapshot` fixture.

pytest loads this file in every suite, so the rest is imported only once a test needs it.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from tracer.pytest_plugin.collection import COLLECTION, Collection
from tracer.pytest_plugin.summary import Summary

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tracer")
    group.addoption(
        "--tracer",
        action="store_true",
        help="Run every async test on tracer's scheduler, and save a trace of each failure.",
    )
    group.addoption(
        "--tracer-save",
        metavar="DIR",
        help="As --tracer, and keep the trace of every test in DIR.",
    )
    parser.addini(
        "trace_snapshot_dir",
        "Folder for trace snapshots, from the rootdir. By default they go with syrupy's others.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tracer(explore=False, allow=[], ...): run the test on tracer's virtual clock, and fail"
        " it on any finding that is not allowed. With explore, search its timings",
    )
    if (folder := config.option.tracer_save) is not None:
        config.option.tracer = True
        _make_folder(config, folder)
    config.stash[COLLECTION] = Collection()
    config.pluginmanager.register(Summary(), "tracer-summary")
    # syrupy's default extension deletes each file under __snapshots__ that it does not know.
    ignored = getattr(config.option, "ignore_file_extensions", None) or []
    config.option.ignore_file_extensions = [*ignored, "jsonl"]


def _make_folder(config: pytest.Config, folder: str) -> None:
    here, arguments = config.invocation_params.dir, config.invocation_params.args
    path = (here / folder).resolve()
    is_apart = "--tracer-save" in arguments and path.exists() and not path.is_relative_to(here)
    if is_apart and config.inipath is None and config.rootpath != here:
        # pytest looks for its settings before it knows of this option.
        message = f"pytest looked for its settings from {folder}. Write --tracer-save={folder}"
        config.issue_config_time_warning(pytest.PytestConfigWarning(message), stacklevel=2)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"--tracer-save cannot make the folder {folder}: {error.strerror}"
        raise pytest.UsageError(message) from None


def pytest_itemcollected(item: pytest.Item) -> None:
    item.config.stash[COLLECTION].tests[item.path].append(item)


def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    config.stash[COLLECTION].finish(session)
    if config.option.tracer or any(item.get_closest_marker("tracer") for item in session.items):
        from tracer.pytest_plugin.hooks import Hooks

        if not config.pluginmanager.has_plugin("tracer-hooks"):
            config.pluginmanager.register(Hooks(session), "tracer-hooks")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    item.config.stash[COLLECTION].note(item, report)
    return report


@pytest.fixture
def trace_snapshot(snapshot: SnapshotAssertion) -> SnapshotAssertion:
    """`assert tracer.record(program) == trace_snapshot` compares a run with its saved trace."""
    from tracer.pytest_plugin.snapshots import TraceAssertion

    return TraceAssertion.like(snapshot)
