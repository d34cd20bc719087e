"""The patch table, and the mechanism that applies it."""

import importlib
import os
import sys
import time
from functools import reduce
from unittest import mock

import pytest

from tracer.loop.install import installed
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch, PatchSet
from tracer.loop.scheduler import Scheduler

ROWS = [*table.LOOP_PATCHES.patches, *table.PROGRAM_PATCHES.patches]
ROWS += [row for row in vars(table).values() if isinstance(row, Patch)]
NOT_EVERYWHERE = ("eager_task_factory", "Policy", "policy", "uuid", "_get_event_loop", ".set ")


def doubled(original):
    return lambda: 2 * original()


@pytest.fixture
def unloaded(tmp_path, monkeypatch):
    (tmp_path / "patched.py").write_text("def one(): return 1\nclass Base: two = lambda: 2\n")
    (tmp_path / "patched_user.py").write_text("from patched import one as alias\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("patched", None), sys.modules.pop("patched_user", None)


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms lack some system calls")
def test_no_row_is_skipped_because_this_python_has_moved_its_target():
    def exists(module, name):
        owner = importlib.import_module(module)
        return reduce(lambda at, part: getattr(at, part, ...), name.split("."), owner) is not ...

    assert not [
        f"{row.module}.{name}"
        for row in ROWS
        if row.module.partition(".")[0] in sys.stdlib_module_names and not row.adds
        for name in row.names.split()
        if not exists(row.module, name) and not any(part in f"{name} " for part in NOT_EVERYWHERE)
    ]


def test_a_module_is_patched_as_it_is_imported_until_the_last_exit(unloaded):
    patches = PatchSet(Patch("patched", "one Base.two Absent.three", doubled, "A test"))
    finders = [*sys.meta_path]
    with patches:
        with patches:
            import patched
        assert (patched.one(), patched.Base.two()) == (2, 4)
    assert (patched.one(), patched.Base.two()) == (1, 2)
    assert type(patched.__loader__) is importlib.machinery.SourceFileLoader
    assert sys.meta_path == finders


def test_aliases_follow_and_replacements_are_made_once(unloaded):
    import patched_user

    replace = mock.Mock(side_effect=doubled)
    patches = PatchSet(Patch("patched", "one", replace, "A test", aliases=True))
    for _ in range(3):
        with patches:
            assert patched_user.alias() == 2
        assert patched_user.alias() == 1
    assert replace.call_count == 1


def test_a_failure_while_patching_leaves_nothing_behind(unloaded):
    import patched

    broken = Patch("patched", "Base.two", lambda _: 1 / 0, "A test")
    with pytest.raises(ZeroDivisionError), PatchSet(Patch("patched", "one", doubled, "A"), broken):
        pass
    assert patched.one() == 1


def test_a_mock_from_before_the_run_stays_in_place():
    with mock.patch("time.sleep") as sleep, installed(scheduler := Scheduler()):
        time.sleep(5)
    assert (sleep.call_count, scheduler.now) == (1, 0)
    with installed(scheduler):
        time.sleep(5)
        assert os.stat in os.supports_dir_fd
    assert scheduler.now == 5e9


def test_a_run_cannot_patch_what_the_table_does_not_list():
    with pytest.raises(ValueError, match=r"atexit\._clear is not in the patch table"):
        table.AT_EXIT.using(doubled, "_clear")
