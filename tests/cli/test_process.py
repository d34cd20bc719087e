"""What only a process of its own shows: the hash seed, signals, pipes and a terminal."""

import os
import pty
import resource
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tracer import load

ENDLESS = """
    import asyncio
    async def main():
        print("started", flush=True)
        count = 0
        while True:
            count += 1
            await asyncio.sleep(1)
    asyncio.run(main())
"""


def test_the_same_bytes_under_any_hash_seed_which_the_program_still_sees(tracer, script):
    path = script("""
        import os
        order = list({"alpha", "beta", "gamma", "delta", "epsilon"})
        os.system("env | grep HASH")
    """)
    for seed in ("1", "2"):
        result = tracer("run", path, "-o", seed, env={"PYTHONHASHSEED": seed})
        assert result.stdout == f"PYTHONHASHSEED={seed}\n"
    assert Path("1").read_bytes() == Path("2").read_bytes()


def test_a_plain_run_imports_nothing_heavy(tracer, script):
    path = script("import sys\nprint(*sys.modules)")
    assert not {"asyncio", "rich", "textual"} & set(tracer("run", path).stdout.split())


@pytest.mark.parametrize("name", ["click", "queue"])
def test_a_sibling_module_may_have_the_name_of_one_that_tracer_uses(tracer, script, name):
    Path(f"{name}.py").write_text("WHO = 'mine'")
    path = script(f"import {name}\nprint({name}.WHO)\nraise ValueError")
    result = tracer("run", path, "-o", "t.jsonl")
    assert result.stdout == "mine\n"
    assert result.stderr.startswith("script.py:3: error: ValueError")


@pytest.mark.parametrize("command", [["run"], ["table", "--detail", "line"]])
def test_a_reader_that_leaves_early_gets_no_complaint(start, script, command):
    process = start(*command, script("for n in range(3000):\n    print(n, '.' * 100)"))
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_ctrl_c_keeps_what_was_recorded(start, script):
    process = start("run", script(ENDLESS), "-o", "t.jsonl")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert "Ctrl-C" in process.communicate()[1]
    assert process.returncode == 130
    assert load("t.jsonl").output == "started\n"


def test_a_long_recording_shows_progress_and_ctrl_c_shows_its_table(start, script):
    ours, theirs = pty.openpty()
    path = script("import os\nn = 0\nwhile True:\n    n += 1\n    os.urandom(100_000)")
    process = start("table", path, stderr=theirs)
    os.close(theirs)
    assert b"recording: " in os.read(ours, 1000)
    process.send_signal(signal.SIGINT)
    assert "Ctrl-C" in process.communicate()[0]
    os.close(ours)


def test_a_question_is_asked_once_and_recorded(start, script):
    ours, theirs = pty.openpty()
    os.write(ours, b"Ada\n")
    path = script("print(input('name' + '? '))")
    assert start("table", path, stdin=theirs, stdout=theirs, stderr=theirs).wait(30) == 0
    before, _, table = os.read(ours, 10_000).partition(b"what happens")
    assert (before.count(b"name?"), table.count(b"name?")) == (1, 1)
    os.close(ours)
    os.close(theirs)


def test_the_terminal_is_restored_after_a_program_that_changed_it(start, script):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    path = script("import tty\ntty.setraw(0)\nprint('raw')\nwhile True:\n    pass")
    assert start("run", path, stdin=theirs).communicate()[0] == "raw\n"
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_a_full_disk_leaves_the_old_trace_whole(tracer):
    (old := Path("t.jsonl")).write_text("old")
    result = tracer("run", "pool_example", "-o", old, limits={resource.RLIMIT_FSIZE: 1000})
    assert (result.returncode, "cannot write" in result.stderr) == (2, True)
    assert (old.read_text(), list(Path().iterdir())) == ("old", [old])


def test_output_is_utf8_in_any_locale(tracer):
    result = tracer("diff", "pool_example", "--limit", "1", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, "2 → 1" in result.stdout) == (0, True)


def test_a_rerun_dies_with_the_process_that_asked_for_it(script):
    os.mkfifo("alive")
    path = script("import os\nalive = open('alive', 'w')\nos.read(os.pipe()[0], 1)")
    code = "import sys, tracer.cli.rerun as r; r.rerun(r.Request(), sys.argv[1], {})"
    with subprocess.Popen([sys.executable, "-c", code, path]) as parent, open("alive") as alive:
        parent.kill()
        assert alive.read() == ""  # Which it is once the child's end has closed.
