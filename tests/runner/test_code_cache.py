"""A cached module gives the run that a freshly instrumented one does, and is never stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tracer
from tracer.runner import code_cache, importer

ORDINARY = sorted((Path(__file__).parent.parent / "programs/ordinary").glob("*.py"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRACER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def instrumented(monkeypatch):
    """The names of the files that have been instrumented so far."""
    names, real = [], importer.instrument

    def instrument(tree, filename, *args, **options):
        names.append(Path(filename).name)
        return real(tree, filename, *args, **options)

    monkeypatch.setattr(importer, "instrument", instrument)
    return names


@pytest.mark.parametrize(
    "path", [p for p in ORDINARY if "thread" not in p.name], ids=lambda p: p.stem
)
def test_a_cached_module_gives_the_same_steps(path, instrumented, monkeypatch):
    shutil.copy(path, "app.py")
    _, second = (tracer.record("-m app", epoch=0) for _ in range(2))
    assert instrumented == ["app.py"]
    monkeypatch.setenv("TRACER_CACHE_DIR", "")
    first = tracer.record("-m app", epoch=0)
    assert (first.header, first.output) == (second.header, path.with_suffix(".out").read_text())
    assert list(first.events) == list(second.events)


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(cache):
    for digit in "12":
        Path("app.py").write_text(f"print({digit})")
        os.utime("app.py", (1, 1))
        assert tracer.record("-m app").output == f"{digit}\n"
    assert len([*cache.iterdir()]) == 1


def test_a_what_if_is_not_kept():
    Path("app.py").write_text("N = 1\nprint(N)")
    outputs = [tracer.record("-m app", {"n": n}).output for n in (2, 1, 3, 1)]
    assert outputs == ["2\n", "1\n", "3\n", "1\n"]


def test_a_module_keeps_its_own_lines_when_the_order_of_imports_changes(record, instrumented):
    for name in "ab":
        Path(f"{name}.py").write_text(f"def {name}(): pass\n{name}()")
    for order in ("a, b", "b, a"):
        header = record(f"import {order}").header
        homes = {f.name: header.sources[f.file].path for f in header.functions}
        assert (homes["a"], homes["b"]) == ("a.py", "b.py")
    assert instrumented == ["script.py", "a.py", "b.py", "script.py"]


def test_a_change_to_the_instrumenter_is_seen(tmp_path):
    shutil.copytree(Path(tracer.__file__).parent, "copy/tracer")
    Path("app.py").write_text("print('old')")
    command = [sys.executable, "-m", "tracer", "run", "-m", "app"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "copy")}
    assert subprocess.check_output(command, env=environment) == b"old\n"
    with open("copy/tracer/recording/rewrite/instrument.py", "a") as file:
        file.write(
            "\nreal = instrument\n"
            "def instrument(tree, *args, **options):\n"
            "    return real(ast.parse('print(\"new\")'), *args, **options)\n"
        )
    assert subprocess.check_output(command, env=environment) == b"new\n"


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b.replace(b"yes", b"no!"), bytes.upper]
)
def test_a_damaged_entry_is_made_again(cache, damage, instrumented):
    Path("app.py").write_text("print('yes')")
    tracer.record("-m app")
    [entry] = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [tracer.record("-m app").output for _ in range(2)] == ["yes\n"] * 2
    assert len(instrumented) == 2


@pytest.mark.parametrize("folder", ["", "app.py/below", "shared"])
def test_it_runs_without_a_usable_folder(monkeypatch, folder, instrumented):
    Path("app.py").write_text("print('yes')")
    os.mkdir("shared")
    os.chmod("shared", 0o777)
    monkeypatch.setenv("TRACER_CACHE_DIR", folder)
    assert [tracer.record("-m app").output for _ in range(2)] == ["yes\n"] * 2
    assert (len(instrumented), os.listdir("shared")) == (2, [])


def test_a_warning_about_the_source_comes_in_every_run():
    Path("app.py").write_text("print(1 is 1)")
    command = [sys.executable, "-m", "tracer", "run", "-m", "app"]
    for _ in range(2):
        assert subprocess.run(command, capture_output=True).stderr.count(b"SyntaxWarning") == 1


def test_the_cache_is_no_effect_and_no_contact(script):
    Path("late.py").write_text("")
    program = script("import asyncio\nasyncio.run(asyncio.sleep(60))\nimport late")
    assert tracer.explore(program).failure is None
    assert tracer.record(program).header.live is None


def test_the_oldest_entries_go(cache, monkeypatch):
    cache.mkdir(0o700)
    for age, name in enumerate(["old.code", "new.code", "notes"]):
        (cache / name).write_bytes(bytes(60))
        os.utime(cache / name, (age, age))
    monkeypatch.setattr(code_cache, "_MOST_BYTES", 100)
    Path("app.py").write_text("")
    tracer.record("-m app")
    assert {"old.code", "new.code", "notes"} & set(os.listdir(cache)) == {"new.code", "notes"}


def test_a_syntax_error_in_a_module_is_the_programs_error(record):
    Path("broken.py").write_text("def (")
    [finding] = record("import broken").findings
    assert (finding.kind, "SyntaxError" in finding.message) == ("error", True)
