"""A search changes nothing outside unless it may, and a live run says that it is one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tracer

TWO_TASKS = """\
import asyncio, os, socket, sqlite3, subprocess, tempfile, threading
async def work(n):
    await asyncio.sleep(0.01 * n)
    try:
        {}
    finally:
        {}
async def main():
    await asyncio.gather(work(1), work(2))
asyncio.run(main())
"""


@pytest.mark.parametrize(
    "effect",
    [
        "open('new', 'a').close()",
        "os.close(os.open('new', os.O_CREAT | os.O_WRONLY))",
        "os.mkdir('new')",
        "os.symlink('old', 'new')",
        "os.remove('old')",
        "os.truncate('old', 0)",
        "sqlite3.connect('new')",
        "subprocess.run(['touch', 'new'])",
        "await asyncio.to_thread(os.remove, 'old')",
    ],
)
def test_a_search_stops_before_the_first_effect(script, effect):
    path = script(TWO_TASKS.format(effect, "open('cleanup', 'w').close()"))
    Path("old").write_text("kept")
    with pytest.raises(tracer.TracerError, match=r"script.py:5 is an effect.*--allow-effects"):
        tracer.explore(path)
    assert (sorted(os.listdir()), Path("old").read_text()) == (["old", "script.py"], "kept")


def test_the_command_exits_2_or_with_leave_goes_on(script, command):
    path = script(TWO_TASKS.format("print(n, file=open('log', 'a'))", "pass"))
    assert command("explore", path).returncode == 2
    assert command("explore", path, "--allow-effects").stdout.startswith("all 2 orders pass")
    assert Path("log").read_text().split() == ["1", "2", "2", "1"]


def test_a_temporary_folder_is_no_effect(script):
    work = "with tempfile.TemporaryDirectory() as d: sqlite3.connect(d + '/db').close()"
    assert tracer.explore(
        script(TWO_TASKS.format(work, "os.makedirs('.', exist_ok=True)"))
    ).exhausted


def test_a_live_search_never_claims_every_order(script, monkeypatch):
    path = script(TWO_TASKS.format("sqlite3.connect('db').close()", "pass"))
    assert tracer.explore(path, allow_effects=True, clock="virtual").exhausted
    summary = tracer.explore(path, allow_effects=True, runs=4).summary
    assert "not every timing: the runs are live from the database db at script.py:5" in summary
    monkeypatch.setattr("tracer.exploration.search.LIVE_SECONDS", 0)
    assert "so the search stopped" in tracer.explore(path, allow_effects=True).summary


def test_a_long_wait_is_announced_and_ctrl_c_ends_it_with_nothing_done(script):
    Path("fresh").touch()
    path = script("import os, time\ntime.sleep(3600)\nos.remove('fresh')")
    command = [sys.executable, "-m", "tracer", "run", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        notice = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert all(part in notice for part in ("script.py:3", "3600s", "--clock virtual"))
    assert Path("fresh").exists()


def test_the_table_and_a_finding_say_that_the_run_was_live(script, command):
    path, note = script("import os\nos.system('')\n1 / 0"), "live from a subprocess at script.py:2"
    assert note in " ".join(command("table", path).stdout.split())
    assert note in command("run", path).stderr


def test_the_marker_allows_effects_and_knows_pytests_folders(pytester):
    pytester.makepyfile("""
        import asyncio, os, sqlite3, time, pytest

        @pytest.fixture(scope="session")
        def shared(tmp_path_factory):
            return tmp_path_factory.mktemp("shared")

        @pytest.mark.tracer(explore=True)
        async def test_sealed(tmp_path, shared):
            await asyncio.gather(asyncio.sleep(3600), asyncio.sleep(3601))
            for folder in (tmp_path, shared):
                sqlite3.connect(folder / "db").close()
                os.remove(folder / "db")
            open("log", "a").close()

        @pytest.mark.tracer(clock="virtual", epoch=0, seed=None)
        async def test_virtual():
            await asyncio.sleep(3600)
            os.system("")
            assert 3600 <= time.time() < 3700

        @pytest.mark.tracer
        async def test_live():
            await asyncio.sleep(1.1)
            assert os.system("")
    """)
    result = pytester.runpytest_subprocess(timeout=60)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*This run was live from a subprocess at *:24*"])
    result.stderr.fnmatch_lines(["*waits out the 1.1s*"])
