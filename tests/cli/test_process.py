"""What only a process of its own shows: the hash seed, signals, pipes and a terminal."""

import json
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
        result = tracer("run", path, "-o", seed, "--clock", "virtual", env={"PYTHONHASHSEED": seed})
        assert result.stdout == f"PYTHONHASHSEED={seed}\n"
    assert Path("1").read_bytes() == Path("2").read_bytes()


def test_a_plain_run_imports_nothing_heavy(tracer, script):
    path = script("import sys\nprint(*sys.modules)")
    heavy = {"asyncio", "rich", "textual", "hashlib"}
    assert not heavy & set(tracer("run", path).stdout.split())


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


def test_a_reader_that_leaves_early_does_not_cost_the_trace(start, script):
    path = script("for n in range(3000):\n    print(n, '.' * 100)")
    process = start("run", path, "-o", "t.jsonl")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
    trace = load("t.jsonl")
    assert trace.output.startswith("0 ...")
    assert trace.findings[0].message == "stopped because its output was closed"


@pytest.mark.parametrize("command", ["run", "table"])
def test_standard_output_may_be_closed(command):
    line = f'"$0" -m tracer {command} pool_example >&-'
    result = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_what_a_subprocess_prints_stays_out_of_the_table(tracer, script):
    result = tracer("table", script("import os\nos.system('echo noise')"), "--format", "json")
    assert (json.loads(result.stdout)["program"], result.stderr) == ("script.py", "noise\n")


@pytest.mark.parametrize(
    ("wait", "number"),
    [
        ("queue.SimpleQueue().get()", signal.SIGINT),
        ("queue.SimpleQueue().get()", signal.SIGTERM),
        ("await asyncio.to_thread(queue.SimpleQueue().get)", signal.SIGTERM),
        ("while os.urandom(10_000): await asyncio.sleep(1)", signal.SIGHUP),
    ],
)
def test_one_signal_ends_a_wait_and_keeps_the_trace(start, script, wait, number):
    path = script(f"""
        import asyncio, os, queue, threading
        async def main():
            print("started")
            threading.Timer(0.2, os.kill, [os.getpid(), {number:d}]).start()
            {wait}
        asyncio.run(main())
    """)
    assert start("run", path, "-o", "t.jsonl").wait(30) == 128 + number
    trace = load("t.jsonl")
    [finding] = trace.findings
    assert (trace.output, finding.kind, finding.line) == ("started\n", "limit", 5)
    assert ("Ctrl-C" if number == signal.SIGINT else number.name) in finding.message


def test_a_program_that_has_heard_ctrl_c_may_take_its_time(tracer, script):
    path = script("""
        import asyncio, signal, subprocess
        async def main():
            try:
                signal.raise_signal(signal.SIGINT)
                await asyncio.Event().wait()
            finally:
                subprocess.run(["sleep", "1.5"])
                print("tidied up")
        asyncio.run(main())
    """)
    result = tracer("run", path)
    assert (result.returncode, result.stdout) == (130, "tidied up\n")


def test_ctrl_c_gives_the_program_no_thread(tracer, script):
    path = script("""
        import asyncio, signal, threading
        async def main():
            try:
                signal.raise_signal(signal.SIGINT)
                await asyncio.Event().wait()
            finally:
                print(threading.active_count())
        asyncio.run(main())
    """)
    result = tracer("run", path, "-o", "t.jsonl")
    assert (result.returncode, result.stdout, load("t.jsonl").header.outside) == (130, "1\n", None)


@pytest.mark.parametrize(
    "ending",
    [
        "os._exit(3)",
        "threading.Timer(0.01, os._exit, [3]).start(); threading.Event().wait()",
        "threading.Timer(0.01, os._exit, [3]).start(); await asyncio.to_thread(os.read, r, 1)",
        "signal(SIGINT, SIG_IGN); threading.Timer(0.01, os._exit, [3]).start(); os.read(r, 1)",
        "signal(SIGINT, print); threading.Timer(0.01, os._exit, [3]).start(); os.read(r, 1)",
    ],
)
def test_os_exit_keeps_the_trace(tracer, script, ending):
    path = script(f"""
        import asyncio, atexit, os, threading
        from signal import SIG_IGN, SIGINT, signal
        atexit.register(print, "at exit")
        r, w = os.pipe()
        async def main():
            print("started")
            try:
                {ending}
            finally:
                print("finally")
        asyncio.run(main())
    """)
    result = tracer("run", path, "-o", "t.jsonl")
    trace = load("t.jsonl")
    assert (result.returncode, result.stdout) == (3, "started\n")
    assert (trace.header.exit_status, trace.output, trace.findings) == (3, "started\n", [])


def test_a_forked_child_ends_as_usual_and_leaves_the_trace_to_its_parent(tracer, script):
    path = script("""
        import os, signal, sys
        for end in (lambda: os._exit(3), lambda: signal.raise_signal(signal.SIGTERM), sys.exit):
            if not os.fork():
                end()
            print(os.waitstatus_to_exitcode(os.wait()[1]), os.path.exists("t.jsonl"), flush=True)
    """)
    assert tracer("run", path, "-o", "t.jsonl").stdout == "3 False\n-15 False\n0 False\n"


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
