import shlex
import subprocess
import sys

import pytest

import tracer

PROGRAM = "total = 0\nfor n in (1, 2):\n    total += n\nprint(total)\n"
TESTS = """
import os, pytest, tracer

@pytest.fixture
def run(request):
    def run():
        if request.node.name == os.environ.get("SKIP"):
            pytest.skip()
        assert request.node.name != os.environ.get("FAIL")
        return tracer.record("program.py")
    return run

def test_a(run, trace_snapshot):
    assert run() == trace_snapshot

def test_ab(run, trace_snapshot):
    assert run() == trace_snapshot
    assert run() == trace_snapshot
    assert run() == trace_snapshot(name="third")

class TestC:
    @pytest.mark.parametrize("id", ["x/y", "z"])
    def test_c(self, id, run, trace_snapshot):
        assert run() == trace_snapshot

def test_amber(snapshot):
    assert 1 == snapshot
"""
NAMES = ["test_a", "test_ab", "test_ab.1", "test_ab[third]", "TestC.test_c[xy]", "TestC.test_c[z]"]


def files(pytester):
    found = [*pytester.path.rglob("traces/**/*"), *pytester.path.rglob("__snapshots__/**/*")]
    return {path.relative_to(pytester.path).as_posix() for path in found if path.is_file()}


@pytest.fixture(params=["traces/{}/test_same", "{}/__snapshots__/test_same"], ids=["ini", "beside"])
def folder(request, pytester):
    """Two test modules of one name, with their snapshots. Gives the first one's folder."""
    option = "trace_snapshot_dir = traces" if request.param.startswith("traces") else ""
    pytester.makeini(f"[pytest]\naddopts = --import-mode=importlib -W error\n{option}")
    pytester.makepyfile(program=PROGRAM, **{"one/test_same": TESTS, "two/test_same": TESTS})
    trace = tracer.record(pytester.path / "program.py")
    for module in ("one", "two"):
        (home := pytester.path / request.param.format(module)).mkdir(parents=True)
        for name in NAMES:
            trace.save(home / f"{name}.trace.jsonl")
    return pytester.path / request.param.format("one")


@pytest.mark.parametrize(
    ("arguments", "trouble"),
    [
        ("one/test_same.py::test_a", {}),
        ("--ignore two", {}),
        ("-k test_ab --deselect two", {}),
        ("", {"SKIP": "test_ab", "FAIL": "test_c[x/y]"}),
        ("-x", {"FAIL": "test_a"}),
        ("-p xdist -n 2", {"SKIP": "test_a", "FAIL": "test_ab"}),
    ],
    ids=["by-name", "ignore", "keyword", "skipped-and-failed", "stopped", "xdist"],
)
def test_an_update_keeps_what_it_should(folder, pytester, suite, monkeypatch, arguments, trouble):
    for other in ("notes.md", "test_a.png", "saved.trace.jsonl", "../test_loose.trace.jsonl"):
        # Under __snapshots__, syrupy itself deletes the kinds of file that it does not know.
        if other.endswith(".jsonl") or "__snapshots__" not in folder.parts:
            (folder / other).write_text("mine")
    for name, value in trouble.items():
        monkeypatch.setenv(name, value)
    before = files(pytester)
    result = suite("--snapshot-update", *arguments.split())
    assert result.ret == ("FAIL" in trouble)
    assert {name for name in files(pytester) if not name.endswith(".ambr")} == before


@pytest.mark.parametrize("arguments", ["", "-p xdist -n 2"])
def test_an_update_deletes_what_no_test_has_any_more(folder, pytester, suite, arguments):
    before = files(pytester)
    for name in ("test_gone", "test_a.1", "TestC.test_c[old]"):
        (folder / f"{name}.trace.jsonl").write_text("stale")
    suite("--snapshot-update", *arguments.split()).assert_outcomes(passed=10)
    assert {name for name in files(pytester) if not name.endswith(".ambr")} == before


@pytest.fixture
def program(pytester, suite, monkeypatch):
    """A program with a secret in it, whose one snapshot pytest has written."""
    monkeypatch.setenv("SOME_TOKEN", "correct-horse")
    pytester.makepyfile(
        test_it="""
        import tracer

        def test_it(trace_snapshot):
            assert tracer.record("program.py") == trace_snapshot
        """
    )
    path = pytester.makepyfile(program=f"import os\nseen = os.environ['SOME_TOKEN']\n{PROGRAM}")
    suite("--snapshot-update").stdout.fnmatch_lines(["1 snapshot generated."])
    return path


def test_layout_and_secrets_fail_no_snapshot_but_an_update_refreshes(program, suite, monkeypatch):
    snapshot = program.parent / "__snapshots__/test_it/test_it.trace.jsonl"
    assert "correct-horse" not in snapshot.read_text()
    monkeypatch.setenv("SOME_TOKEN", "battery-staple")
    program.write_text(f"# A comment\n\n{program.read_text()}")
    suite().assert_outcomes(passed=1)
    assert "A comment" not in snapshot.read_text()
    suite("--snapshot-update").stdout.fnmatch_lines(["1 snapshot updated."])
    assert tracer.load(snapshot).header.sources[0].text == program.read_text()


def test_a_mismatch_shows_its_first_row_and_a_command_that_works(program, suite):
    program.write_text(program.read_text().replace("total += n", "total += n * n"))
    result = suite()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *first row that differs*", "E *snapshot*3*", "E *received*5*"])
    assert '["set"' not in result.stdout.str()
    [command] = [line for line in result.outlines if line.startswith("tracer diff ")]
    diff = subprocess.check_output([sys.executable, "-m", *shlex.split(command)], encoding="utf-8")
    assert "3 → 5" in diff


def test_what_cannot_be_compared_says_why(pytester, suite):
    pytester.makepyfile(
        program=PROGRAM,
        test_it="""
        import tracer

        def test_missing(trace_snapshot):
            assert tracer.record("program.py") == trace_snapshot

        def test_damaged(trace_snapshot):
            assert tracer.record("program.py") == trace_snapshot

        def test_text(trace_snapshot):
            assert "text" == trace_snapshot
        """,
    )
    pytester.makefile(".trace.jsonl", **{"__snapshots__/test_it/test_damaged": "<<<<<<< HEAD"})
    result = suite()
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(
        ["*no snapshot test_missing*", "*writes the snapshot anew", "*returns, not a str"]
    )


def test_a_suite_that_does_not_use_the_plugin_imports_next_to_nothing(pytester, suite):
    pytester.makepyfile(
        """
        import sys

        def test_it():
            ours = {name for name in sys.modules if name.startswith(("tracer.", "msgspec"))}
            assert ours == {f"tracer.pytest_plugin{m}" for m in ("", ".collection", ".summary")}
        """
    )
    suite().assert_outcomes(passed=1)


def test_a_snapshot_passes_with_another_secret(pytester, monkeypatch):
    pytester.makepyfile(
        program="import os\npassword = os.environ['DB_PASSWORD']\nprint('with', password)",
        test_it="import tracer\ndef test(trace_snapshot):\n"
        "    assert tracer.record('program.py') == trace_snapshot",
    )
    monkeypatch.setenv("DB_PASSWORD", "zq7Xw-9Kp")
    pytester.runpytest_subprocess("--snapshot-update").assert_outcomes(passed=1)
    (path,) = pytester.path.rglob("*.trace.jsonl")
    assert "zq7Xw" not in path.read_text()
    monkeypatch.setenv("DB_PASSWORD", "Lm4Vb-8N2-and-longer")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
