"""Traces as syrupy snapshots, one ordinary trace file each."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import pytest
from syrupy.assertion import DiffMode, SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation
from syrupy.types import SerializedData

from tracer.pytest_plugin.collection import COLLECTION
from tracer.pytest_plugin.trace_files import command, failure_path
from tracer.table import Table
from tracer.table.step_text import step_words
from tracer.trace.behaviour import first_difference
from tracer.trace.display import clip, safe
from tracer.trace.errors import TracerError
from tracer.trace.file import decode, encode
from tracer.trace.masking import masked
from tracer.trace.model import Trace

_WIDEST_LINE = 140
"""pytest cuts an explanation after a few hundred characters."""


class TraceExtension(SingleFileSnapshotExtension):
    file_extension = "trace.jsonl"

    def serialize(self, data: object, **_: object) -> bytes:
        if not isinstance(data, Trace):
            raise TracerError(
                f"trace_snapshot takes what tracer.record returns, not a {type(data).__name__}"
            )
        return encode(data)

    def matches(self, *, serialized_data: SerializedData, snapshot_data: SerializedData) -> bool:
        if serialized_data == snapshot_data:
            return True
        return not first_difference(_read(snapshot_data), _read(serialized_data))

    @classmethod
    def dirname(cls, *, test_location: PyTestLocation) -> str:
        """Each test module has its own folder, so that modules of one name stay apart."""
        config, module = test_location.item.config, test_location.item.path
        folder = config.getini("trace_snapshot_dir")
        if not (folder and module.is_relative_to(config.rootpath)):
            return super().dirname(test_location=test_location)
        return str(config.rootpath / folder / module.relative_to(config.rootpath).with_suffix(""))

    @classmethod
    def discovery_dirname(cls, *, test_location: PyTestLocation) -> str:
        return cls.dirname(test_location=test_location)

    @classmethod
    def matches_test_location(
        cls, *, test_location: PyTestLocation, snapshot_location: str
    ) -> bool:
        return Path(snapshot_location).parent.name == test_location.basename

    def discover_snapshots(
        self, *, test_location: PyTestLocation, ignore_extensions: list[str] | None = None
    ) -> SnapshotCollections:
        """syrupy deletes what is found here and was not used, so this finds only what may go.

        That is the snapshots of a test that has passed, or that its module no longer has.
        """
        found, item = SnapshotCollections(), test_location.item
        collection, module = item.config.stash[COLLECTION], item.getparent(pytest.Module)
        if not (module and collection.modules_are_whole):
            return found
        kept = tuple(
            self.get_snapshot_name(test_location=PyTestLocation(test))
            for test in collection.tests[item.path]
            if isinstance(test, pytest.Function) and test not in collection.passed
        )
        for path in Path(self.dirname(test_location=test_location)).glob("*.trace.jsonl"):
            name = path.name.removesuffix(".trace.jsonl")
            is_a_tests = module.funcnamefilter(name) or module.classnamefilter(name)
            if is_a_tests and not _belongs_to(name, kept):
                found.add(self.read_snapshot_collection(snapshot_location=str(path)))
        return found


class RefreshingTraceExtension(TraceExtension):
    """The extension for `--snapshot-update`. It rewrites a trace whose source alone changed."""

    def matches(self, *, serialized_data: SerializedData, snapshot_data: SerializedData) -> bool:
        return serialized_data == snapshot_data


class TraceAssertion(SnapshotAssertion):
    """Explains a mismatch by its first row, where syrupy would show both files."""

    @classmethod
    def like(cls, snapshot: SnapshotAssertion) -> Self:
        updating = snapshot.update_snapshots
        return cls(
            session=snapshot.session,
            extension_class=RefreshingTraceExtension if updating else TraceExtension,
            test_location=snapshot.test_location,
            update_snapshots=updating,
            update_new_snapshots_only=snapshot.update_new_snapshots_only,
        )

    def __repr__(self) -> str:
        return "trace_snapshot"

    def get_assert_diff(self, *, diff_mode: DiffMode = DiffMode.DETAILED) -> list[str]:
        result, item = self.executions[self.num_executions - 1], self.test_location.item
        if result.asserted_data is None or result.success:
            return [str(result.exception or "the run matches its snapshot")]
        if result.exception:
            return [str(result.exception), "--snapshot-update writes the snapshot anew"]
        if result.recalled_data is None:
            return [f"there is no snapshot {result.snapshot_name}: --snapshot-update writes it"]
        saved, received = _read(result.recalled_data), _read(result.asserted_data)
        received.save(path := failure_path(item, result.snapshot_name))
        diff = command(item, "diff", Path(result.snapshot_location), path)
        item.config.stash[COLLECTION].advice[item] += "To see all that differs:", diff
        return _first_differing_row(saved, received)


def _read(data: Any) -> Trace:
    return masked(decode(data))


def _belongs_to(name: str, tests: tuple[str, ...]) -> bool:
    """A test's further snapshots are `test.1` and `test[name]`. Some disks ignore case."""
    name = name.casefold()
    return any(
        name == test or name.startswith((f"{test}.", f"{test}["))
        for test in map(str.casefold, tests)
    )


def _first_differing_row(saved: Trace, received: Trace) -> list[str]:
    difference = first_difference(saved, received)
    assert difference
    lines = ["the first row that differs:"]
    for side, trace, (step, _) in zip(
        ("snapshot", "received"), (saved, received), difference, strict=True
    ):
        row = Table(trace, "story", ()).row_at(step)
        lines.append(f"{side}: row {row.position + 1}, {row.who}: {row.what}")
        lines.append(f"    step {step}: {step_words(trace, step)}")
    return [clip(safe(line), _WIDEST_LINE) for line in lines]
